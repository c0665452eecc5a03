#include "onnx/import.h"

#include <algorithm>
#include <unordered_map>

#include "onnx/importer.h"
#include "onnx/operators.h"
#include "onnx/ports.h"
#include "onnx/walk.h"

namespace tenon::onnx {
namespace {

/// In the main graph, its subgraphs and the functions that they call.
std::vector<UnsupportedNode> unknown_operators(const Model& model, const Importer& importer) {
  std::vector<UnsupportedNode> unknown;
  std::set<const Function*> called;
  std::vector<std::span<const Node>> bodies = {model.graph.nodes};
  for (size_t next = 0; next < bodies.size(); ++next) {
    for_each_node(bodies[next], nullptr, [&](const Node& node, const Graph*) {
      if (const Function* function = importer.function_for(node)) {
        if (called.insert(function).second) bodies.emplace_back(function->nodes);
      } else if (find_operator(node.domain, node.op_type) == nullptr) {
        unknown.push_back({node.name, node.op_type, node.domain, "the operator is not supported"});
      }
    });
  }
  return unknown;
}

void reject_unknown_operators(const std::vector<UnsupportedNode>& nodes) {
  if (nodes.empty()) return;
  std::map<std::string, std::vector<std::string>> users;
  for (const UnsupportedNode& node : nodes) {
    users[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type].push_back(node.node);
  }
  std::vector<std::string> lines;
  for (const auto& [name, names] : users) {
    const std::string others = names.size() > 1 ? format(" and {} more", names.size() - 1) : "";
    lines.push_back(format("{} (node '{}'{})", name, names[0], others));
  }
  fail(Status::not_supported,
       "the model uses operators that are not supported: {}; docs/operators.md lists those that are",
       join(lines));
}

void check_pinned_nodes(const Model& model, std::set<std::string> pinned) {
  for_each_node(model.graph.nodes, nullptr, [&](const Node& node, const Graph*) { pinned.erase(node.name); });
  if (!pinned.empty()) {
    fail(Status::not_found, "the model has no node named '{}' to pin to float32", join(pinned, "' or '"));
  }
}

bool is_quantization(const Node& node) {
  return (node.op_type == "QuantizeLinear" || node.op_type == "DequantizeLinear") && node.inputs.size() >= 2;
}

std::vector<std::string> refittable_weights(const Model& model, Importer& finished) {
  std::set<std::string> scales;
  for_each_node(model.graph.nodes, nullptr, [&](const Node& node, const Graph*) {
    if (is_quantization(node)) scales.insert(node.inputs[1]);
  });
  std::vector<std::string> weights;
  for (const auto& [name, value, is_stripped] : model.graph.initializers) {
    // Exporters store the constants of formulas, such as GELU's 0.5, as scalars.
    const bool is_parameter = !value.shape().empty() && is_floating(value.type());
    const bool is_data = value.size() > 1 || (value.size() == 1 && (is_parameter || scales.contains(name)));
    const bool is_index_or_mask = value.type() == DataType::int64 || value.type() == DataType::boolean;
    if (is_stripped || (is_data && !is_index_or_mask && !finished.uses().is_shape(finished.datum(name).use)))
      weights.push_back(name);
  }
  return weights;
}

std::vector<QuantizedActivation> quantized_activations(const Graph& graph, const Importer& finished) {
  std::unordered_map<std::string_view, int64_t> weight_sizes;
  for (const Initializer& weight : graph.initializers) weight_sizes[weight.name] = weight.value.size();
  std::vector<QuantizedActivation> activations;
  for (const Node& node : graph.nodes) {
    if (node.op_type != "QuantizeLinear" || !is_quantization(node) || weight_sizes.contains(node.inputs[0]))
      continue;
    const auto scale = weight_sizes.find(node.inputs[1]);
    if (scale == weight_sizes.end() || scale->second != 1 || node.outputs.empty() || node.outputs[0].empty())
      continue;
    const Expr& quantized = finished.datum(node.outputs[0]).tensor;
    if (quantized) activations.push_back({node.inputs[0], node.inputs[1], quantized.onnx_type()});
  }
  return activations;
}

}  // namespace

ImportedModel import_model(const Model& model, const ImportOptions& options) {
  Importer importer(model, options);
  reject_unknown_operators(unknown_operators(model, importer));
  check_pinned_nodes(model, options.pinned_nodes);
  ImportedModel imported{importer.run(), {}, quantized_activations(model.graph, importer)};
  if (options.is_refittable) {
    // The first pass showed which weights decide the structure; the second hides the values of the others.
    imported.refittable_weights = refittable_weights(model, importer);
    const std::set<std::string> hidden(imported.refittable_weights.begin(),
                                       imported.refittable_weights.end());
    imported.graph = Importer(model, options, hidden).run();
  }
  return imported;
}

ModelReport describe_model(const Model& model, const ImportOptions& options) {
  Importer importer(model, options, {}, true);
  ModelReport report{.unsupported = unknown_operators(model, importer)};
  ir::Graph graph = importer.run();
  report.unsupported.insert(report.unsupported.end(), importer.failures().begin(), importer.failures().end());

  std::set<std::string_view> graph_outputs;
  for (const ValueInfo& output : model.graph.outputs) graph_outputs.insert(output.name);
  ir::Builder builder(graph);
  for_each_node(model.graph.nodes, &model.graph, [&](const Node& node, const Graph* holder) {
    for (int index = 0; index < std::ssize(node.outputs); ++index) {
      if (node.outputs[index].empty()) continue;
      NodeOutput output;
      if (const auto found = importer.node_outputs().find({&node, index});
          found != importer.node_outputs().end()) {
        output = found->second.output;
        output.is_shape_tensor = importer.uses().is_shape(found->second.use);
        output.is_execution_tensor =
            importer.uses().is_execution(found->second.use) || !output.is_shape_tensor;
      }
      if (const ValueInfo* info = importer.declared(holder, node.outputs[index]);
          info != nullptr && !output.type) {
        output.type = info->type;
        if (info->shape) output.shape = declared_shape(builder, *info->shape);
      }
      output.node = node.name;
      output.index = index;
      output.tensor = node.outputs[index];
      output.is_graph_output = holder == &model.graph && graph_outputs.contains(output.tensor);
      report.node_outputs.push_back(std::move(output));
    }
  });
  return report;
}

}  // namespace tenon::onnx
