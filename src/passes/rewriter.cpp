#include "passes/rewriter.h"

#include <algorithm>
#include <iterator>

namespace tenon::passes {
namespace {

template <class T>
void move_onto(std::vector<T>& from, std::vector<T>& to) {
  if (to.empty()) return to.swap(from);
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
  from.clear();
}

bool is_kernel(const Node& node) { return !is_view(node.op) && !node.as<Constant>(); }

/// Whether later shapes may depend on it, although no value does.
bool may_define_symbols(const Node& node) {
  if (!is_host_step(node.op)) return false;
  return node.outputs.empty() ||
         std::any_of(node.outputs.begin(), node.outputs.end(),
                     [](const auto& output) { return !constant_dims(output->shape); });
}

bool has_symbolic_attributes(const Node& node) {
  if (const auto* slice = node.as<Slice>())
    return !constant_dims(slice->starts) || !constant_dims(slice->steps);
  return node.as<FromExtents>() != nullptr;
}

}  // namespace

void sweep(Graph& graph, const Options& options, const std::vector<Rule>& rules) {
  Rewriter(graph, options).run(rules);
}

void survey(Graph& graph, const Options& options, const std::function<void(Rewriter&, Node&)>& visit) {
  sweep(graph, options, {[&](Rewriter& rewriter, Node& node) {
          visit(rewriter, node);
          return nullptr;
        }});
}

void edit_in_place(Graph& graph, const std::function<void(Builder&, Node&)>& edit) {
  Builder builder(graph);
  builder.trust_shapes();
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    builder.set_origin(node->origins.empty() ? "" : node->origins[0]);
    edit(builder, *node);
    graph.nodes.push_back(std::move(node));
  }
}

Rewriter::Rewriter(Graph& graph, const Options& options) : Builder(graph), options_(options) {
  trust_shapes();
}

int Rewriter::uses(const Value* value) const {
  const auto found = records_.find(value);
  return found == records_.end() ? 0 : found->second.uses;
}

int Rewriter::earlier_uses(const Value* value) const {
  const auto found = records_.find(value);
  return found == records_.end() ? 0 : found->second.earlier_uses;
}

bool Rewriter::is_weight(const Value* value) {
  std::optional<bool>& is_known = records_[value].is_weight;
  if (!is_known) {
    const Node& node = *value->producer;
    is_known =
        !node.as<Input>() && !is_opaque(node.op) && !has_symbolic_attributes(node) &&
        std::all_of(value->shape.begin(), value->shape.end(), [](const Extent& e) { return e.constant(); }) &&
        std::all_of(node.inputs.begin(), node.inputs.end(), [&](const Value* x) { return is_weight(x); });
  }
  return *is_known;
}

void Rewriter::also_replace(Value* old, Value* replacement) {
  replacements_.emplace_back(old, reshape(replacement, old->shape));
}

Value* Rewriter::current(Value* value) {
  while (Value* next = records_[value].replacement) value = next;
  return value;
}

bool Rewriter::is_needed(const Node& node) const {
  return node.as<Input>() || may_define_symbols(node) ||
         std::any_of(node.outputs.begin(), node.outputs.end(),
                     [&](const auto& x) { return uses(x.get()) > 0; });
}

void Rewriter::count_uses() {
  std::vector<std::unique_ptr<Node>>& nodes = graph().nodes;
  records_.reserve(2 * nodes.size());
  places_.reserve(2 * nodes.size());
  for (const Port& port : graph().outputs) ++records_[port.value].uses;
  for (; !nodes.empty(); nodes.pop_back()) {
    for (const auto& output : nodes.back()->outputs)
      records_[output.get()].uses += output->is_observed ? 1 : 0;
    if (!is_needed(*nodes.back())) {
      discarded_.push_back(std::move(nodes.back()));
      continue;
    }
    for (const Value* input : nodes.back()->inputs) ++records_[input].uses;
    if (nodes.back()->row_ends) ++records_[nodes.back()->row_ends].uses;
    pending_.push_front(std::move(nodes.back()));
  }
}

void Rewriter::run(const std::vector<Rule>& rules) {
  count_uses();
  while (!pending_.empty()) {
    std::unique_ptr<Node> node = std::move(pending_.front());
    pending_.pop_front();
    visit(std::move(node), rules);
  }
  for (Port& port : graph().outputs) port.value = current(port.value);
  std::erase_if(graph().nodes, [&](const auto& node) { return !is_needed(*node); });
}

