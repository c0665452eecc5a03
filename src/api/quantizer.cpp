#include "api/quantizer.h"

#include <algorithm>
#include <cmath>

#include "onnx/walk.h"
#include "tenon/debug_listener.h"

namespace tenon::api {
namespace {

double largest_value(DataType type) {
  if (!is_floating(type)) return std::ldexp(1.0, bit_width(type) - (is_signed(type) ? 1 : 0)) - 1;
  // The types that QuantizeLinear gives have so few codes that all can be tried.
  Tensor codes(DataType::uint8, {256});
  std::ranges::generate(codes.values<uint8_t>(), [code = 0]() mutable { return code++; });
  return statistics_of(Tensor(type, {256 * 8 / bit_width(type)}, codes.data(), nullptr)).max;
}

}  // namespace

Quantizer find_quantizer(const onnx::Graph& graph, const backend::RangedTensor& tensor) {
  Quantizer found{{tensor.scale}};
  const auto initializer = [&](const std::string& name) {
    const auto weight = std::ranges::find(graph.initializers, name, &onnx::Initializer::name);
    return weight != graph.initializers.end() && weight->value.size() == 1 ? &weight->value : nullptr;
  };
  std::string quantized;
  onnx::for_each_node(graph.nodes, &graph, [&](const onnx::Node& node, const onnx::Graph*) {
    if (node.inputs.size() < 2) return;
    if (node.op_type == "QuantizeLinear" && node.inputs[0] == tensor.name && node.inputs[1] == tensor.scale) {
      quantized = node.outputs.at(0);
      if (node.inputs.size() > 2) found.zero_point_name = node.inputs[2];
    } else if (node.op_type == "DequantizeLinear" && node.inputs[0] == quantized &&
               initializer(node.inputs[1]) != nullptr) {
      found.scale_names.push_back(node.inputs[1]);
    }
  });
  const Tensor* zero_point = initializer(found.zero_point_name);
  onnx::for_each_node(graph.nodes, &graph, [&](const onnx::Node& node, const onnx::Graph*) {
    if (node.op_type != "Constant" || node.outputs.at(0) != found.zero_point_name || node.attributes.empty())
      return;
    zero_point = std::get_if<Tensor>(&node.attributes.begin()->second);
  });
  if (zero_point != nullptr) found.zero_point = to_doubles(*zero_point).at(0);
  return found;
}

double scale_for_range(DataType type, double zero_point, double min, double max) {
  const double largest = largest_value(type);
  const double steps_up = largest - zero_point;
  const double steps_down = zero_point + (is_signed(type) ? largest : 0);
  return std::max(steps_up > 0 ? max / steps_up : 0, steps_down > 0 ? -min / steps_down : 0);
}

}  // namespace tenon::api
