#include <algorithm>

#include "base/format.h"
#include "native/usage.h"

namespace tenon::native {
namespace {

struct Growth {
  int output = 0;
  int axis = 0;

  bool operator==(const Growth&) const = default;
};

std::optional<Growth> as_output(const ir::Graph& graph, const ir::Value* value, int axis) {
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs[i].value == value) return Growth{static_cast<int>(i), axis};
  }
  return std::nullopt;
}

bool is_untouched(const ir::Graph& graph, const ir::Value* value, const Usage& usage) {
  return usage.uses(value).empty() && !as_output(graph, value, 0);
}

/// The output that a concatenation makes of `past` and more.
std::optional<Growth> appended(const ir::Graph& graph, const ir::Value* past, const Usage& usage) {
  for (const Use& use : usage.uses(past)) {
    std::optional<Growth> growth;
    if (const auto* concat = use.node->as<ir::Concat>()) {
      if (use.input != 0 || past->shape[concat->axis].constant()) continue;
      growth = as_output(graph, use.node->output(), concat->axis);
    } else if (use.node->as<ir::Reshape>() && use.node->output()->rank() == past->rank()) {
      // Exporters often give the past a batch extent of its own, which a reshape then renames.
      growth = appended(graph, use.node->output(), usage);
      const auto inner = [&](const ir::Value* value) {
        return std::span(value->shape).subspan(growth->axis);
      };
      if (growth && !std::ranges::equal(inner(past), inner(use.node->output()))) continue;
    }
    if (growth) return growth;
  }
  return std::nullopt;
}

/// As appended(), also inside an If. One branch may instead write all of that output anew, if nothing reads
/// the past then.
std::optional<Growth> growth_of(const ir::Graph& graph, const ir::Value* past, const Usage& usage) {
  if (const std::optional<Growth> growth = appended(graph, past, usage)) return growth;
  if (usage.uses(past).size() != 1 || as_output(graph, past, 0)) return std::nullopt;
  const Use& use = usage.uses(past).front();
  const auto* choice = use.node->as<ir::If>();
  if (!choice || use.input == 0) return std::nullopt;
  std::optional<Growth> shared;
  for (const ir::Graph* branch : {choice->then_branch.get(), choice->else_branch.get()}) {
    const ir::Value* captured = branch->inputs[use.input - 1].value;
    if (is_untouched(*branch, captured, usage)) continue;
    const std::optional<Growth> growth = growth_of(*branch, captured, usage);
    if (!growth || (shared && shared != growth)) return std::nullopt;
    shared = growth;
  }
  return shared ? as_output(graph, use.node->output(shared->output), shared->axis) : std::nullopt;
}

}  // namespace

bool is_plain(const ir::Port& port) {
  return port.type == port.value->type && port.shape == port.value->shape;
}

std::vector<CachePair> find_caches(ir::Graph& graph, const Usage& usage) {
  std::vector<CachePair> caches;
  std::vector<bool> is_present(graph.outputs.size());
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const ir::Port& past = graph.inputs[i];
    const std::optional<Growth> growth = growth_of(graph, past.value, usage);
    if (!growth || is_present[growth->output] || !is_plain(past) ||
        !is_plain(graph.outputs[growth->output])) {
      continue;
    }
    is_present[growth->output] = true;
    caches.push_back(
        {static_cast<int>(i), growth->output, growth->axis, static_cast<int>(graph.symbols->size())});
    graph.symbols->push_back({format("capacity({})", past.name), {}});
  }
  return caches;
}

}  // namespace tenon::native
