#include "onnx/operators/indexing.h"

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

Results gather(Call& call) {
  const Expr data = call[0];
  const Expr indices = call[1];
  const int axis = call.axis(data.rank(), 0);
  // One known position is a view.
  if (indices.size() == 1 && !is_floating(indices.type())) {
    if (const auto known = call.builder().known_extents(indices.value())) {
      return data.slice(axis, from_end_if_negative(known->front(), data.dim(axis)), 1)
          .split_axis(axis, indices.shape());
    }
  }
  return data.take(axis, indices);
}

/// How GatherND and ScatterND address their data.
struct Addressing {
  Exprs indices;
  Axes sources;
  Shape shape;  ///< Of what is read or written.
};

Addressing address_by_tuples(const Expr& data, const Expr& tuples, int64_t batch_rank) {
  const int list_rank = tuples.rank() - 1;
  const int64_t depth = tuples.fixed_dim(-1);
  check(batch_rank >= 0 && batch_rank <= list_rank && depth <= data.rank() - batch_rank,
        "indices {} with {} batch axes do not fit the data {}", tuples.shape(), batch_rank, data.shape());
  const Shape list = part_of(tuples.shape(), 0, list_rank);
  const Shape rest = part_of(data.shape(), static_cast<int>(batch_rank + depth), data.rank());
  Addressing addressing{{}, axis_range(0, static_cast<int>(batch_rank)), joined(list, rest)};
  for (int i = 0; i < depth; ++i) {
    addressing.indices.push_back(tuples.at(-1, i).reshape(joined(list, Shape(rest.size(), 1))));
    addressing.sources.push_back(-1);
  }
  for (int i = 0; i < std::ssize(rest); ++i) addressing.sources.push_back(list_rank + i);
  return addressing;
}

Results gather_nd(Call& call) {
  const Expr data = call[0];
  const int64_t batch_rank = call.integer("batch_dims", 0);
  const Addressing addressing = address_by_tuples(data, call[1], batch_rank);
  Shape batched = data.shape();
  std::copy_n(addressing.shape.begin(), batch_rank, batched.begin());
  return data.broadcast(batched).gather(addressing.indices, addressing.sources, addressing.shape);
}

std::optional<Reduction> scatter_reduction(const Call& call) {
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none") return std::nullopt;
  if (name == "add") return Reduction::sum;
  if (name == "mul") return Reduction::product;
  return name == "max" ? Reduction::max : Reduction::min;
}

Results scatter_nd(Call& call) {
  const Expr data = call[0];
  const Addressing addressing = address_by_tuples(data, call[1], 0);
  call.require_shape(call[2], addressing.shape, "the updates");
  return data.with(call.builder().scatter(data.value(), call[2].reshape(addressing.shape).value(),
                                          values_of(addressing.indices),
                                          {addressing.sources, scatter_reduction(call)}));
}

Results scatter_elements(Call& call) {
  const Expr data = call[0];
  call.require_shape(call[2], call[1].shape(), "the updates");
  return put_along(data, call.axis(data.rank(), 0), call[1], call[2], scatter_reduction(call));
}

Results tensor_scatter(Call& call) {
  const Expr cache = call[0];
  const Expr update = call[1];
  const int axis = call.axis(cache.rank(), -2);
  Expr positions = update.positions(axis);
  if (call.has(2)) positions = positions + call[2].along(0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular") positions = positions % cache.dim(axis);
  return put_along(cache, axis, positions, update);
}

/// The positions of the true elements of a vector, which follows from the given input.
Expr true_positions(Call& call, const Expr& is_true, int input) {
  const Expr ones = is_true.cast(DataType::int64);
  const Extent count = call.count(ones.sum({0}), input, is_true.dim(0).bounds().max);
  const Expr rank_among_true = ones.with(call.builder().scan(ones.value(), {Reduction::sum, 0})) - 1;
  // False elements fill the slots after the true ones, so that no two share one.
  const Expr position = ones.positions(0);
  const Expr slots = where(is_true, rank_among_true, position - rank_among_true - 1 + count);
  return put_along(ones, 0, slots, position).strided(0, 0, count, 1);
}

Results non_zero(Call& call) {
  const Expr x = call[0].rank() == 0 ? call[0].flat() : call[0];
  const Expr positions = true_positions(call, x.flat().cast(DataType::boolean), 0);
  const Shape strides = ir::dense_strides(x.shape());
  Exprs coordinates;
  for (int axis = 0; axis < x.rank(); ++axis) coordinates.push_back(positions / strides[axis] % x.dim(axis));
  return stack(coordinates, 0);
}

Results compress(Call& call) {
  const Expr x = call.has("axis") ? call[0] : call[0].flat();
  const int axis = call.axis(x.rank(), 0);
  const Expr condition = call[1].flat();
  return x.take(axis, true_positions(call, condition.slice(0, 0, ir::min(condition.dim(0), x.dim(axis))), 1));
}

constexpr Operator kOperators[] = {
    {"Compress", compress},
    {"Gather", gather},
    {"GatherElements",
     [](Call& call) -> Results { return call[0].take_along(call.axis(call.peek(0).rank(), 0), call[1]); }},
    {"GatherND", gather_nd},
    {"NonZero", non_zero},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
};

}  // namespace

Expr put_along(const Expr& data, int axis, const Expr& indices, const Expr& updates,
               std::optional<Reduction> combine) {
  check(updates.rank() == data.rank(), "updates {} must have the rank of the data {}", updates.shape(),
        data.shape());
  Axes sources = axis_range(0, data.rank());
  sources[resolve_axis(axis, data.rank())] = -1;
  for (const int other : sources) {
    if (other < 0) continue;
    data.builder().require(ir::is_less(updates.dim(other), data.dim(other) + 1),
                           "updates {} do not fit the data {}", {updates.shape(), data.shape()});
  }
  return data
      .with(data.builder().scatter(data.value(), updates.value(), {indices.value()}, {sources, combine}))
      .standing_for(data.onnx_type());
}

OperatorFamily indexing_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
