// Asks a context what stands between it and an enqueue, and mends each thing in turn.
#include <iostream>

#include "tenon/tenon.h"

namespace {

constexpr auto kFloat = tenon::DataType::float32;

void explain(const tenon::Context& context) {
  const auto snapshot = context.deployment_snapshot();
  std::cout << (snapshot.is_ready_for_enqueue ? "ready\n" : "not ready\n");
  for (const std::string& blocker : snapshot.blockers) std::cout << "  " << blocker << '\n';
}

tenon::Engine build_adder() {
  tenon::Network network;
  network.add_input("a", kFloat, {-1, 2}, {"rows", ""}).add_input("b", kFloat, {-1, 2}, {"rows", ""});
  network.add_node({"Add", {"a", "b"}, {"sum"}}).mark_output("sum");
  const tenon::ShapeRange rows = {.min = {1, 2}, .opt = {2, 2}, .max = {4, 2}};
  return tenon::build(network, {.profiles = {{.shapes = {{"a", rows}, {"b", rows}}}}});
}

}  // namespace

int main() {
  const auto engine = build_adder();
  const tenon::Device& device = engine.device();
  auto context = engine.create_context();

  context.bind("a", device.upload(tenon::Tensor::of<float>({2, 2}, {1, 2, 3, 4})));
  try {
    context.bind("b", device.upload(tenon::Tensor::of<float>({5, 2}, std::vector<float>(10))));
  } catch (const tenon::Error& error) {
    std::cout << "refused: " << error.what() << '\n';
  }
  explain(context);

  context.bind("b", device.upload(tenon::Tensor::of<float>({2, 2}, {10, 20, 30, 40})));
  const tenon::TensorView sum = {kFloat, context.shape("sum"), device.allocate(context.byte_size("sum"))};
  context.bind("sum", sum);
  explain(context);

  context.enqueue();
  context.synchronize();
  const tenon::Tensor result = device.download(sum);
  std::cout << "sum:";
  for (const float value : result.values<float>()) std::cout << ' ' << value;
  std::cout << '\n';
}
