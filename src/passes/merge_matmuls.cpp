#include <map>
#include <unordered_set>

#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// Keeps each part of the merged rows aligned for vector loads.
constexpr int64_t kColumnMultiple = 8;
/// A merged result lives until its last part is read, so a tensor that every layer reads is not merged whole.
constexpr size_t kLargestGroup = 6;

using Group = std::vector<Node*>;

bool can_merge(Rewriter& rewriter, const Node& node) {
  if (!node.as<MatMul>()) return false;
  const Product product(node);
  const bool adds_table =
      product.tail == addition_tail() && rewriter.is_weight(unbroadcast(product.extras[0]));
  return is_unquantized(product.left->type) && !product.residual && (product.tail.empty() || adds_table) &&
         product.right->rank() == 2 && rewriter.is_weight(product.right) &&
         !rewriter.is_weight(product.left) && (!product.bias || rewriter.is_weight(product.bias)) &&
         product.shape.back().divisor() % kColumnMultiple == 0;
}

/// What the members' tails add, side by side; null if none has a tail.
Value* merged_table(Rewriter& rewriter, const Group& group) {
  std::optional<Shape> rows;
  Values tables;
  for (const Node* member : group) {
    const Values extras = Product(*member).extras;
    tables.push_back(extras.empty() ? rewriter.scalar(DataType::float32, 0) : unbroadcast(extras[0]));
    if (extras.empty()) continue;
    rows = rewriter.broadcast_shape(rows.value_or(Shape{}),
                                    {tables.back()->shape.begin(), tables.back()->shape.end() - 1});
  }
  if (!rows) return nullptr;
  for (size_t i = 0; i < group.size(); ++i) {
    Shape shape = *rows;
    shape.push_back(group[i]->output()->shape.back());
    tables[i] = rewriter.broadcast(tables[i], shape);
  }
  return rewriter.concat(tables, tables[0]->rank() - 1);
}

Value* merge(Rewriter& rewriter, const Group& group) {
  Product merged(*group[0]);
  Values weights;
  Values biases;
  bool has_bias = false;
  for (const Node* member : group) {
    const Product product(*member);
    weights.push_back(product.right);
    has_bias |= product.bias != nullptr;
    biases.push_back(product.bias ? product.bias
                                  : rewriter.broadcast(rewriter.scalar(register_type(merged.left->type), 0),
                                                       {product.shape.back()}));
  }
  merged.right = rewriter.concat(weights, 1);
  merged.bias = has_bias ? rewriter.concat(biases, 0) : nullptr;
  merged.shape.back() = merged.right->shape[1];
  if (Value* table = merged_table(rewriter, group)) {
    merged.tail = addition_tail();
    merged.extras = {rewriter.broadcast(table, merged.shape)};
  }
  Value* whole = merged.build(rewriter);

  Value* first = nullptr;
  Extent start = 0;
  for (const Node* member : group) {
    const Extent& columns = member->output()->shape.back();
    Value* part = rewriter.slice(whole, whole->rank() - 1, start, columns);
    if (first) rewriter.also_replace(member->output(), part);
    first = first ? first : part;
    start = start + columns;
  }
  return first;
}

}  // namespace

void merge_matmuls(Graph& graph, const Options& options) {
  std::unordered_set<const Node*> weights;
  std::unordered_map<const Node*, Group> groups;  // By their first member.
  std::map<std::tuple<const Value*, DataType, bool>, const Node*> leaders;
  survey(graph, options, [&](Rewriter& rewriter, Node& node) {
    if (!node.outputs.empty() && rewriter.is_weight(node.output())) weights.insert(&node);
    if (!can_merge(rewriter, node)) return;
    const Node*& leader = leaders[{node.inputs[0], node.output()->type, node.is_pinned_fp32}];
    if (!leader || groups[leader].size() == kLargestGroup) leader = &node;
    groups[leader].push_back(&node);
  });
  std::erase_if(groups, [](const auto& entry) { return entry.second.size() < 2; });
  if (groups.empty()) return;

  // The merged product takes the first member's place, where it needs the weights of the later ones.
  std::stable_partition(graph.nodes.begin(), graph.nodes.end(), [&](const auto& node) {
    return node->template as<Input>() || weights.contains(node.get());
  });
  sweep(graph, options, {[&](Rewriter& rewriter, Node& node) {
          const auto group = groups.find(&node);
          return group == groups.end() ? nullptr : merge(rewriter, group->second);
        }});
}

}  // namespace tenon::passes
