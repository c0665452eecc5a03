#include "passes/causal_mask.h"

#include <cmath>

#include "passes/match.h"

namespace tenon::passes {
namespace {

constexpr int kDeepest = 6;

/// Beside a key that is not masked, one with this added gets a weight of exactly 0.
bool is_blocking(double fill) { return fill <= -1e9; }

/// A square constant that `is_visible` on and below its diagonal only.
template <class IsVisible>
bool is_lower_triangle(const Tensor& tensor, IsVisible is_visible) {
  const Dims& dims = tensor.shape();
  const int64_t side = dims.empty() ? 0 : dims.back();
  if (dims.size() < 2 || side < 2 || dims[dims.size() - 2] != side || tensor.size() != side * side)
    return false;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_visible(convert(load(tensor, i), tensor.type(), DataType::float64).real) != (i % side <= i / side))
      return false;
  }
  return true;
}

/// The offset, if `value` is a window onto a triangular constant.
template <class IsVisible>
std::optional<Extent> triangle_offset(Value* value, IsVisible is_visible) {
  const ViewChain chain = chain_of(value);
  const auto* constant = chain.base->producer->as<Constant>();
  if (!constant || constant->is_refittable || !is_lower_triangle(constant->value, is_visible))
    return std::nullopt;
  // The row less the column, which is negative where the key is hidden.
  std::optional<Affine> lead = Affine{0, Shape(chain.base->rank(), 0)};
  lead->strides.rbegin()[0] = -1;
  lead->strides.rbegin()[1] = 1;
  for (const Node* view : chain.views) {
    if (lead) lead = through_view(*lead, *view);
  }
  for (int axis = 0; lead && axis < 4; ++axis) {
    if (value->shape[axis] != 1 && lead->strides[axis] != Shape{0, 0, 1, -1}[axis]) return std::nullopt;
  }
  return lead ? std::optional(lead->offset) : std::nullopt;
}

/// The operands of a scalar operation in the mask's shape, whatever views lie between; none for other nodes.
Values operands_of(Rewriter& rewriter, Value* value, ScalarOp op) {
  const ViewChain chain = chain_of(value);
  Values operands;
  if (!made_by(chain.base, op)) return operands;
  for (Value* input : chain.base->producer->inputs) operands.push_back(replay(rewriter, chain, input));
  return operands;
}

/// The offset, if `condition` is `visible` exactly for the keys up to the query plus that.
std::optional<Extent> causal_offset(Rewriter& rewriter, Value* condition, bool visible) {
  for (const ScalarOp op : {ScalarOp::less, ScalarOp::less_equal}) {
    const Values sides = operands_of(rewriter, condition, op);
    const auto left = sides.empty() ? std::nullopt : affine_of(sides[0]);
    const auto right = sides.empty() ? std::nullopt : affine_of(sides[1]);
    if (!left || !right) continue;
    const Affine lead = visible ? *right - *left : *left - *right;
    const bool is_strict = (op == ScalarOp::less) == visible;
    if (lead.strides == Shape{0, 0, 1, -1}) return lead.offset - (is_strict ? 1 : 0);
  }
  const Values cast = operands_of(rewriter, condition, ScalarOp::cast);
  return triangle_offset(cast.empty() ? condition : cast[0], [&](double x) { return (x != 0) == visible; });
}

/// Splits a condition that is `visible` for the keys that are kept; `rest` is a condition of the same sense.
std::optional<CausalMask> split_condition(Rewriter& rewriter, Value* condition, bool visible, int depth) {
  if (const auto offset = causal_offset(rewriter, condition, visible)) return CausalMask{*offset};
  const ScalarOp both = visible ? ScalarOp::bit_and : ScalarOp::bit_or;
  const Values parts = depth > 0 ? operands_of(rewriter, condition, both) : Values{};
  for (size_t side = 0; side < parts.size(); ++side) {
    std::optional<CausalMask> split = split_condition(rewriter, parts[side], visible, depth - 1);
    if (!split) continue;
    split->rest = split->rest ? rewriter.apply(both, {split->rest, parts[1 - side]}) : parts[1 - side];
    return split;
  }
  return std::nullopt;
}

/// `is_whole` says that nothing else is added to the scores.
std::optional<CausalMask> split_mask(Rewriter& rewriter, Value* mask, bool is_whole, int depth) {
  // A finite fill hides a key only if each row has another that is not masked in any way.
  const auto hides = [&](double fill, const CausalMask& split) {
    const bool sees_a_key = is_whole && !split.rest && is_less(split.offset, 0) == 0;
    return is_blocking(fill) && (std::isinf(fill) || sees_a_key);
  };
  const Values choice = operands_of(rewriter, mask, ScalarOp::select);
  for (size_t kept = 1; kept < choice.size(); ++kept) {
    const double fill = uniform(choice[3 - kept], Search::arrays).value_or(0);
    auto split = is_blocking(fill) ? split_condition(rewriter, choice[0], kept == 1, kDeepest) : std::nullopt;
    if (!split) continue;
    if (split->rest) {
      split->rest = rewriter.apply(ScalarOp::select, {split->rest, choice[1], choice[2]});
    } else if (uniform(choice[kept], Search::arrays) != 0) {
      split->rest = choice[kept];
    }
    if (hides(fill, *split)) return split;
  }

  const Values terms = depth > 0 ? operands_of(rewriter, mask, ScalarOp::add) : Values{};
  for (size_t side = 0; side < terms.size(); ++side) {
    std::optional<CausalMask> split = split_mask(rewriter, terms[side], false, depth - 1);
    if (!split) continue;
    split->rest =
        split->rest ? rewriter.apply(ScalarOp::add, {split->rest, terms[1 - side]}) : terms[1 - side];
    return split;
  }

  double weakest_fill = -std::numeric_limits<double>::infinity();
  const auto offset = triangle_offset(mask, [&](double x) {
    if (x != 0) weakest_fill = std::isnan(x) ? 0 : std::max(weakest_fill, x);
    return x == 0;
  });
  return offset && hides(weakest_fill, {*offset}) ? std::optional(CausalMask{*offset}) : std::nullopt;
}

}  // namespace

std::optional<CausalMask> split_causal_mask(Rewriter& rewriter, Value* mask) {
  return split_mask(rewriter, mask, true, kDeepest);
}

}  // namespace tenon::passes
