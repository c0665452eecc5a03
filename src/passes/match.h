#pragma once

#include <optional>

#include "ir/number.h"
#include "passes/views.h"

/// Questions that rules ask about values.
namespace tenon::passes {

/// The operation, if the node only applies one to its inputs in order, as Builder::apply makes it.
std::optional<ScalarOp> operation_of(const Node& node);
/// The producer of `value`, if it is that operation.
const Node* made_by(const Value* value, ScalarOp op);
/// Whether the node only changes a floating type to another.
bool is_floating_cast(const Node& node);

enum class Search : uint8_t {
  scalars,  ///< Floating arrays are passed over: a trained weight is not uniform by design.
  arrays,
};

/// The one number that all elements are, if they come from a constant that cannot be refitted.
std::optional<Number> uniform_number(Value* value, Search search = Search::scalars);
/// The same as a double. Integers beyond 2^53 are rounded.
std::optional<double> uniform(Value* value, Search search = Search::scalars);

/// A value as `factor` times another.
struct Scaled {
  Value* value = nullptr;
  double factor = 1;
};

/// One multiplication or division by a uniform floating constant.
std::optional<Scaled> as_scaled(const Node& node);
/// The other operand and the constant, if `value` is `op` of something and a uniform constant in any order.
std::optional<std::pair<Value*, double>> with_constant(const Value* value, ScalarOp op);

/// The elements of an integer tensor, if they rise evenly along each axis.
std::optional<Affine> affine_of(Value* value);
/// The least and the greatest element over a shape that is not empty.
std::pair<Extent, Extent> extremes(const Affine& affine, const Shape& shape);
Affine operator-(const Affine& a, const Affine& b);

}  // namespace tenon::passes
