#include <algorithm>

#include "base/format.h"
#include "ir/builder_state.h"
#include "ir/fold.h"
#include "ir/number.h"

namespace tenon::ir {
namespace {

void check_type(bool is_taken, std::string_view operation, const Value* x) {
  if (!is_taken) fail(Status::invalid_argument, "{} does not take {} elements", operation, x->type);
}

}  // namespace

Value* Builder::apply(ScalarOp op, Values operands) {
  if (std::ssize(operands) != arity(op) || op <= ScalarOp::cast) {
    fail(Status::invalid_argument, "{} takes {} operands, but got {}", op, arity(op), operands.size());
  }
  const Value* last = operands.back();
  check_type(accepts(op, last->type), to_string(op), last);
  Shape shape = operands[0]->shape;
  Program program;
  for (int i = 0; i < arity(op); ++i) {
    if (op == ScalarOp::select && i == 0) {
      check_type(operands[0]->type == DataType::boolean, "a condition", operands[0]);
    } else {
      check_same_type(to_string(op), operands[i], last);
    }
    if (operands[i]->shape != shape) shape = broadcast_shape(shape, operands[i]->shape);
    program.code.push_back({ScalarOp::operand, register_type(operands[i]->type), {i}});
  }
  const DataType type = result_type(op, last->type);
  program.code.push_back({op, register_type(type), {0, arity(op) > 1 ? 1 : 0, arity(op) > 2 ? 2 : 0}});
  program.results = {arity(op)};
  for (Value*& operand : operands) operand = broadcast(operand, shape);
  return emit(Pointwise{std::move(program)}, std::move(operands), type, std::move(shape));
}

Value* Builder::cast(Value* x, DataType type) {
  if (x->type == type) return x;
  if (x->producer->as<Broadcast>()) return broadcast(cast(x->producer->inputs[0], type), x->shape);
  Program program = copy_program(x->type);
  if (register_type(x->type) != type) program = {{program.code[0], {ScalarOp::cast, type}}, {1}};
  return emit(Pointwise{std::move(program)}, {x}, type, x->shape);
}

Values Builder::indexing(Value* data, Values indices, const Axes& sources, const Shape& shape) {
  if (std::ssize(sources) != data->rank() ||
      std::count(sources.begin(), sources.end(), -1) != std::ssize(indices)) {
    fail(Status::invalid_argument, "cannot index {} by {} tensors on {} axes", data->shape, indices.size(),
         sources.size());
  }
  for (int axis = 0; axis < data->rank(); ++axis) {
    if (sources[axis] < 0) continue;
    require(sources[axis] < std::ssize(shape) ? 1 - is_less(data->shape[axis], shape[sources[axis]]) : 0,
            "indices of shape {} reach outside data of shape {}", {shape, data->shape});
  }
  for (Value*& index : indices) {
    check_type(index->type == DataType::int32 || index->type == DataType::int64, "an index", index);
    index = broadcast(index, shape);
  }
  indices.insert(indices.begin(), data);
  return indices;
}

Value* Builder::gather(Value* data, Values indices, Axes sources, const Shape& shape) {
  Values inputs = indexing(data, std::move(indices), sources, shape);
  return emit(Gather{std::move(sources)}, std::move(inputs), data->type, shape);
}

Value* Builder::scatter(Value* data, Value* updates, Values indices, Scatter op) {
  check_same_type("a scatter", data, updates);
  Values inputs = indexing(data, std::move(indices), op.sources, updates->shape);
  inputs.insert(inputs.begin() + 1, updates);
  return emit(std::move(op), std::move(inputs), data->type, data->shape);
}

Value* Builder::reduce(Value* x, Reduction kind, Axes axes) {
  check_type(accepts(combining_op(kind), x->type), to_string(kind), x);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  Shape shape = x->shape;
  for (const int axis : axes) {
    check_axis(x, axis);
    shape[axis] = 1;
  }
  return shape == x->shape ? x : emit(Reduce{kind, std::move(axes)}, {x}, x->type, std::move(shape));
}

Value* Builder::arg_reduce(Value* x, ArgReduce op) {
  check_axis(x, op.axis);
  Shape shape = x->shape;
  shape[op.axis] = 1;
  return emit(op, {x}, DataType::int64, std::move(shape));
}

Value* Builder::scan(Value* x, Scan op) {
  check_axis(x, op.axis);
  check_type(accepts(combining_op(op.kind), x->type), "a running total", x);
  return x->shape[op.axis] == 1 ? x : emit(op, {x}, x->type, x->shape);
}

Value* Builder::softmax(Value* x, Softmax op) {
  check_axis(x, op.axis);
  check_type(is_floating(x->type), "softmax", x);
  return emit(op, {x}, x->type, x->shape);
}

Value* Builder::norm(Value* x, int axis_count, double epsilon, bool centered) {
  check_axis(x, x->rank() - axis_count);
  check_type(is_floating(x->type), "normalization", x);
  return emit(Norm{axis_count, epsilon, centered}, {x}, x->type, x->shape);
}

}  // namespace tenon::ir
