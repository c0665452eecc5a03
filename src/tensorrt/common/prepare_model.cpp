#include "tensorrt/common/prepare_model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/format.h"
#include "onnx/import.h"
#include "onnx/walk.h"

namespace tenon::tensorrt {
namespace {

class Preparer {
 public:
  explicit Preparer(const onnx::Model& model) : source_(model), prepared_{model} {
    for (const onnx::ValueInfo& input : graph().inputs) note(input.name, input.type);
    for (onnx::Initializer& weight : graph().initializers) {
      note(weight.name, weight.value.type());
      constants_.insert(weight.name);
      weight.is_stripped = false;  // Its zeros serve until a refit.
    }
    onnx::for_each_node(graph().nodes, &graph(), [&](const onnx::Node& node, const onnx::Graph*) {
      nodes_.insert(node.name);
      tensors_.insert(node.outputs.begin(), node.outputs.end());
      if (std::ranges::all_of(node.inputs, [&](const auto& input) { return is_constant(input); }))
        constants_.insert(node.outputs.begin(), node.outputs.end());
      if (node.op_type == "DequantizeLinear") dequantized_.insert(node.outputs.begin(), node.outputs.end());
    });
    for (onnx::ValueInfo& output : graph().outputs) {
      if (!output.type) output.type = type_of(output.name);
    }
  }

  void check_pins(const std::vector<std::string>& pins) const {
    for (const std::string& pin : pins) {
      if (!nodes_.contains(pin)) fail(Status::not_found, "there is no node '{}' to pin to float32", pin);
    }
  }

  void cast_products(DataType narrow, const std::vector<std::string>& pins) {
    std::map<std::string, std::string> narrowed;
    for (onnx::Node& node : std::exchange(graph().nodes, {})) {
      if (!is_float32_product(node) || std::ranges::count(pins, node.name) > 0) {
        graph().nodes.push_back(std::move(node));
        continue;
      }
      for (std::string& input : node.inputs) {
        if (input.empty()) continue;
        const auto [copy, is_new] = narrowed.try_emplace(input);
        if (is_new) graph().nodes.push_back(cast(input, copy->second = new_name(input, narrow), narrow));
        input = copy->second;
      }
      const std::string output = std::exchange(node.outputs[0], new_name(node.outputs[0], narrow));
      graph().nodes.push_back(node);
      graph().nodes.push_back(cast(node.outputs[0], output, DataType::float32));
    }
  }

  void retype(const std::string& name, std::optional<DataType> type) {
    const auto input = std::ranges::find(graph().inputs, name, &onnx::ValueInfo::name);
    const auto output = std::ranges::find(graph().outputs, name, &onnx::ValueInfo::name);
    const bool is_input = input != graph().inputs.end();
    if (!is_input && output == graph().outputs.end())
      fail(Status::not_found, "'{}' is given an I/O format, but is no input or output of the model", name);
    onnx::ValueInfo& port = is_input ? *input : *output;
    if (!type || type == port.type) return;
    prepared_.stand_ins[name] = port.name = new_name(name, *type);
    if (is_input) {
      graph().nodes.insert(graph().nodes.begin(), cast(port.name, name, port.type.value_or(*type)));
    } else {
      graph().nodes.push_back(cast(name, port.name, *type));
    }
    port.type = type;
  }

  PreparedModel take() { return std::move(prepared_); }

 private:
  onnx::Graph& graph() { return prepared_.model.graph; }

  void note(const std::string& tensor, std::optional<DataType> type) {
    tensors_.insert(tensor);
    if (type) types_[tensor] = *type;
  }

  /// Empty behind a plugin, which Tenon's own importer does not know.
  std::optional<DataType> type_of(const std::string& tensor) {
    if (!types_.contains(tensor) && !std::exchange(has_inferred_types_, true)) {
      for (const onnx::NodeOutput& output : onnx::describe_model(source_).node_outputs)
        note(output.tensor, output.type);
    }
    const auto found = types_.find(tensor);
    return found != types_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool is_constant(const std::string& tensor) const { return tensor.empty() || constants_.contains(tensor); }

  /// Casts around attention's products, which have no weights, make TensorRT for RTX's build fail. One after
  /// DequantizeLinear would keep the product from running on integers.
  bool is_float32_product(const onnx::Node& node) {
    static const std::set<std::string_view> kProducts = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
    if (!node.domain.empty() || !kProducts.contains(node.op_type) || node.inputs.size() < 2 ||
        node.outputs.size() != 1)
      return false;
    const std::string& left = node.inputs[0];
    const std::string& right = node.inputs[1];
    return (is_constant(left) || is_constant(right)) && !dequantized_.contains(left) &&
           !dequantized_.contains(right) && type_of(is_constant(right) ? right : left) == DataType::float32;
  }

  static std::string unused(std::set<std::string>& names, std::string name) {
    while (!names.insert(name).second) name += "_";
    return name;
  }

  std::string new_name(const std::string& tensor, DataType type) {
    return unused(tensors_, format("{}/{}", tensor, type));
  }

  onnx::Node cast(const std::string& from, const std::string& to, DataType type) {
    return {.name = unused(nodes_, to + "/Cast"),
            .op_type = "Cast",
            .inputs = {from},
            .outputs = {to},
            .attributes = {{"to", int64_t{onnx::onnx_number(type)}}}};
  }

  const onnx::Model& source_;
  PreparedModel prepared_;
  std::set<std::string> nodes_;
  std::set<std::string> tensors_;
  std::set<std::string> constants_;
  std::set<std::string> dequantized_;
  std::map<std::string, DataType> types_;
  bool has_inferred_types_ = false;
};

}  // namespace

PreparedModel prepare_model(const onnx::Model& model, const BuildOptions& options, bool casts_products) {
  Preparer preparer(model);
  preparer.check_pins(options.pin_fp32);
  if (casts_products && options.precision == Precision::fp16)
    preparer.cast_products(DataType::float16, options.pin_fp32);
  if (casts_products && options.precision == Precision::bf16)
    preparer.cast_products(DataType::bfloat16, options.pin_fp32);
  for (const auto& [name, io] : options.io_formats) preparer.retype(name, io.type);
  return preparer.take();
}

}  // namespace tenon::tensorrt
