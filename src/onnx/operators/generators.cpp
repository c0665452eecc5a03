#include "onnx/narrow.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

Tensor constant_value(const Call& call) {
  if (call.has("value_float")) return Tensor::of<float>({}, {static_cast<float>(call.real("value_float"))});
  if (call.has("value_int")) return Tensor::of<int64_t>({}, {call.integer("value_int")});
  if (call.has("value_floats"))
    return Tensor::of({std::ssize(call.reals("value_floats"))}, call.reals("value_floats"));
  if (call.has("value_ints"))
    return Tensor::of({std::ssize(call.integers("value_ints"))}, call.integers("value_ints"));
  if (call.has("value_string") || call.has("value_strings"))
    fail(Status::not_supported, "strings are not supported");
  return call.tensor(call.has("sparse_value") ? "sparse_value" : "value");
}

Results constant_of_shape(Call& call) {
  const Tensor fill = call.has("value") ? call.tensor("value") : Tensor::of<float>({}, {0});
  return load_constant(call.builder(), fill.reshaped({})).broadcast(call.sizes(0));
}

Extent range_length(Call& call) {
  if (is_floating(call.peek(0).type())) {
    const auto wide = [&](int input) { return call.peek(input).reshape({}).cast(DataType::float64); };
    const Expr length = ceil((wide(1) - wide(0)) / wide(2)).cast(DataType::int64);
    return call.extents(length, {0, 1, 2})[0];
  }
  const Extent start = call.extent(0);
  const Extent distance = call.extent(1) - start;
  const Extent delta = call.extent(2);
  call.builder().require(1 - ir::is_equal(delta, 0), "delta must not be 0");
  return ir::select(ir::is_less(delta, 0), ir::ceil_div(-distance, ir::max(-delta, 1)),
                    ir::ceil_div(distance, ir::max(delta, 1)));
}

Results range(Call& call) {
  const Expr start = call[0].reshape({}).widened();
  const Expr steps = iota(call.builder(), ir::max(range_length(call), 0)).cast(start.type());
  return (steps * call[2].reshape({}).widened() + start).cast(call.peek(0).type());
}

Results eye_like(Call& call) {
  const Expr x = call.peek(0);
  check(x.rank() == 2, "the input must be a matrix, but its shape is {}", x.shape());
  return convert(equal(x.positions(0) + call.integer("k", 0), x.positions(1)), call.type("dtype", x.type()));
}

Results one_hot(Call& call) {
  const int rank = call.peek(0).rank() + 1;
  const int axis = call.axis(rank, -1);
  const Extent depth = ir::max(call.extents(call.peek(1).reshape({}).cast(DataType::int64), {1})[0], 0);
  Expr indices = call[0].cast(DataType::int64).unsqueeze(axis);
  indices = where(indices < 0, indices + depth, indices);
  const Expr values = call[2];
  return where(equal(indices, iota(call.builder(), depth).along(axis, rank)), values.at(0, 1),
               values.at(0, 0));
}

constexpr Operator kOperators[] = {
    {"Constant", [](Call& call) -> Results { return load_constant(call.builder(), constant_value(call)); }},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like},
    {"OneHot", one_hot},
    {"Range", range},
};

}  // namespace

OperatorFamily generators_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
