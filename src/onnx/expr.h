#pragma once

#include <concepts>
#include <variant>
#include <vector>

#include "base/format.h"
#include "ir/builder.h"

namespace tenon::onnx {

using ir::Axes;
using ir::Extent;
using ir::Reduction;
using ir::ScalarOp;
using ir::Shape;
using Extents = std::vector<Extent>;

/// Rejects a model that breaks ONNX's rules.
template <class... Args>
void check(bool holds, detail::Pattern<Args...> pattern, const Args&... args) {
  if (!holds) fail(Status::invalid_argument, pattern, args...);
}

/// Checks an axis that may count from the end, and gives it counted from the start.
int resolve_axis(int64_t axis, int rank);
/// The axes from `first` up to, but not including, `end`.
Axes axis_range(int first, int end);
/// The extents from `first` up to, but not including, `end`.
Shape part_of(const Shape& shape, int first, int end);
Shape joined(Shape front, const Shape& back);
Extent clamp(const Extent& x, const Extent& low, const Extent& high);
/// `position`, counted from the end if it is negative.
Extent from_end_if_negative(const Extent& position, const Extent& length);

class Term;

/// A value together with its builder, so that operators can be written as formulas. Axes may be negative.
class Expr {
 public:
  Expr() = default;
  Expr(ir::Builder& builder, ir::Value* value) : builder_(&builder), value_(value) {}

  /// False for an optional input that is absent.
  explicit operator bool() const { return value_ != nullptr; }
  ir::Builder& builder() const { return *builder_; }
  ir::Value* value() const { return value_; }
  Expr with(ir::Value* value) const { return {*builder_, value}; }

  DataType type() const { return value_->type; }
  /// The model's type. It is narrower than type() where the IR lacks it; moving elements keeps it.
  DataType onnx_type() const { return narrow_type_.value_or(type()); }
  Expr standing_for(DataType onnx_type) const;
  const Shape& shape() const { return value_->shape; }
  int rank() const { return value_->rank(); }
  const Extent& dim(int axis) const { return shape()[resolve_axis(axis, rank())]; }
  /// An extent that must not be dynamic.
  int64_t fixed_dim(int axis) const;
  Extent size() const { return ir::product(shape()); }

  /// A number as a scalar of this type; a tensor as it is.
  Expr like(const Term& term) const;
  /// The int64 positions along an axis, shaped to broadcast against this.
  Expr positions(int axis) const;
  Expr cast(DataType to) const;
  /// In float32 if it is a 16-bit float.
  Expr widened() const { return cast(ir::register_type(type())); }
  /// In float32 or float64, even if it is an integer.
  Expr floating() const;

  Expr reshape(Shape to) const;
  Expr flat() const { return reshape({size()}); }
  Expr unsqueeze(int axis) const;
  Expr squeeze(int axis) const { return split_axis(axis, {}); }
  Expr split_axis(int axis, const Shape& parts) const;
  Expr merge_axes(int first, int count) const;
  /// Its elements as a vector on one axis of a tensor of `rank`.
  Expr along(int axis, int rank) const;
  Expr permute(Axes order) const;
  Expr move_axis(int from, int to) const;
  Expr transposed() const { return move_axis(-1, -2); }
  Expr broadcast(const Shape& to) const;
  /// Each element `count` times in a row.
  Expr repeat(int axis, const Extent& count) const;
  /// Requires the elements to lie inside the axis.
  Expr slice(int axis, const Extent& start, const Extent& count) const;
  /// The caller keeps the elements inside the axis.
  Expr strided(int axis, const Extent& start, const Extent& count, const Extent& step) const;
  Expr reversed(int axis) const { return strided(axis, dim(axis) - 1, dim(axis), -1); }
  /// One position of an axis, which is dropped.
  Expr at(int axis, const Extent& index) const { return slice(axis, index, 1).squeeze(axis); }
  Expr pad(int axis, const Extent& before, const Extent& after, const Term& fill) const;

