#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// `shape` with its last `count` axes split as they were in `earlier`, which has the same elements.
std::optional<Shape> split_as_before(const Shape& shape, int count, const Shape& earlier) {
  Extent rest = product(std::span(shape).last(count));
  Shape inner;
  for (auto extent = earlier.rbegin(); extent != earlier.rend() && rest != 1; ++extent) {
    if (*extent == 1) continue;
    // The last step may take only part of an axis, as groups do of channels.
    const bool is_part = rest.constant() && extent->constant() && floor_mod(*extent, rest) == 0;
    if (!is_part && floor_div(rest, *extent) * *extent != rest) return std::nullopt;
    inner.insert(inner.begin(), is_part ? rest : *extent);
    rest = floor_div(rest, inner[0]);
  }
  if (rest != 1 || std::ssize(inner) <= count) return std::nullopt;
  inner.insert(inner.begin(), shape.begin(), shape.end() - count);
  return inner;
}

}  // namespace

Value* simplify_norm(Rewriter& rewriter, Node& node) {
  const auto* norm = node.as<Norm>();
  if (!norm || !norm->tail.empty()) return nullptr;
  const Value* x = node.inputs[0];
  const Node& producer = *x->producer;
  const DataType type = node.output()->type;
  if (is_floating_cast(producer) && register_type(producer.inputs[0]->type) == x->type) {
    return rewriter.emit(*norm, {producer.inputs[0]}, type, x->shape);
  }
  if (!producer.as<Reshape>()) return nullptr;
  const auto shape = split_as_before(x->shape, norm->axis_count, producer.inputs[0]->shape);
  if (!shape) return nullptr;
  Norm split = *norm;
  split.axis_count += static_cast<int>(shape->size()) - x->rank();
  return rewriter.emit(split, {reshaped(rewriter, producer.inputs[0], *shape)}, type, *shape);
}

}  // namespace tenon::passes
