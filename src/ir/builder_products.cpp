#include <algorithm>

#include "base/format.h"
#include "ir/builder_state.h"

namespace tenon::ir {
namespace {

DataType product_type(std::string_view operation, const Value* a, const Value* b) {
  const auto is_byte = [](const Value* x) { return x->type == DataType::int8 || x->type == DataType::uint8; };
  if (is_byte(a) && is_byte(b)) return DataType::int32;
  check_same_type(operation, a, b);
  if (a->type == DataType::boolean) fail(Status::invalid_argument, "{} does not take booleans", operation);
  return a->type == DataType::float8_e4m3fn ? DataType::float32 : a->type;
}

Shape joined(Shape first, std::span<const Extent> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape with_extent(Shape shape, size_t axis, const Extent& extent) {
  shape[axis] = extent;
  return shape;
}

void check_window(const Value* x, const Window& window) {
  const size_t count = window.size.size();
  for (const size_t size : {x->shape.size() - 2, window.strides.size(), window.dilations.size(),
                            window.pads_before.size(), window.pads_after.size()}) {
    if (size != count || count == 0) {
      fail(Status::invalid_argument,
           "a window over {} axes, its strides, dilations and pads do not suit the input {}", count,
           x->shape);
    }
  }
  for (const Dims* dims : {&window.size, &window.strides, &window.dilations}) {
    if (*std::min_element(dims->begin(), dims->end()) < 1) {
      fail(Status::invalid_argument, "window sizes, strides and dilations must be positive, but got {}",
           *dims);
    }
  }
}

/// The filter's shape, with the window's sizes as its spatial extents.
Shape filter_shape(Builder& builder, const Value* x, const Value* filter, const Window& window,
                   int64_t groups) {
  check_window(x, window);
  if (filter->rank() != x->rank() || groups < 1) {
    fail(Status::invalid_argument, "a filter {} in {} groups does not suit the input {}", filter->shape,
         groups, x->shape);
  }
  Shape shape = joined({filter->shape[0], filter->shape[1]}, shape_of(window.size));
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    builder.require(is_equal(shape[axis], filter->shape[axis]), "the filter {} differs from the window {}",
                    {filter->shape, shape_of(window.size)});
  }
  builder.require(is_equal(floor_mod(shape[0], groups), 0), "the filter {} cannot be split into {} groups",
                  {filter->shape, {groups}});
  return shape;
}

Shape windowed_shape(Builder& builder, const Value* x, const Extent& channels, const Shape& spatial_extents) {
  Shape shape = joined({x->shape[0], channels}, spatial_extents);
  Extent is_valid = is_equal(std::ssize(shape), x->rank());
  for (const Extent& extent : spatial_extents) is_valid = min(is_valid, is_less(-1, extent));
  builder.require(is_valid, "the input {} is too small for the window: the output would be {}",
                  {x->shape, shape});
  // Or a later Reshape to such an extent would have to allow for its being -1.
  for (Extent& extent : shape) extent = max(extent, 0);
  return shape;
}

constexpr const char* kWrongChannels = "the input {} has the wrong number of channels for the filter {}";

}  // namespace

Value* Builder::matmul(Value* a, Value* b) {
  const DataType type = product_type("a matrix product", a, b);
  const bool has_vectors = a->rank() > 0 && b->rank() > 0;
  const int depth_axis = std::max(b->rank() - 2, 0);
  require(has_vectors ? is_equal(a->shape.back(), b->shape[depth_axis]) : 0,
          "cannot multiply matrices of shapes {} and {}", {a->shape, b->shape});
  const Extent depth = b->shape[depth_axis];
  a = relabel(a, with_extent(a->shape, a->rank() - 1, depth));

  const auto leading = [](const Value* x) {
    return Shape(x->shape.begin(), x->shape.end() - std::min(x->rank(), 2));
  };
  const Shape batch = broadcast_shape(leading(a), leading(b));
  const Extent rows = a->rank() > 1 ? a->shape[a->rank() - 2] : 1;
  const Extent columns = b->rank() > 1 ? b->shape.back() : 1;
  Shape shape = batch;
  if (a->rank() > 1) shape.push_back(rows);
  if (b->rank() > 1) shape.push_back(columns);

  a = broadcast(a, joined(batch, Shape{rows, depth}));
  const bool is_shared = product(leading(b)) == 1 && (b->rank() == 2 || product(batch) != 1 || batch.empty());
  b = is_shared || b->rank() == 1 ? reshape(b, {depth, columns})
                                  : broadcast(b, joined(batch, Shape{depth, columns}));
  return reshape(emit(MatMul{}, {a, b}, type, joined(batch, Shape{rows, columns})), std::move(shape));
}

Value* Builder::conv(Value* x, Value* filter, Window window, int64_t groups) {
  const DataType type = product_type("a convolution", x, filter);
  filter = relabel(filter, filter_shape(*this, x, filter, window, groups));
  const Extent channels = filter->shape[1] * groups;
  require(is_equal(x->shape[1], channels), kWrongChannels, {x->shape, filter->shape});
  Shape spatial_extents;
  for (size_t i = 0; i < window.size.size(); ++i) {
    const Extent span = Extent(window.size[i] - 1) * window.dilations[i] + 1;
    const Extent padded = x->shape[i + 2] + window.pads_before[i] + window.pads_after[i];
    spatial_extents.push_back(floor_div(padded - span, window.strides[i]) + 1);
  }
  Shape shape = windowed_shape(*this, x, filter->shape[0], spatial_extents);
  return emit(Conv{std::move(window), groups}, {relabel(x, with_extent(x->shape, 1, channels)), filter}, type,
              std::move(shape));
}

Value* Builder::conv_transpose(Value* x, Value* filter, Window window, int64_t groups,
                               const Shape& spatial_extents) {
  const DataType type = product_type("a transposed convolution", x, filter);
  filter = relabel(filter, filter_shape(*this, x, filter, window, groups));
  require(is_equal(x->shape[1], filter->shape[0]), kWrongChannels, {x->shape, filter->shape});
  x = relabel(x, with_extent(x->shape, 1, filter->shape[0]));
  return emit(ConvTranspose{std::move(window), groups}, {x, filter}, type,
              windowed_shape(*this, x, filter->shape[1] * groups, spatial_extents));
}

Value* Builder::pool(Value* x, Pool op, const Shape& spatial_extents) {
  check_window(x, op.window);
  return emit(std::move(op), {x}, x->type, windowed_shape(*this, x, x->shape[1], spatial_extents));
}

Value* Builder::attention(Value* query, Value* key, Value* value, Value* mask, Attention op) {
  check_same_type("attention", query, key);
  check_same_type("attention", query, value);
  if (!is_floating(query->type))
    fail(Status::invalid_argument, "attention does not take {} elements", query->type);
  const Shape q = query->shape;
  const Shape k = key->shape;
  const Shape v = value->shape;
  const auto require_fit = [&](const Extent& condition) {
    require(condition, "the query {}, key {} and value {} do not fit together", {q, k, v});
  };
  require_fit(q.size() == 4 && k.size() == 4 && v.size() == 4 ? 1 : 0);
  for (const Extent& condition :
       {is_equal(q[0], k[0]), is_equal(q[0], v[0]), is_equal(k[1], v[1]), is_equal(k[2], v[2]),
        is_equal(q[3], k[3]), is_equal(floor_mod(q[1], k[1]), 0)}) {
    require_fit(condition);
  }
  Values inputs{query, relabel(key, {q[0], k[1], k[2], q[3]}), relabel(value, {q[0], k[1], k[2], v[3]})};
  if (mask) {
    // Only float64 attention, which is always decomposed, keeps a wider mask.
    const DataType mask_type = query->type == DataType::float64 ? query->type : DataType::float32;
    inputs.push_back(broadcast(cast(mask, mask_type), {q[0], q[1], q[2], k[2]}));
  }
  return emit(std::move(op), std::move(inputs), query->type, {q[0], q[1], q[2], v[3]});
}

}  // namespace tenon::ir
