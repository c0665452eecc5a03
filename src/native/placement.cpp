#include <algorithm>

#include "native/scheduler.h"

namespace tenon::native {

View Scheduler::place(const ir::Value* value, const Need& need, const ir::Axes& natural) {
  if (const auto found = views_.find(value); found != views_.end()) return found->second;
  const Phase phase = usage_.phase(value);
  Layout own = usage_.best_layout(value, need, natural);

  if (std::optional<Route> found = route(value, order_of(own))) {
    View& target = found->back().second;
    const Storage& buffer = writer_.buffer(target);
    const std::optional<Layout> layout = conformed(target.layout, need);
    // Library kernels are at their best on an aligned output.
    const bool is_aligned =
        need.kind == Need::Kind::anything || target.layout.offset == 0 ||
        (need.kind == Need::Kind::part && target.layout.offset.divisor() % kPartAlignment == 0);
    // An output saves a copy at no cost in memory, so it wins a tie. A part makes its whole live longer.
    const int saved = buffer.output_port >= 0 ? 1 : 0;
    if (layout && is_aligned && buffer.phase == phase &&
        usage_.copy_count(value, *layout) <= usage_.copy_count(value, own) + saved) {
      for (const auto& [passed, view] : *found) views_[passed] = view;
      target.layout = *layout;
      return target;
    }
  }
  return views_[value] = writer_.add_dense(phase, value->type, std::move(own));
}

std::optional<Scheduler::Route> Scheduler::route(const ir::Value* value, const ir::Axes& natural) {
  if (!writer_.is_defined(value->shape)) return std::nullopt;
  if (const int port = port_of(value); port >= 0) return Route{{value, port_view(value, -1, port)}};
  std::optional<Route> found;
  ++route_length_;
  for (const Use& use : usage_.uses(value)) {
    if (found || route_length_ > kLookAhead) break;
    found = route_through(use, natural);
  }
  --route_length_;
  return found;
}

std::optional<Scheduler::Route> Scheduler::route_through(const Use& use, const ir::Axes& natural) {
  const ir::Node& node = *use.node;
  const ir::Value* value = node.inputs[use.input];
  if (usage_.twin(node)) return std::nullopt;
  if (node.as<ir::Concat>()) {
    const auto is_defined = [&](const ir::Value* part) { return writer_.is_defined(part->shape); };
    if (!writer_.is_defined(node.output()->shape) ||
        !(part_starts_.contains(&node) || std::ranges::all_of(node.inputs, is_defined)) ||
        value->type != node.output()->type || usage_.phase(value) != usage_.phase(node.output())) {
      return std::nullopt;
    }
    const View part = part_of_concat(node, use.input, natural);
    return part.layout.shape == value->shape ? std::optional(Route{{value, part}}) : std::nullopt;
  }
  if (!node.as<ir::Reshape>() && !node.as<ir::Permute>()) return std::nullopt;
  const std::optional<Layout> liked = layout_after(node, dense_layout(value->shape, natural));
  std::optional<Route> found =
      route(node.output(), liked ? order_of(*liked) : row_major(node.output()->rank()));
  if (!found) return std::nullopt;
  const View& after = found->back().second;
  const std::optional<Layout> layout = layout_before(node, after.layout);
  if (!layout) return std::nullopt;
  found->emplace_back(value, View{after.buffer, after.type, *layout});
  return found;
}

View Scheduler::part_of_concat(const ir::Node& concat, size_t part, const ir::Axes& natural) {
  const int axis = std::get<ir::Concat>(concat.op).axis;
  View view = place(concat.output(), usage_.need(concat, 0), natural);
  ir::Shape& starts = part_starts_[&concat];
  if (starts.empty()) starts.emplace_back(0);
  while (starts.size() <= part)
    starts.push_back(starts.back() + concat.inputs[starts.size() - 1]->shape[axis]);
  view.layout = narrowed(std::move(view.layout), axis, starts[part], concat.inputs[part]->shape[axis]);
  return view;
}

ir::Axes Scheduler::natural_order(const ir::Node& node) const {
  const int rank = node.output()->rank();
  const Layout* largest = nullptr;
  std::pair<int, Phase> largest_size;
  // A gather's indices say nothing about the order of what it moves.
  const size_t count = node.as<ir::Gather>() ? 1 : node.inputs.size();
  for (size_t i = 0; i < count; ++i) {
    const View& view = views_.at(node.inputs[i]);
    const std::pair size(moving_axis_count(view.layout), writer_.buffer(view).phase);
    if (view.layout.rank() != rank || (largest && size <= largest_size)) continue;
    largest = &view.layout;
    largest_size = size;
  }
  return largest ? order_of(*largest) : row_major(rank);
}

View Scheduler::port_view(const ir::Value* value, int input_port, int output_port) {
  ir::Shape room = value->shape;
  for (const CachePair& cache : caches_) {
    if (cache.past != input_port && cache.present != output_port) continue;
    const ir::Symbol& symbol = (*graph_.symbols)[cache.capacity_symbol];
    room[cache.axis] = ir::max(room[cache.axis], ir::Extent::symbol(cache.capacity_symbol, symbol.name, {}));
  }
  Layout layout = dense_layout(room);
  layout.shape = value->shape;
  Storage buffer{.input_port = input_port, .output_port = output_port};
  if (output_port >= 0) {
    const ir::Port& port = graph_.outputs[output_port];
    buffer.output_shape = value == port.value ? port.shape : value->shape;
  }
  return {writer_.add_buffer(std::move(buffer)), value->type, std::move(layout)};
}

int Scheduler::port_of(const ir::Value* value) const {
  const auto found = ports_.find(value);
  return found == ports_.end() ? -1 : found->second;
}

}  // namespace tenon::native
