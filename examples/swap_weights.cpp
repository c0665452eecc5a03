// Replaces an engine's weights while a context stays in use.
#include <iostream>
#include <limits>

#include "tenon/tenon.h"

namespace {

tenon::Tensor column(float top, float bottom) { return tenon::Tensor::of<float>({2, 1}, {top, bottom}); }

}  // namespace

int main() {
  tenon::Network network;
  network.add_input("x", tenon::DataType::float32, {1, 2}).add_weight("weight", column(1, 2));
  network.add_node({"MatMul", {"x", "weight"}, {"y"}}).mark_output("y");
  const auto engine = tenon::build(network, {.refittable = true});

  auto context = engine.create_context();
  const auto show = [&] {
    const auto outputs = context.run({{"x", tenon::Tensor::of<float>({1, 2}, {10, 1})}});
    std::cout << "y = " << outputs.at("y").values<float>()[0] << '\n';
  };
  show();

  auto refitter = engine.create_refitter();
  for (const std::string& name : refitter.diagnostic_snapshot().all_named_weights) {
    std::cout << "can refit: " << name << '\n';
  }
  refitter.set_weights("weight", column(3, 4));
  refitter.refit();
  show();

  try {
    refitter.set_weights("weight", column(5, std::numeric_limits<float>::quiet_NaN()));
    refitter.refit();
  } catch (const tenon::Error& error) {
    std::cout << "refused: " << error.what() << '\n';
  }
  show();
}
