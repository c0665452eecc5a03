#include "onnx/expr.h"

#include <algorithm>
#include <numeric>

namespace tenon::onnx {
namespace {

const Expr& tensor_among(const Term& a, const Term& b) {
  return std::get<Expr>(std::holds_alternative<Expr>(a.content) ? a.content : b.content);
}

Expr as_index(const Expr& indices) {
  check(!is_floating(indices.type()), "indices must be integers, but they are {}", indices.type());
  return indices.type() == DataType::int32 ? indices : indices.cast(DataType::int64);
}

}  // namespace

int resolve_axis(int64_t axis, int rank) {
  check(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes axis_range(int first, int end) {
  Axes axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape part_of(const Shape& shape, int first, int end) {
  check(first >= 0 && first <= end && end <= std::ssize(shape), "shape {} has too few axes", shape);
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Extent clamp(const Extent& x, const Extent& low, const Extent& high) {
  return ir::min(ir::max(x, low), high);
}

Extent from_end_if_negative(const Extent& position, const Extent& length) {
  return position + ir::is_less(position, 0) * length;
}

Expr Expr::standing_for(DataType onnx_type) const {
  Expr result = *this;
  result.narrow_type_ = onnx_type;
  return result;
}

Expr Expr::moved(ir::Value* value) const {
  Expr result = *this;
  result.value_ = value;
  return result;
}

int64_t Expr::fixed_dim(int axis) const {
  if (const auto extent = dim(axis).constant()) return *extent;
  fail(Status::not_supported, "axis {} of shape {} must be known when building; give the input a fixed shape",
       axis, shape());
}

Expr Expr::like(const Term& term) const {
  const auto* tensor = std::get_if<Expr>(&term.content);
  return tensor != nullptr ? *tensor : scalar(*builder_, type(), term);
}

Expr Expr::positions(int axis) const { return iota(*builder_, dim(axis)).along(axis, rank()); }

Expr Expr::cast(DataType to) const { return with(to == type() ? value_ : builder_->cast(value_, to)); }

Expr Expr::floating() const { return is_floating(type()) ? widened() : cast(DataType::float64); }

Expr Expr::reshape(Shape to) const { return moved(builder_->reshape(value_, std::move(to))); }

Expr Expr::unsqueeze(int axis) const {
  Shape to = shape();
  to.insert(to.begin() + resolve_axis(axis, rank() + 1), 1);
  return reshape(to);
}

Expr Expr::split_axis(int axis, const Shape& parts) const {
  axis = resolve_axis(axis, rank());
  return reshape(joined(joined(part_of(shape(), 0, axis), parts), part_of(shape(), axis + 1, rank())));
}

Expr Expr::merge_axes(int first, int count) const {
  if (first < 0) first += rank();
  Shape to = part_of(shape(), 0, first);
  to.push_back(ir::product(part_of(shape(), first, first + count)));
  return reshape(joined(to, part_of(shape(), first + count, rank())));
}

Expr Expr::along(int axis, int rank) const {
  Shape to(rank, 1);
  to[resolve_axis(axis, rank)] = size();
  return reshape(to);
}

Expr Expr::permute(Axes order) const {
  check(std::ranges::is_permutation(order, axis_range(0, rank())),
        "[{}] is not an order of the axes of shape {}", join(order, ","), shape());
  return moved(builder_->permute(value_, std::move(order)));
}

Expr Expr::move_axis(int from, int to) const {
  from = resolve_axis(from, rank());
  Axes order = axis_range(0, rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + resolve_axis(to, rank()), from);
  return permute(order);
}

Expr Expr::broadcast(const Shape& to) const { return moved(builder_->broadcast(value_, to)); }

Expr Expr::repeat(int axis, const Extent& count) const {
  axis = resolve_axis(axis, rank());
  Shape to = shape();
  to.insert(to.begin() + axis + 1, count);
  return unsqueeze(axis + 1).broadcast(to).merge_axes(axis, 2);
}

Expr Expr::slice(int axis, const Extent& start, const Extent& count) const {
  const Extent fits =
      ir::is_less(-1, start) * ir::is_less(-1, count) * ir::is_less(start + count - 1, dim(axis));
  builder_->require(fits, format("the range {{}} lies outside axis {} of shape {{}}", axis),
                    {{start, start + count}, shape()});
  return strided(axis, start, count, 1);
}

Expr Expr::strided(int axis, const Extent& start, const Extent& count, const Extent& step) const {
  return moved(builder_->slice(value_, resolve_axis(axis, rank()), start, count, step));
}

Expr Expr::pad(int axis, const Extent& before, const Extent& after, const Term& fill) const {
  const auto filler = [&](const Extent& count) {
    Shape to = shape();
    to[resolve_axis(axis, rank())] = count;
    return like(fill).broadcast(to);
  };
  Exprs parts = {*this};
  if (before != 0) parts.insert(parts.begin(), filler(before));
  if (after != 0) parts.push_back(filler(after));
  return moved(concat(parts, axis).value());
}

Expr Expr::gather(const Exprs& indices, Axes sources, const Shape& shape) const {
  ir::Values positions;
  for (const Expr& index : indices) positions.push_back(as_index(index).value());
  return moved(builder_->gather(value_, positions, std::move(sources), shape));
}

Expr Expr::take(int axis, const Expr& indices) const {
  axis = resolve_axis(axis, rank());
  const Shape after = part_of(shape(), axis + 1, rank());
  const Shape to = joined(joined(part_of(shape(), 0, axis), indices.shape()), after);
  Axes sources = axis_range(0, rank());
  sources[axis] = -1;
  for (int d = axis + 1; d < rank(); ++d) sources[d] += indices.rank() - 1;
  return gather({indices.reshape(joined(indices.shape(), Shape(after.size(), 1)))}, sources, to);
}

Expr Expr::take_along(int axis, const Expr& indices) const {
  check(indices.rank() == rank(), "indices {} must have the rank of the data {}", indices.shape(), shape());
  axis = resolve_axis(axis, rank());
  Expr data = *this;
  for (int d = 0; d < rank(); ++d) {
    if (d != axis) data = data.slice(d, 0, indices.dim(d));
  }
  Axes sources = axis_range(0, rank());
  sources[axis] = -1;
  return data.gather({indices}, sources, indices.shape());
}

Expr Expr::reduce(Reduction kind, Axes axes) const {
  if (axes.empty()) return *this;
  for (int& axis : axes) axis = resolve_axis(axis, rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return with(builder_->reduce(value_, kind, std::move(axes)));
}

Expr constant(ir::Builder& builder, Tensor value) { return {builder, builder.constant(std::move(value))}; }

Expr scalar(ir::Builder& builder, DataType type, const Term& number) {
  if (const auto* real = std::get_if<double>(&number.content)) return {builder, builder.scalar(type, *real)};
  const auto& extent = std::get<Extent>(number.content);
  if (const auto small = extent.constant(); small && *small == static_cast<int32_t>(*small)) {
    return {builder, builder.scalar(type, static_cast<double>(*small))};
  }
  return Expr(builder, builder.from_extents({extent}, {})).cast(type);
}

Expr iota(ir::Builder& builder, const Extent& length) { return {builder, builder.iota(length)}; }

Expr vector_of(ir::Builder& builder, const Extents& elements) {
  return {builder, builder.from_extents(elements, {std::ssize(elements)})};
}

ir::Values values_of(const Exprs& tensors) {
  ir::Values values;
  for (const Expr& tensor : tensors) values.push_back(tensor.value());
  return values;
}

Expr apply(ScalarOp op, const Expr& x) { return x.with(x.builder().apply(op, {x.value()})); }

Expr apply(ScalarOp op, const Term& a, const Term& b) {
  const Expr& x = tensor_among(a, b);
  return x.with(x.builder().apply(op, {x.like(a).value(), x.like(b).value()}));
}

Expr where(const Expr& condition, const Term& if_true, const Term& if_false) {
  const Expr& x = tensor_among(if_true, if_false);
  const ir::Values operands = values_of({condition, x.like(if_true), x.like(if_false)});
  return x.with(x.builder().apply(ScalarOp::select, operands)).standing_for(x.onnx_type());
}

Expr clamp(const Expr& x, const Term& low, const Term& high) { return minimum(maximum(x, low), high); }

Expr concat(const Exprs& parts, int axis) {
  check(!parts.empty(), "there is no tensor to join");
  const Expr& first = parts[0];
  axis = resolve_axis(axis, first.rank());
  if (parts.size() == 1) return first;
  return first.with(first.builder().concat(values_of(parts), axis)).standing_for(first.onnx_type());
}

Expr stack(Exprs parts, int axis) {
  for (Expr& part : parts) part = part.unsqueeze(axis);
  return concat(parts, axis);
}

Expr matmul(const Expr& a, const Expr& b) { return a.with(a.builder().matmul(a.value(), b.value())); }

Expr softmax(const Expr& x, int axis, bool logarithm) {
  return x.with(x.builder().softmax(x.value(), {resolve_axis(axis, x.rank()), logarithm}));
}

}  // namespace tenon::onnx
