#include <algorithm>

#include "native/scheduler.h"

namespace tenon::native {
namespace {

std::vector<int> capacity_symbols(const std::vector<CachePair>& caches) {
  std::vector<int> symbols(caches.size());
  std::ranges::transform(caches, symbols.begin(), &CachePair::capacity_symbol);
  return symbols;
}

ir::Pointwise conversion(DataType from, DataType to) {
  ir::Program program = ir::copy_program(from);
  if (ir::register_type(from) != ir::register_type(to)) {
    program.code.push_back({ir::ScalarOp::cast, to, {program.results.front()}});
    program.results = {static_cast<int>(program.code.size()) - 1};
  }
  return {std::move(program)};
}

/// Whether each axis of `to` is a run of axes of `from`, so that any strides of `to` can be split again.
bool only_merges_axes(const ir::Shape& from, const ir::Shape& to) {
  auto next = from.begin();
  for (const ir::Extent& extent : to) {
    ir::Extent covered = 1;
    while (covered != extent && next != from.end()) covered = covered * *next++;
    if (covered != extent) return false;
  }
  return true;
}

/// So that a listener hears the first tensor that goes wrong before those computed from it.
std::vector<const ir::Value*> outputs_as_computed(const ir::Node& node) {
  std::vector<int> order = row_major(static_cast<int>(node.outputs.size()));
  if (const auto* pointwise = node.as<ir::Pointwise>()) {
    std::ranges::sort(order, {}, [&](int output) { return pointwise->program.results[output]; });
  }
  std::vector<const ir::Value*> outputs(order.size());
  std::ranges::transform(order, outputs.begin(), [&](int output) { return node.output(output); });
  return outputs;
}

}  // namespace

Plan schedule(ir::Graph& graph, const DeviceTraits& traits) { return Scheduler(graph, traits).run(); }

Scheduler::Scheduler(ir::Graph& graph, const DeviceTraits& traits)
    : graph_(graph),
      usage_(graph, traits),
      caches_(find_caches(graph, usage_)),
      writer_(graph, capacity_symbols(caches_)) {}

Plan Scheduler::run() {
  writer_.plan().caches = caches_;
  writer_.open_block(graph_);
  writer_.start_segment();
  for (int index = 0; index < std::ssize(graph_.inputs); ++index) {
    views_[graph_.inputs[index].value] = port_view(graph_.inputs[index].value, index, -1);
  }
  const std::vector<int> ports = row_major(static_cast<int>(graph_.outputs.size()));
  return writer_.finish(writer_.close_block(add_nodes(graph_, ports)));
}

std::vector<View> Scheduler::add_nodes(const ir::Graph& graph, const std::vector<int>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i] >= 0) ports_.emplace(graph.outputs[i].value, ports[i]);
  }
  for (const auto& node : graph.nodes) {
    add_node(*node);
    for (const ir::Value* output : outputs_as_computed(*node)) writer_.observe(output, views_.at(output));
  }

  std::vector<View> results;
  for (size_t i = 0; i < ports.size(); ++i) {
    const ir::Value* value = graph.outputs[i].value;
    const View& view = views_.at(value);
    if (ports[i] < 0) {
      results.push_back(as_dense(view, value->type, *value->producer));
    } else if (writer_.buffer(view).output_port == ports[i]) {
      results.push_back(view);
    } else {
      results.push_back(port_view(value, -1, ports[i]));
      add_copy(*value->producer, view, results.back(), "copy to output");
    }
  }
  return results;
}

void Scheduler::add_node(const ir::Node& node) {
  if (node.as<ir::Input>()) return;
  if (const ir::Node* twin = usage_.twin(node)) {
    views_[node.output()] = views_.at(twin->output());
  } else if (const auto* constant = node.as<ir::Constant>()) {
    const ir::Value* value = node.output();
    const int buffer = writer_.add_buffer({Phase::load, constant->value.byte_size(), constant});
    views_[value] = {buffer, value->type, dense_layout(value->shape)};
  } else if (ir::is_view(node.op)) {
    add_view(node);
  } else if (node.as<ir::Concat>()) {
    add_concat(node);
  } else if (ir::is_host_step(node.op)) {
    add_host_step(node);
  } else {
    add_kernel(node);
  }
}

