#include "ir/graph.h"

#include <unordered_map>

#include "base/format.h"

namespace tenon::ir {
namespace {

void print(const Graph& graph, const std::string& indent, std::string& text) {
  std::unordered_map<const Value*, size_t> numbers;
  const auto name_of = [&](const Value* value) {
    return format("%{}", numbers.emplace(value, numbers.size()).first->second);
  };
  for (const auto& node : graph.nodes) {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const Value* input : node->inputs) inputs.push_back(name_of(input));
    for (const auto& output : node->outputs) {
      outputs.push_back(format("{} {}{}", name_of(output.get()), output->type, output->shape));
    }
    text += format("{}{} = {}({})\n", indent, join(outputs), describe(node->op), join(inputs));
    for (const Graph* subgraph : subgraphs_of(node->op)) print(*subgraph, indent + "  ", text);
  }
  std::vector<std::string> results;
  for (const Port& port : graph.outputs) results.push_back(name_of(port.value));
  text += format("{}return {}\n", indent, join(results));
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace tenon::ir
