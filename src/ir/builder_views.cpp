#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "ir/builder_state.h"

namespace tenon::ir {
namespace {

constexpr const char* kCannotBroadcast = "the shapes {} and {} cannot be broadcast together";

Shape with_rank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// Whether broadcasting `from` to `to` can succeed only if they are equal.
bool cannot_stretch(const Extent& from, const Extent& to) {
  const Extent is_one = is_equal(from, 1);
  return is_one == 0 || is_one == is_equal(to, 1);
}

const Extent& simpler(const Extent& a, const Extent& b) {
  const auto complexity = [](const Extent& x) {
    return std::pair(x.constant() ? 0 : (x.symbol_id() ? 1 : 2), x.symbols());
  };
  return complexity(b) < complexity(a) ? b : a;
}

}  // namespace

Value* Builder::reshape(Value* x, Shape shape) {
  if (shape == x->shape) return x;
  for (const Extent& extent : shape)
    require(is_less(-1, extent), "the shape {} has a negative extent", {shape});
  require(is_equal(product(x->shape), product(shape)), "cannot reshape {} to {}: their sizes differ",
          {x->shape, shape});
  if (x->producer->as<Reshape>()) x = x->producer->inputs[0];
  return shape == x->shape ? x : emit(Reshape{}, {x}, x->type, std::move(shape));
}

Value* Builder::permute(Value* x, Axes order) {
  Axes identity(x->rank());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end())) {
    fail(Status::invalid_argument, "[{}] is no order of the axes of {}", join(order, ","), x->shape);
  }
  if (const auto* earlier = x->producer->as<Permute>()) {
    for (int& axis : order) axis = earlier->order[axis];
    x = x->producer->inputs[0];
  }
  if (order == identity) return x;
  Shape shape;
  for (const int axis : order) shape.push_back(x->shape[axis]);
  return emit(Permute{std::move(order)}, {x}, x->type, std::move(shape));
}

Value* Builder::relabel(Value* x, const Shape& shape) {
  if (shape == x->shape) return x;
  // A reshape keeps a dense tensor dense, and a slice keeps a view's strides.
  if (is_view(x->producer->op)) return slice(x, {Shape(x->rank(), 0), Shape(x->rank(), 1)}, shape);
  return emit(Reshape{}, {x}, x->type, shape);
}

Value* Builder::broadcast(Value* x, const Shape& shape) {
  if (shape == x->shape) return x;
  constexpr const char* kMessage = "cannot broadcast the shape {} to {}";
  if (x->shape.size() > shape.size()) fail(Status::invalid_argument, kMessage, x->shape, shape);
  Shape from = with_rank(x->shape, shape.size());
  Shape labels = from;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Extent& to = shape[axis];
    if (from[axis] == to || from[axis] == 1) continue;
    if (cannot_stretch(from[axis], to)) {
      require(is_equal(from[axis], to), kMessage, {x->shape, shape});
      labels[axis] = to;
    } else if (state_->broadcasts.emplace(from[axis].hash(), to.hash()).second) {
      require(max(is_equal(from[axis], to), is_equal(from[axis], 1)), kMessage, {x->shape, shape});
    }
  }
  if (labels == from && x->producer->as<Broadcast>()) {
    x = x->producer->inputs[0];
    labels = from = with_rank(x->shape, shape.size());
  }
  x = relabel(reshape(x, from), labels);
  return labels == shape ? x : emit(Broadcast{}, {x}, x->type, shape);
}