void Scheduler::add_view(const ir::Node& node) {
  if (views_.contains(node.output())) return;  // It lies on the route that its input was written along.
  const View input = views_.at(node.inputs[0]);
  if (std::optional<Layout> layout = layout_after(node, input.layout)) {
    views_[node.output()] = {input.buffer, input.type, std::move(*layout)};
    return;
  }
  const ir::Axes order = row_major(node.output()->rank());
  const bool has_any_layout = only_merges_axes(input.layout.shape, node.output()->shape);
  View target =
      place(node.output(), {has_any_layout ? Need::Kind::anything : Need::Kind::dense, order}, order);
  target.layout = reshaped(target.layout, input.layout.shape).value();
  add_copy(node, input, target, "copy to reshape");
}

void Scheduler::add_concat(const ir::Node& node) {
  const ir::Axes natural = natural_order(node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const View target = part_of_concat(node, i, natural);
    const View& part = views_.at(node.inputs[i]);
    if (part == target) continue;
    const auto cache = std::ranges::find_if(caches_, [&](const CachePair& pair) {
      return pair.past == writer_.buffer(part).input_port &&
             pair.present == writer_.buffer(target).output_port;
    });
    const bool keeps_past = i == 0 && target.layout.offset == 0 && cache != caches_.end();
    if (i > 0 && writer_.join_copy(part, target)) continue;
    add_copy(node, part, target, "part " + std::to_string(i), keeps_past ? cache->capacity_symbol : -1);
  }
}

void Scheduler::add_kernel(const ir::Node& node) {
  Step step{.node = &node, .op = node.op};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const View& view = views_.at(node.inputs[i]);
    const DataType type = is_residual(node, i) ? node.output()->type : view.type;
    step.inputs.push_back(meeting(view, usage_.need({&node, i}), type, node));
  }
  const ir::Axes natural = natural_order(node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    step.outputs.push_back(place(node.output(i), usage_.need(node, i), natural));
  }
  if (node.row_ends) {
    View ends = as_dense(views_.at(node.row_ends), DataType::int32, node);
    if (!node.as<ir::Attention>()) ends.layout = narrowed(ends.layout, 0, ends.layout.shape[0] - 1, 1);
    step.inputs.push_back(std::move(ends));
    step.has_packed_rows = true;
  }
  if (node.as<ir::Scatter>()) {
    add_copy(node, step.inputs[0], step.outputs[0], "copy of the data");
    step.inputs[0] = step.outputs[0];
  }
  writer_.add_step(std::move(step));
}

void Scheduler::add_copy(const ir::Node& node, const View& from, const View& to, std::string reason,
                         int capacity) {
  // The two shapes are equal in every run, but need not be written alike.
  View source = from;
  source.layout.shape = to.layout.shape;
  writer_.add_step({.node = &node,
                    .op = conversion(from.type, to.type),
                    .inputs = {std::move(source)},
                    .outputs = {to},
                    .copy_reason = std::move(reason),
                    .cache_capacity = capacity});
}

View Scheduler::meeting(const View& view, const Need& need, DataType type, const ir::Node& reader) {
  if (view.type == type) {
    if (std::optional<Layout> layout = conformed(view.layout, need))
      return {view.buffer, type, std::move(*layout)};
  }
  Layout layout = dense_layout(view.layout.shape, need.order);
  const auto [first, last] = copies_.equal_range(view.buffer);
  for (auto entry = first; entry != last; ++entry) {
    const Copy& copy = entry->second;
    const bool is_visible =
        writer_.buffer(copy.result).phase == Phase::load || writer_.is_open(copy.block_id);
    if (is_visible && copy.source == view && copy.result.type == type && copy.result.layout == layout) {
      return copy.result;
    }
  }
  const Phase phase =
      std::max(writer_.buffer(view).phase, view.layout.is_constant() ? Phase::load : Phase::bind);
  View result = writer_.add_dense(phase, type, std::move(layout));
  add_copy(reader, view, result, "change of layout");
  copies_.emplace(view.buffer, Copy{view, result, writer_.block_id()});
  return result;
}

View Scheduler::as_dense(const View& view, DataType type, const ir::Node& reader) {
  return meeting(view, {Need::Kind::dense, row_major(view.layout.rank())}, type, reader);
}

}  // namespace tenon::native
