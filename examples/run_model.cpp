// Builds a model, saves and loads the engine, and runs it on the arrays of an .npz file.
#include <iostream>

#include "tenon/tenon.h"

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: run_model MODEL.onnx ENGINE.tenon INPUTS.npz\n";
    return 2;
  }
  try {
    tenon::build(tenon::Network::from_onnx(argv[1])).save(argv[2]);

    const auto engine = tenon::Engine::load(argv[2]);
    auto context = engine.create_context();
    for (const auto& [name, tensor] : context.run(tenon::load_tensors(argv[3]))) {
      std::cout << name << ": " << tenon::to_string(tensor.type()) << tenon::to_string(tensor.shape())
                << '\n';
    }
  } catch (const tenon::Error& error) {
    std::cerr << tenon::to_string(error.status()) << ": " << error.what() << '\n';
    return 1;
  }
}