void Rewriter::visit(std::unique_ptr<Node> owner, const std::vector<Rule>& rules) {
  std::vector<std::unique_ptr<Node>>& nodes = graph().nodes;
  Node& node = *nodes.emplace_back(std::move(owner));
  if (!is_needed(node)) return;
  for (Value*& input : node.inputs) input = current(input);
  if (node.row_ends) node.row_ends = current(node.row_ends);
  // In order, so that the question never recurses far.
  for (const auto& output : node.outputs) is_weight(output.get());

  const size_t first_new = nodes.size();
  places_[&node] = first_new;
  for (const Rule& rule : rules) {
    replacements_.clear();
    if (Value* replacement = rule(*this, node)) {
      also_replace(node.output(), replacement);
      for (const Value* input : node.inputs) ++records_[input].earlier_uses;
      return replace(first_new);
    }
    for (; nodes.size() > first_new; nodes.pop_back()) discarded_.push_back(std::move(nodes.back()));
  }
  for (const Value* input : node.inputs) ++records_[input].earlier_uses;
}

std::vector<Node*> Rewriter::release(Node& root) {
  std::vector<Node*> dead;
  if (!is_needed(root)) dead.push_back(&root);
  for (size_t i = 0; i < dead.size(); ++i) {
    const bool was_visited = places_.contains(dead[i]);
    for (Value* stale : std::exchange(dead[i]->inputs, {})) {
      records_[stale].earlier_uses -= was_visited ? 1 : 0;
      Value* input = current(stale);
      if (--records_[input].uses == 0 && !is_needed(*input->producer)) dead.push_back(input->producer);
    }
  }
  return dead;
}

void Rewriter::replace(size_t first_new) {
  std::vector<std::unique_ptr<Node>>& nodes = graph().nodes;
  const Node& root = *nodes[first_new - 1];
  for (const auto& [old, replacement] : replacements_) {
    records_[replacement].uses += std::exchange(records_[old].uses, 0);
    records_[old].replacement = replacement;
    replacement->is_observed |= std::exchange(old->is_observed, false);
    move_onto(old->names, replacement->names);
  }

  std::vector<Node*> heirs;
  for (; nodes.size() > first_new; nodes.pop_back()) {
    if (!is_needed(*nodes.back())) {
      discarded_.push_back(std::move(nodes.back()));
      continue;
    }
    for (const Value* input : nodes.back()->inputs) ++records_[input].uses;
    heirs.push_back(nodes.back().get());
    pending_.push_front(std::move(nodes.back()));
  }

  std::vector<Node*> dead;
  for (const auto& [old, replacement] : replacements_) {
    for (Node* node : release(*old->producer)) dead.push_back(node);
  }
  const auto place = [&](const Node* node) {
    return places_.contains(node) ? places_.at(node) : first_new + 1;
  };
  std::stable_sort(dead.begin(), dead.end(),
                   [&](const Node* a, const Node* b) { return place(a) < place(b); });

  const std::string last_origin = root.origins.empty() ? "" : root.origins.back();
  Node legacy{.is_pinned_fp32 = root.is_pinned_fp32};
  for (Node* node : dead) {
    if (!is_kernel(*node)) continue;
    move_onto(node->origins, legacy.origins);
    move_onto(node->notes, legacy.notes);
    legacy.is_pinned_fp32 |= node->is_pinned_fp32;
    node->op = Iota{};  // Frees a program, of which a long chain would leave many.
  }
  // The last new kernel that is no mere preparation of weights stands for them all; a product goes first.
  const auto rank = [&](const Node* node) {
    if (!is_kernel(*node) || node->outputs.empty() || is_weight(node->output())) return 0;
    return epilogue_of(node->op) || node->as<Attention>() ? 2 : 1;
  };
  const auto main =
      std::max_element(heirs.begin(), heirs.end(), [&](Node* a, Node* b) { return rank(a) < rank(b); });
  for (Node* heir : heirs) {
    heir->is_pinned_fp32 = legacy.is_pinned_fp32;
    if (heir == *main && !legacy.origins.empty()) {
      heir->origins = std::exchange(legacy.origins, {});
    } else if (!last_origin.empty()) {
      heir->origins = {last_origin};
    }
    if (heir == *main) move_onto(legacy.notes, heir->notes);
  }
}

}  // namespace tenon::passes
