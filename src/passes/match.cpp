#include "passes/match.h"

#include <cstring>

namespace tenon::passes {
namespace {

Affine scaled(Affine affine, const Extent& factor) {
  affine.offset = affine.offset * factor;
  for (Extent& stride : affine.strides) stride = stride * factor;
  return affine;
}

bool is_flat(const Affine& affine) { return affine.strides == Shape(affine.strides.size(), 0); }

/// Takes the strides from the first elements, and checks all the others against them.
template <class ElementAt>
std::optional<Affine> fit_affine(const Dims& dims, ElementAt element_at) {
  const int64_t count = element_count(dims);
  if (count == 0) return std::nullopt;
  const Dims dense = evaluate(dense_strides(shape_of(dims)), {});
  Affine affine{element_at(0), Shape(dims.size(), 0)};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] > 1) affine.strides[axis] = element_at(dense[axis]) - affine.offset;
  }
  for (int64_t index = 0; index < count; ++index) {
    Extent expected = affine.offset;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      expected = expected + affine.strides[axis] * (index / dense[axis] % dims[axis]);
    }
    // Extents saturate where integers wrap.
    constexpr int64_t kLimit = int64_t{1} << 48;
    const int64_t constant = expected.constant().value_or(0);
    if (expected != element_at(index) || constant > kLimit || constant < -kLimit) return std::nullopt;
  }
  return affine;
}

std::optional<Affine> affine_within(Value* value, int& budget) {
  if (--budget < 0 || (value->type != DataType::int64 && value->type != DataType::int32)) return std::nullopt;
  const Node& node = *value->producer;
  if (node.as<Iota>()) return Affine{0, {1}};
  if (const auto* source = node.as<FromExtents>()) {
    return fit_affine(evaluate(value->shape, {}), [&](int64_t i) { return source->elements[i]; });
  }
  if (const auto* constant = node.as<Constant>(); constant && !constant->is_refittable) {
    return fit_affine(constant->value.shape(),
                      [&](int64_t i) { return Extent(load(constant->value, i).integer); });
  }
  const std::optional<ScalarOp> op = operation_of(node);
  const bool is_binary = op == ScalarOp::add || op == ScalarOp::sub || op == ScalarOp::mul;
  // Arithmetic in int32 could wrap.
  const bool is_arithmetic =
      value->type == DataType::int64 && (is_binary || op == ScalarOp::cast || op == ScalarOp::neg);
  std::optional<Affine> first =
      is_view(node.op) || is_arithmetic ? affine_within(node.inputs[0], budget) : std::nullopt;
  if (!first || op == ScalarOp::cast) return first;
  if (is_view(node.op)) return through_view(*first, node);
  if (op == ScalarOp::neg) return scaled(*first, -1);
  const std::optional<Affine> second = affine_within(node.inputs[1], budget);
  if (!second) return std::nullopt;
  if (op != ScalarOp::mul) return *first - scaled(*second, op == ScalarOp::add ? -1 : 1);
  if (is_flat(*first)) return scaled(*second, first->offset);
  return is_flat(*second) ? std::optional(scaled(*first, second->offset)) : std::nullopt;
}

}  // namespace

std::optional<ScalarOp> operation_of(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  if (!pointwise || node.outputs.size() != 1) return std::nullopt;
  const std::vector<Instruction>& code = pointwise->program.code;
  const int count = static_cast<int>(node.inputs.size());
  if (count == 0 || std::ssize(code) != count + 1 || arity(code.back().op) != count ||
      pointwise->program.results[0] != count) {
    return std::nullopt;
  }
  for (int i = 0; i < count; ++i) {
    if (code[i].op != ScalarOp::operand || code[i].arguments[0] != i || code.back().arguments.at(i) != i) {
      return std::nullopt;
    }
  }
  return code.back().op;
}

const Node* made_by(const Value* value, ScalarOp op) {
  return operation_of(*value->producer) == op ? value->producer : nullptr;
}

bool is_floating_cast(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise && node.inputs.size() == 1 && is_unquantized(node.inputs[0]->type) &&
         is_unquantized(node.output()->type) &&
         (operation_of(node) == ScalarOp::cast || pointwise->program == copy_program(node.inputs[0]->type));
}

std::optional<Number> uniform_number(Value* value, Search search) {
  for (int depth = 0; depth < 8 && is_view(value->producer->op); ++depth) value = value->producer->inputs[0];
  const auto* constant = value->producer->as<Constant>();
  if (!constant || constant->is_refittable) return std::nullopt;
  const Tensor& tensor = constant->value;
  if (tensor.size() == 0 || (tensor.size() > 1 && search == Search::scalars && is_floating(tensor.type()))) {
    return std::nullopt;
  }
  const auto rest = tensor.bytes().subspan(byte_size(tensor.type()));
  if (std::memcmp(tensor.data(), rest.data(), rest.size()) != 0) return std::nullopt;
  return load(tensor, 0);
}

std::optional<double> uniform(Value* value, Search search) {
  const std::optional<Number> number = uniform_number(value, search);
  return number ? std::optional(convert(*number, value->type, DataType::float64).real) : std::nullopt;
}

std::optional<Scaled> as_scaled(const Node& node) {
  if (!node.as<Pointwise>() || !is_floating(node.output()->type)) return std::nullopt;
  if (const auto product = with_constant(node.output(), ScalarOp::mul))
    return Scaled{product->first, product->second};
  const auto divisor = operation_of(node) == ScalarOp::div ? uniform(node.inputs[1]) : std::nullopt;
  return divisor && *divisor != 0 ? std::optional(Scaled{node.inputs[0], 1 / *divisor}) : std::nullopt;
}

std::optional<std::pair<Value*, double>> with_constant(const Value* value, ScalarOp op) {
  const Node* node = made_by(value, op);
  for (size_t side = 0; node && side < 2; ++side) {
    if (const auto constant = uniform(node->inputs[1 - side]))
      return std::pair(node->inputs[side], *constant);
  }
  return std::nullopt;
}

std::optional<Affine> affine_of(Value* value) {
  int budget = 48;
  std::optional<Affine> affine = affine_within(value, budget);
  for (int axis = 0; affine && axis < value->rank(); ++axis) {
    if (value->shape[axis] == 1) affine->strides[axis] = 0;
  }
  return affine;
}

std::pair<Extent, Extent> extremes(const Affine& affine, const Shape& shape) {
  std::pair result{affine.offset, affine.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.first = result.first + min(affine.strides[axis], 0) * (shape[axis] - 1);
    result.second = result.second + max(affine.strides[axis], 0) * (shape[axis] - 1);
  }
  return result;
}

Affine operator-(const Affine& a, const Affine& b) {
  Affine result{a.offset - b.offset, a.strides};
  for (size_t axis = 0; axis < a.strides.size(); ++axis)
    result.strides[axis] = a.strides[axis] - b.strides[axis];
  return result;
}

}  // namespace tenon::passes
