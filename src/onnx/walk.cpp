#include "onnx/walk.h"

#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace tenon::onnx {
namespace {

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, value] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace

std::vector<std::string_view> names_read_by(const Node& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const Graph* graph : subgraphs_of(node)) {
    std::unordered_set<std::string_view> seen;
    for (const ValueInfo& input : graph->inputs) seen.insert(input.name);
    for (const Initializer& initializer : graph->initializers) seen.insert(initializer.name);
    for (const Node& inner : graph->nodes) seen.insert(inner.outputs.begin(), inner.outputs.end());
    const auto read = [&](std::string_view name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    for (const Node& inner : graph->nodes) {
      for (const std::string_view name : names_read_by(inner)) read(name);
    }
    for (const ValueInfo& output : graph->outputs) read(output.name);
  }
  return names;
}

void for_each_node(std::span<const Node> nodes, const Graph* graph,
                   const std::function<void(const Node&, const Graph*)>& visit) {
  for (const Node& node : nodes) {
    visit(node, graph);
    for (const Graph* inner : subgraphs_of(node)) for_each_node(inner->nodes, inner, visit);
  }
}

std::vector<const Node*> in_running_order(std::span<const Node> nodes) {
  std::unordered_map<std::string_view, const Node*> producers;
  for (const Node& node : nodes) {
    for (const std::string& output : node.outputs) producers.emplace(output, &node);
  }
  producers.erase("");

  struct Visit {
    const Node* node;
    std::vector<std::string_view> unvisited;
  };
  std::vector<const Node*> order;
  std::vector<bool> is_reached(nodes.size());
  std::vector<Visit> path;
  const auto reach = [&](const Node* node) {
    if (!is_reached[node - nodes.data()]) path.push_back({node, names_read_by(*node)});
    is_reached[node - nodes.data()] = true;
  };
  for (const Node& root : nodes) {
    reach(&root);
    while (!path.empty()) {
      if (path.back().unvisited.empty()) {
        order.push_back(path.back().node);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(path.back().unvisited.back());
      path.back().unvisited.pop_back();
      if (producer != producers.end()) reach(producer->second);
    }
  }
  return order;
}

}  // namespace tenon::onnx
