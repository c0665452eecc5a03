// Listens to the tensors inside a model, to find the first that holds a NaN.
#include <iostream>

#include "tenon/tenon.h"

namespace {

/// tanh(log(x - 1)), which is NaN wherever x is below 1.
tenon::Network make_network() {
  tenon::Network network;
  network.add_input("x", tenon::DataType::float32, {4}).add_weight("one", tenon::Tensor::of<float>({}, {1}));
  network.add_node({"Sub", {"x", "one"}, {"shifted"}});
  network.add_node({"Log", {"shifted"}, {"logarithm"}});
  network.add_node({"Tanh", {"logarithm"}, {"y"}}).mark_output("y");
  return network;
}

}  // namespace

int main() {
  // Unmarked, these two would vanish into one fused layer.
  const auto engine = tenon::build(make_network(), {.mark_debug = {"shifted", "logarithm"}});

  std::string culprit;
  const tenon::DebugListener listener([&](const tenon::DebugTensor& tensor) {
    const tenon::TensorStatistics found = tensor.statistics();
    std::cout << tensor.name << ": " << found.min << " to " << found.max << ", " << found.nan_count
              << " NaN\n";
    if (found.nan_count > 0 && culprit.empty()) culprit = tensor.name;
  });

  auto context = engine.create_context();
  context.set_debug_listener(listener);
  context.run({{"x", tenon::Tensor::of<float>({4}, {2, 3, 0.5, 5})}});

  const auto heard = listener.runtime_snapshot();
  std::cout << "first NaN in: " << culprit << '\n';
  std::cout << heard.invocation_count << " calls, " << heard.failure_count << " failed\n";
}
