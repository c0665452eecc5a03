#include "onnx/packed_sequence.h"

#include "onnx/operators/indexing.h"

namespace tenon::onnx {
namespace {

void check_same_rank(int a, int b) {
  if (a != b)
    fail(Status::not_supported, "a sequence that changes at run time cannot mix ranks {} and {}", a, b);
}

/// Waits for the device, unless they follow from shapes.
Extents read_sizes(const Expr& numbers) {
  Extents sizes = numbers.builder().extents_of(numbers.value());
  for (Extent& size : sizes) size = ir::max(size, 0);
  return sizes;
}

/// Where in the values the tensor at a position starts.
Extent start_of(const PackedSequence& sequence, const Extent& position) {
  if (position == 0) return 0;
  if (position == sequence.length()) return sequence.values.size();
  return read_sizes(sequence.shapes.strided(0, 0, position, 1).reduce(Reduction::product, {1}).sum({0}))[0];
}

Expr replaced(const Expr& x, int axis, const Extent& first, const Extent& end, const Expr& middle) {
  return concat(
      {x.strided(axis, 0, first, 1), middle, x.strided(axis, end, ir::max(x.dim(axis) - end, 0), 1)}, axis);
}

/// A tensor [outer, total, inner] is cut along its middle axis, and the parts are laid end to end. This gives
/// the place of each of its rows there, as [outer * total].
Expr packed_rows(const Expr& lengths, const Extent& outer, const Extent& total) {
  ir::Builder& builder = lengths.builder();
  const Expr ends = lengths.with(builder.scan(lengths.value(), {Reduction::sum, 0}));
  const Expr places = iota(builder, total);
  const Expr parts = (ends <= places.unsqueeze(1)).cast(DataType::int64).sum({1}).flat();
  const Expr starts = (ends - lengths).take(0, parts);
  return (starts * (outer - 1) + iota(builder, outer).unsqueeze(1) * lengths.take(0, parts) + places).flat();
}

Expr as_rows(const Expr& x, const Shape& shape, int axis) {
  return x.reshape(
      {ir::product(part_of(shape, 0, axis + 1)), ir::product(std::span(shape).subspan(axis + 1))});
}

}  // namespace

PackedSequence PackedSequence::empty(ir::Builder& builder, DataType type, int rank) {
  return {constant(builder, Tensor(type, {0})), constant(builder, Tensor(DataType::int64, {0, rank}))};
}

PackedSequence PackedSequence::of(const Exprs& elements) {
  Exprs values;
  Exprs shapes;
  for (const Expr& element : elements) {
    values.push_back(element.flat());
    shapes.push_back(vector_of(element.builder(), element.shape()));
    check_same_rank(element.rank(), elements[0].rank());
  }
  return {concat(values, 0), stack(shapes, 0)};
}

PackedSequence PackedSequence::split(const Expr& x, int axis, const Expr& lengths) {
  const Expr shapes = where(equal(iota(x.builder(), x.rank()), axis), lengths.unsqueeze(1),
                            vector_of(x.builder(), x.shape()));
  const Extent outer = ir::product(part_of(x.shape(), 0, axis));
  if (outer == 1) return {x.flat(), shapes};
  const Expr rows = as_rows(x, x.shape(), axis);
  return {put_along(rows, 0, packed_rows(lengths, outer, x.dim(axis)).unsqueeze(1), rows).flat(), shapes};
}

Expr PackedSequence::at(const Extent& position) const {
  const Shape shape = read_sizes(shapes.strided(0, position, 1, 1));
  return values.strided(0, start_of(*this, position), ir::product(shape), 1).reshape(shape);
}

PackedSequence PackedSequence::spliced(const Extent& position, const Extent& count,
                                       const PackedSequence& others) const {
  check_same_rank(others.rank(), rank());
  const Extent first = start_of(*this, position);
  const Extent end = count == 0 ? first : start_of(*this, position + count);
  return {replaced(values, 0, first, end, others.values),
          replaced(shapes, 0, position, position + count, others.shapes)};
}

PackedSequence PackedSequence::unsqueezed(int axis) const {
  return {values, replaced(shapes, 1, axis, axis, shapes.like(1).broadcast({length(), 1}))};
}

PackedSequence PackedSequence::squeezed(int axis) const {
  return {values, replaced(shapes, 1, axis, axis + 1, shapes.strided(1, 0, 0, 1))};
}

Expr PackedSequence::concatenated(int axis) const {
  ir::Builder& builder = values.builder();
  builder.require(ir::is_less(0, length()), "the sequence is empty");
  const auto joined_shape = [&](Reduction others) {
    return where(equal(iota(builder, rank()), axis), shapes.sum({0}), shapes.reduce(others, {0}));
  };
  const Extents both = read_sizes(concat({joined_shape(Reduction::max), joined_shape(Reduction::min)}, 0));
  const Shape shape = part_of(both, 0, rank());
  const Shape least = part_of(both, rank(), 2 * rank());
  for (int other = 0; other < rank(); ++other) {
    builder.require(ir::is_equal(shape[other], least[other]),
                    "the tensors differ on other axes: they would make up from {} to {}", {least, shape});
  }
  if (axis == 0) return values.reshape(shape);
  const Expr places = packed_rows(shapes.at(1, axis), ir::product(part_of(shape, 0, axis)), shape[axis]);
  return as_rows(values, shape, axis).take(0, places).reshape(shape);
}

}  // namespace tenon::onnx
