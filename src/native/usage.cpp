#include "native/usage.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::native {
namespace {

ir::Shape joined(ir::Shape first, const ir::Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

ir::Shape extents_in(const ir::Op& op) {
  return std::visit(
      [](const auto& attributes) -> ir::Shape {
        if constexpr (requires { attributes.window; }) {
          return joined(attributes.window.pads_before, attributes.window.pads_after);
        } else if constexpr (requires { attributes.starts; }) {
          return joined(attributes.starts, attributes.steps);
        } else if constexpr (requires { attributes.elements; }) {
          return attributes.elements;
        } else if constexpr (requires { attributes.causal_offset; }) {
          return {attributes.causal_offset.value_or(0)};
        } else {
          return {};
        }
      },
      op);
}

Usage::Usage(const ir::Graph& graph, const DeviceTraits& traits) : traits_(traits) { add(graph); }

void Usage::add(const ir::Graph& graph) {
  for (const auto& node : graph.nodes) {
    for (size_t i = 0; i < node->inputs.size(); ++i) uses_[node->inputs[i]].push_back({node.get(), i});
    const Phase phase = phase_of(*node);
    for (const auto& output : node->outputs) phases_.emplace(output.get(), phase);
    if (phase == Phase::load && node->outputs.size() == 1) find_twin(*node);
    if (const auto* choice = node->as<ir::If>()) {
      add_subgraph(*choice->then_branch, *node, node->inputs.size() - 1);
      add_subgraph(*choice->else_branch, *node, node->inputs.size() - 1);
    } else if (const auto* loop = node->as<ir::Loop>()) {
      add_subgraph(*loop->body, *node, node->inputs.size() - 2 - loop->carried_count);
    }
  }
}

void Usage::add_subgraph(const ir::Graph& subgraph, const ir::Node& node, size_t captured_count) {
  for (size_t i = 1; i <= captured_count; ++i) {
    const Phase outer = phase(node.inputs[node.inputs.size() - i]);
    phases_[subgraph.inputs[subgraph.inputs.size() - i].value] = outer;
  }
  add(subgraph);
}

void Usage::find_twin(const ir::Node& node) {
  const auto* constant = node.as<ir::Constant>();
  const auto* pointwise = node.as<ir::Pointwise>();
  if (!constant && !pointwise && !node.as<ir::Concat>() && !ir::is_view(node.op)) return;
  std::string key = format("{} {} {}", ir::describe(node.op), node.output()->type, node.output()->shape);
  if (constant)
    key += format(" {} {} {}", constant->value.data(), constant->is_refittable, constant->weight_name);
  for (const ir::Value* input : node.inputs) {
    const ir::Node* original = twin(*input->producer);
    key += format(" {}", static_cast<const void*>(original ? original->output() : input));
  }
  const auto [entry, is_new] = originals_.emplace(std::move(key), &node);
  // A description rounds literals.
  if (!is_new && (!pointwise || pointwise->program == entry->second->as<ir::Pointwise>()->program)) {
    twins_[&node] = entry->second;
  }
}

const ir::Node* Usage::twin(const ir::Node& node) const {
  const auto found = twins_.find(&node);
  return found == twins_.end() ? nullptr : found->second;
}

Phase Usage::phase_of(const ir::Node& node) const {
  if (node.row_ends || node.as<ir::Input>() || ir::is_opaque(node.op)) return Phase::run;
  Phase result = ir::constant_dims(extents_in(node.op)) ? Phase::load : Phase::bind;
  for (const auto& output : node.outputs) {
    if (!ir::constant_dims(output->shape)) result = Phase::bind;
  }
  for (const ir::Value* input : node.inputs) result = std::max(result, phase(input));
  return result;
}

std::span<const Use> Usage::uses(const ir::Value* value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() ? std::span<const Use>() : found->second;
}

Need Usage::need(const Use& use) const {
  const ir::Node& node = *use.node;
  const bool is_weight = phase(node.inputs[use.input]) == Phase::load &&
                         (node.outputs.empty() || phase(node.output()) != Phase::load);
  return input_need(node, use.input, is_weight, traits_);
}

int Usage::copy_count(const ir::Value* value, const Layout& layout, int depth) const {
  if (depth == 0) return 0;
  int count = 0;
  std::vector<ir::Axes> copied_orders;  // Readers share a copy.
  for (const Use& use : uses(value)) {
    if (ir::is_view(use.node->op)) {
      const ir::Value* output = use.node->output();
      const std::optional<Layout> viewed = layout_after(*use.node, layout);
      count += viewed ? copy_count(output, *viewed, depth - 1)
                      : 1 + copy_count(output, dense_layout(output->shape), depth - 1);
    } else if (const Need wanted = need(use); !conformed(layout, wanted)) {
      if (std::ranges::count(copied_orders, wanted.order) == 0) copied_orders.push_back(wanted.order);
    }
  }
  return count + static_cast<int>(copied_orders.size());
}

std::vector<ir::Axes> Usage::wanted_orders(const ir::Value* value, int depth) const {
  if (depth == 0) return {};
  std::vector<ir::Axes> orders;
  const auto add_order = [&](const ir::Axes& order) {
    if (std::ranges::count(orders, order) == 0) orders.push_back(order);
  };
  for (const Use& use : uses(value)) {
    if (!ir::is_view(use.node->op)) {
      if (const Need wanted = need(use); wanted.kind != Need::Kind::anything) add_order(wanted.order);
      continue;
    }
    const ir::Value* output = use.node->output();
    for (const ir::Axes& order : wanted_orders(output, depth - 1)) {
      if (use.node->as<ir::Slice>() || use.node->as<ir::Broadcast>()) {
        add_order(order);
      } else if (const auto before = layout_before(*use.node, dense_layout(output->shape, order))) {
        add_order(order_of(*before));
      }
    }
    if (use.node->as<ir::Reshape>()) add_order(row_major(value->rank()));
  }
  return orders;
}

Layout Usage::best_layout(const ir::Value* value, const Need& need, const ir::Axes& natural) const {
  if (need.kind == Need::Kind::dense || need.kind == Need::Kind::part)
    return dense_layout(value->shape, need.order);
  Layout best = dense_layout(value->shape, need.kind == Need::Kind::anything ? natural : need.order);
  int fewest = copy_count(value, best);
  if (fewest == 0) return best;
  for (const ir::Axes& order : wanted_orders(value)) {
    const std::optional<Layout> candidate = conformed(dense_layout(value->shape, order), need);
    if (!candidate) continue;
    if (const int count = copy_count(value, *candidate); count < fewest) {
      best = *candidate;
      fewest = count;
    }
  }
  return best;
}

}  // namespace tenon::native
