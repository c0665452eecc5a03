#include "native/layer_costs.h"

#include <algorithm>
#include <map>
#include <set>

namespace tenon::native {
namespace {

/// A broadcast axis is counted once.
int64_t distinct_bytes(const View& view, ir::SymbolValues symbols) {
  Dims dims = ir::evaluate(view.layout.shape, symbols);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (view.layout.strides[axis] == 0) dims[axis] = std::min<int64_t>(dims[axis], 1);
  }
  return byte_size(view.type, element_count(dims));
}

int64_t moved_bytes(const Step& step, ir::SymbolValues symbols) {
  int64_t written = 0;
  for (const View& view : step.outputs) written += distinct_bytes(view, symbols);
  int64_t read = 0;
  for (const View& view : step.inputs) read += distinct_bytes(view, symbols);
  // These touch only the indexed part of their table.
  if (std::holds_alternative<ir::Gather>(step.op)) return std::min(read, written) + written;
  if (std::holds_alternative<ir::Scatter>(step.op)) return 2 * distinct_bytes(step.inputs[1], symbols);
  return read + written;
}

double product_operations(const Step& step, ir::SymbolValues symbols) {
  const auto dims = [&](const View& view) { return ir::evaluate(view.layout.shape, symbols); };
  const auto count = [](const Dims& shape, int first_axis = 0) {
    return static_cast<double>(element_count({shape.begin() + first_axis, shape.end()}));
  };
  if (std::holds_alternative<ir::MatMul>(step.op))
    return 2 * count(dims(step.outputs[0])) * static_cast<double>(dims(step.inputs[0]).back());
  if (std::holds_alternative<ir::Conv>(step.op))
    return 2 * count(dims(step.outputs[0])) * count(dims(step.inputs[1]), 1);
  if (std::holds_alternative<ir::ConvTranspose>(step.op))
    return 2 * count(dims(step.inputs[0])) * count(dims(step.inputs[1]), 1);
  if (const auto* attention = std::get_if<ir::Attention>(&step.op)) {
    const auto keys = static_cast<double>(dims(step.inputs[1])[2]);
    const auto queries = static_cast<double>(dims(step.inputs[0])[2]);
    const double seen = attention->causal_offset ? std::max(keys - queries / 2, keys / 2) : keys;
    return 2 * (count(dims(step.inputs[0])) + count(dims(step.outputs[0]))) * seen;
  }
  return 0;
}

/// The buffers that a layer uses.
struct Uses {
  std::set<int> reads;
  std::set<int> writes;
};

std::vector<Uses> uses_by_layer(const Plan& plan) {
  std::vector<Uses> uses(plan.layers.size());
  for (const Step& step : plan.steps) {
    if (step.layer < 0) continue;
    for (const View& view : step.inputs) uses[step.layer].reads.insert(view.buffer);
    for (const View& view : step.outputs) uses[step.layer].writes.insert(view.buffer);
  }
  for (const Segment& segment : plan.segments) {
    if (!segment.host_step) continue;
    Uses& host = uses[segment.host_step->layer];
    for (const View& view : segment.host_step->inputs) host.reads.insert(view.buffer);
    for (const Arrival& arrival : segment.host_step->outputs) host.writes.insert(arrival.buffer);
    for (const Arrival& arrival : segment.host_step->carried) host.writes.insert(arrival.buffer);
  }
  return uses;
}

}  // namespace

std::vector<LayerCost> layer_costs(const Plan& plan, ir::SymbolValues symbols) {
  struct Life {
    int first = 0;
    int last = 0;
    std::vector<int> writers;
  };
  std::vector<LayerCost> costs(plan.layers.size());
  std::map<int, Life> lives;
  for (int index = 0; const Uses& uses : uses_by_layer(plan)) {
    std::set<int> sources;
    for (const int buffer : uses.reads) {
      const auto life = lives.find(buffer);
      if (life == lives.end()) continue;
      life->second.last = index;
      sources.insert(life->second.writers.begin(), life->second.writers.end());
    }
    for (const int buffer : uses.writes) {
      Life& life = lives.try_emplace(buffer, Life{index}).first->second;
      life.last = index;
      life.writers.push_back(index);
    }
    costs[index].sources.assign(sources.begin(), sources.end());
    if (const int step = plan.layers[index].step; step >= 0) {
      costs[index].product_operations = product_operations(plan.steps[step], symbols);
      costs[index].moved_bytes = moved_bytes(plan.steps[step], symbols);
    }
    ++index;
  }
  for (const auto& [buffer, life] : lives) {
    if (!plan.buffers[buffer].is_in_arena() && !plan.buffers[buffer].is_pooled) continue;
    const int64_t bytes = plan.buffers[buffer].bytes.evaluate(symbols);
    for (int index = life.first; index <= life.last; ++index) costs[index].live_bytes += bytes;
  }
  return costs;
}

}  // namespace tenon::native
