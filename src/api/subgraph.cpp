#include "api/subgraph.h"

#include <algorithm>
#include <set>

#include "onnx/walk.h"

namespace tenon::api {

std::vector<NodeInfo> describe_nodes(const onnx::Graph& graph) {
  std::vector<NodeInfo> nodes;
  for (const onnx::Node* node : onnx::in_running_order(graph.nodes)) {
    NodeInfo& info = nodes.emplace_back(NodeInfo{node->name, node->op_type, {}, node->outputs});
    for (const std::string_view name : onnx::names_read_by(*node)) info.inputs.emplace_back(name);
    std::erase(info.inputs, "");
    std::erase(info.outputs, "");
    onnx::for_each_node({node, 1}, &graph, [&](const onnx::Node& inner, const onnx::Graph*) {
      if (&inner != node) info.inner_nodes.push_back(inner.name);
    });
  }
  return nodes;
}

onnx::Graph extract_subgraph(const onnx::Graph& graph, const NamedTensors& inputs,
                             const NamedTensors& weights, const std::vector<std::string>& outputs) {
  onnx::Graph part{.name = graph.name};
  const auto is_given = [&](const std::string& name) {
    return inputs.contains(name) || weights.contains(name);
  };
  std::set<std::string, std::less<>> needed(outputs.begin(), outputs.end());
  std::vector<const onnx::Node*> order = onnx::in_running_order(graph.nodes);
  std::ranges::reverse(order);
  for (const onnx::Node* node : order) {
    const auto is_wanted = [&](const std::string& name) {
      return !name.empty() && needed.contains(name) && !is_given(name);
    };
    if (std::ranges::none_of(node->outputs, is_wanted)) continue;
    part.nodes.push_back(*node);
    for (const std::string& name : node->outputs) needed.erase(name);
    for (const std::string_view name : onnx::names_read_by(*node)) needed.emplace(name);
  }
  std::ranges::reverse(part.nodes);

  for (const auto& [name, example] : inputs) {
    if (needed.erase(name) == 0) continue;
    std::vector<onnx::Dimension> shape;
    for (const int64_t extent : example.shape()) shape.push_back({extent});
    part.inputs.push_back({name, example.type(), std::move(shape)});
  }
  for (const auto& [name, values] : weights) {
    if (needed.erase(name) > 0) part.initializers.push_back({name, values.clone()});
  }
  const auto is_needed = [&](const auto& tensor) { return needed.contains(tensor.name); };
  std::ranges::copy_if(graph.inputs, std::back_inserter(part.inputs), is_needed);
  std::ranges::copy_if(graph.initializers, std::back_inserter(part.initializers), is_needed);
  for (const std::string& name : outputs) part.outputs.push_back({name});
  return part;
}

}  // namespace tenon::api