  /// As ir::Builder::gather.
  Expr gather(const std::vector<Expr>& indices, Axes sources, const Shape& shape) const;
  /// NumPy's take: the indices' axes replace `axis`.
  Expr take(int axis, const Expr& indices) const;
  /// NumPy's take_along_axis, with the shape of the indices.
  Expr take_along(int axis, const Expr& indices) const;
  /// The reduced axes stay, with extent 1.
  Expr reduce(Reduction kind, Axes axes) const;
  Expr sum(Axes axes) const { return reduce(Reduction::sum, std::move(axes)); }

 private:
  Expr moved(ir::Value* value) const;

  ir::Builder* builder_ = nullptr;
  ir::Value* value_ = nullptr;
  std::optional<DataType> narrow_type_;
};

using Exprs = std::vector<Expr>;

/// An operand of a formula: a tensor, or a number that takes the type of the tensor beside it.
class Term {
 public:
  Term(const Expr& tensor) : content(tensor) {}
  Term(const Extent& extent) : content(extent) {}
  Term(std::integral auto number) : content(Extent(number)) {}
  Term(std::floating_point auto number) : content(static_cast<double>(number)) {}

  std::variant<Expr, Extent, double> content;
};

Expr constant(ir::Builder& builder, Tensor value);
Expr scalar(ir::Builder& builder, DataType type, const Term& number);
Expr iota(ir::Builder& builder, const Extent& length);
Expr vector_of(ir::Builder& builder, const Extents& elements);
ir::Values values_of(const Exprs& tensors);

Expr apply(ScalarOp op, const Expr& x);
/// At least one operand is a tensor.
Expr apply(ScalarOp op, const Term& a, const Term& b);
/// At least one choice is a tensor.
Expr where(const Expr& condition, const Term& if_true, const Term& if_false);
Expr clamp(const Expr& x, const Term& low, const Term& high);
Expr concat(const Exprs& parts, int axis);
/// Joins the parts along a new axis.
Expr stack(Exprs parts, int axis);
Expr matmul(const Expr& a, const Expr& b);
Expr softmax(const Expr& x, int axis, bool logarithm = false);

template <class T>
concept Number = std::is_arithmetic_v<T> || std::same_as<T, Extent>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENON_BINARY(name, result)                                  \
  inline Expr name(const Expr& a, const Term& b) { return result; } \
  Expr name(const Number auto& a, const Expr& b) { return result; }
#define TENON_UNARY(name, op) \
  inline Expr name(const Expr& x) { return apply(ScalarOp::op, x); }
// NOLINTEND(bugprone-macro-parentheses)

TENON_UNARY(operator-, neg)
TENON_UNARY(operator~, bit_not)
TENON_UNARY(abs, abs)
TENON_UNARY(floor, floor)
TENON_UNARY(ceil, ceil)
TENON_UNARY(round, round)
TENON_UNARY(sqrt, sqrt)
TENON_UNARY(exp, exp)
TENON_UNARY(log, log)
TENON_UNARY(sin, sin)
TENON_UNARY(cos, cos)
TENON_UNARY(tanh, tanh)
TENON_UNARY(sigmoid, sigmoid)
TENON_UNARY(is_nan, is_nan)
TENON_BINARY(operator+, apply(ScalarOp::add, a, b))
TENON_BINARY(operator-, apply(ScalarOp::sub, a, b))
TENON_BINARY(operator*, apply(ScalarOp::mul, a, b))
TENON_BINARY(operator/, apply(ScalarOp::div, a, b))
TENON_BINARY(operator%, apply(ScalarOp::rem, a, b))
TENON_BINARY(operator&, apply(ScalarOp::bit_and, a, b))
TENON_BINARY(operator|, apply(ScalarOp::bit_or, a, b))
TENON_BINARY(operator<, apply(ScalarOp::less, a, b))
TENON_BINARY(operator<=, apply(ScalarOp::less_equal, a, b))
TENON_BINARY(operator>, apply(ScalarOp::less, b, a))
TENON_BINARY(operator>=, apply(ScalarOp::less_equal, b, a))
TENON_BINARY(equal, apply(ScalarOp::equal, a, b))
TENON_BINARY(minimum, apply(ScalarOp::min, a, b))
TENON_BINARY(maximum, apply(ScalarOp::max, a, b))

#undef TENON_BINARY
#undef TENON_UNARY

}  // namespace tenon::onnx