Extent Builder::broadcast_extent(const Extent& a, const Extent& b, Extent& condition) {
  const auto reaches = [&](const Extent& from, const Extent& to) {
    return from == 1 || state_->broadcasts.contains({from.hash(), to.hash()});
  };
  if (a == b || reaches(b, a)) return a;
  if (reaches(a, b)) return b;
  if (is_equal(a, 1) == is_equal(b, 1)) {
    condition = is_equal(a, b);
    return simpler(a, b);
  }
  condition = max(is_equal(a, b), max(is_equal(a, 1), is_equal(b, 1)));
  Extent result = cannot_stretch(b, a) ? b : select(is_equal(a, 1), b, a);
  // A slice of a position table is no longer than the input that it is added to. So the input's extent stays,
  // and with it every later pattern. The price: an extent of 1 with such an empty slice is refused.
  for (const auto& [longer, shorter] : {std::pair(a, b), std::pair(b, a)}) {
    if (result == a || result == b || is_less(longer, shorter) != 0) continue;
    // One that always falls short, like x[1:], is no such slice.
    if (is_less(shorter, max(longer, 1)) == 1) continue;
    result = longer;
    condition = max(is_equal(a, b), is_equal(shorter, 1));
  }
  // Whatever broadcasts to either also broadcasts to the result, which keeps later expressions small.
  for (const auto& [from, to] : std::set(state_->broadcasts)) {
    if (to == a.hash() || to == b.hash()) state_->broadcasts.emplace(from, result.hash());
  }
  state_->broadcasts.insert({{a.hash(), result.hash()}, {b.hash(), result.hash()}});
  return result;
}

Shape Builder::broadcast_shape(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  Shape shape = with_rank(a, rank);
  const Shape other = with_rank(b, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    Extent condition = 1;
    shape[axis] = broadcast_extent(shape[axis], other[axis], condition);
    if (condition != 1) require(condition, kCannotBroadcast, {a, b});
  }
  return shape;
}

Value* Builder::slice(Value* x, Slice op, Shape shape) {
  if (const auto* earlier = x->producer->as<Slice>()) {
    for (int axis = 0; axis < x->rank(); ++axis) {
      op.starts[axis] = earlier->starts[axis] + op.starts[axis] * earlier->steps[axis];
      op.steps[axis] = op.steps[axis] * earlier->steps[axis];
    }
    x = x->producer->inputs[0];
  }
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (shape[axis] == 1) op.steps[axis] = 1;
  }
  if (shape == x->shape && op.starts == Shape(x->rank(), 0) && op.steps == Shape(x->rank(), 1)) return x;
  return emit(std::move(op), {x}, x->type, std::move(shape));
}

Value* Builder::slice(Value* x, int axis, const Extent& start, const Extent& count, const Extent& step) {
  check_axis(x, axis);
  Slice op{Shape(x->rank(), 0), Shape(x->rank(), 1)};
  Shape shape = x->shape;
  op.starts[axis] = start;
  op.steps[axis] = step;
  shape[axis] = count;
  return slice(x, std::move(op), std::move(shape));
}

Value* Builder::concat(Values parts, int axis) {
  if (parts.empty()) fail(Status::invalid_argument, "a concatenation needs at least one input");
  check_axis(parts[0], axis);
  Shape shape = parts[0]->shape;
  shape[axis] = 0;
  for (const Value* part : parts) {
    check_same_type("a concatenation", parts[0], part);
    const auto require_match = [&](const Extent& condition) {
      if (condition == 1) return;
      require(condition, format("cannot concatenate {{}} and {{}} along axis {}", axis),
              {parts[0]->shape, part->shape});
    };
    require_match(is_equal(part->rank(), parts[0]->rank()));
    for (int other = 0; other < part->rank(); ++other) {
      if (other == axis || shape[other] == part->shape[other]) continue;
      require_match(is_equal(shape[other], part->shape[other]));
      shape[other] = simpler(shape[other], part->shape[other]);
    }
    shape[axis] = shape[axis] + part->shape[axis];
  }
  Values kept;
  for (Value* part : parts) {
    Shape labels = shape;
    labels[axis] = part->shape[axis];
    if (labels[axis] != 0 || (kept.empty() && shape[axis] == 0)) kept.push_back(relabel(part, labels));
  }
  return kept.size() == 1 ? kept[0] : emit(Concat{axis}, kept, parts[0]->type, std::move(shape));
}

}  // namespace tenon::ir
