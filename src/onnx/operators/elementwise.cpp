#include "onnx/narrow.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

template <ScalarOp op>
Results unary(Call& call) {
  return apply(op, call[0]);
}

/// Before opset 7, an attribute says which axes of the first operand the second one lines up with.
Expr second_operand(Call& call) {
  const Expr b = call[1];
  if (!call.flag("broadcast") || !call.has("axis")) return b;
  const int rank = call.peek(0).rank();
  return b.reshape(joined(b.shape(), Shape(std::max(rank - call.axis(rank) - b.rank(), 0), 1)));
}

template <ScalarOp op>
Results binary(Call& call) {
  return apply(op, call[0], second_operand(call));
}

template <ScalarOp op>
Results swapped(Call& call) {
  return apply(op, second_operand(call), call[0]);
}

Expr combine_all(Call& call, ScalarOp op) {
  Expr result = call[0];
  for (const Expr& operand : call.tensors(1)) result = apply(op, result, operand);
  return result;
}

template <ScalarOp op>
Results variadic(Call& call) {
  return combine_all(call, op);
}

Results power(Call& call) {
  const Expr base = call[0];
  const Expr exponent = second_operand(call);
  if (base.type() == exponent.type()) return apply(ScalarOp::pow, base, exponent);
  const Expr wide = is_floating(exponent.type()) ? base.floating() : base.widened();
  return apply(ScalarOp::pow, wide, exponent.cast(wide.type())).cast(base.type());
}

Results modulo(Call& call) {
  const Expr divisor = call[1];
  const Expr remainder = call[0] % divisor;
  if (call.flag("fmod") || !is_signed(divisor.type())) return remainder;
  const Expr signs_differ = ((remainder < 0) & (divisor > 0)) | ((remainder > 0) & (divisor < 0));
  return where(signs_differ, remainder + divisor, remainder);
}

Results bit_shift(Call& call) {
  const bool goes_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return apply(goes_left ? ScalarOp::shift_left : ScalarOp::shift_right, call[0], call[1]);
}

Results is_infinite(Call& call) {
  const Expr x = call[0];
  Expr found = apply(ScalarOp::is_inf, x);
  if (!call.flag("detect_negative", true)) found = found & (x > 0);
  if (!call.flag("detect_positive", true)) found = found & (x < 0);
  return found;
}

Results clip(Call& call) {
  Expr x = call[0];
  if (call.has("min")) x = maximum(x, call.real("min"));
  if (call.has("max")) x = minimum(x, call.real("max"));
  if (call.has(1)) x = maximum(x, call[1].reshape({}));
  if (call.has(2)) x = minimum(x, call[2].reshape({}));
  return x;
}

Expr cast_to(Call& call, DataType type) {
  using Direction = Rounding::Direction;
  const std::string_view mode = call.choice("round_mode", {"up", "down", "nearest"});
  const Direction direction = mode == "up"     ? Direction::up
                              : mode == "down" ? Direction::down
                                               : Direction::nearest;
  return convert(call[0], type, {call.flag("saturate", true), direction});
}

Results bit_cast(Call& call) {
  const Expr x = call[0];
  const DataType to = call.type("to");
  check(bit_width(to) == bit_width(x.onnx_type()), "{} and {} differ in width", x.onnx_type(), to);
  const Expr stored = encode(x);
  const DataType stored_as = is_narrow(to) ? DataType::uint8 : to;
  Expr bits;
  if (to == DataType::boolean || (!is_floating(stored.type()) && !is_floating(stored_as))) {
    bits = stored.cast(stored_as);
  } else {
    bits = call.on_host({stored}, {{stored_as, stored.shape()}}, [stored_as](std::span<const Tensor> inputs) {
      return std::vector{Tensor::copy_of(stored_as, inputs[0].shape(), inputs[0].bytes())};
    })[0];
  }
  return is_narrow(to) ? decode(bits, to, x.shape()) : bits;
}

constexpr Operator kOperators[] = {
    {"Abs", unary<ScalarOp::abs>},
    {"Acos", unary<ScalarOp::acos>},
    {"Acosh", unary<ScalarOp::acosh>},
    {"Add", binary<ScalarOp::add>},
    {"And", binary<ScalarOp::bit_and>},
    {"Asin", unary<ScalarOp::asin>},
    {"Asinh", unary<ScalarOp::asinh>},
    {"Atan", unary<ScalarOp::atan>},
    {"Atanh", unary<ScalarOp::atanh>},
    {"BitCast", bit_cast,
     "Runs on the host if either type is `float8_e4m3fn` or a float of 16 bits or more."},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<ScalarOp::bit_and>},
    {"BitwiseNot", unary<ScalarOp::bit_not>},
    {"BitwiseOr", binary<ScalarOp::bit_or>},
    {"BitwiseXor", binary<ScalarOp::bit_xor>},
    {"Cast", [](Call& call) -> Results { return cast_to(call, call.type("to")); }},
    {"CastLike", [](Call& call) -> Results { return cast_to(call, call.peek(1).onnx_type()); }},
    {"Ceil", unary<ScalarOp::ceil>},
    {"Clip", clip},
    {"Cos", unary<ScalarOp::cos>},
    {"Cosh", unary<ScalarOp::cosh>},
    {"Div", binary<ScalarOp::div>, "An integer divided by 0 gives 0."},
    {"Equal", binary<ScalarOp::equal>},
    {"Erf", unary<ScalarOp::erf>},
    {"Exp", unary<ScalarOp::exp>},
    {"Floor", unary<ScalarOp::floor>},
    {"Greater", swapped<ScalarOp::less>},
    {"GreaterOrEqual", swapped<ScalarOp::less_equal>},
    {"IsInf", is_infinite},
    {"IsNaN", unary<ScalarOp::is_nan>},
    {"Less", binary<ScalarOp::less>},
    {"LessOrEqual", binary<ScalarOp::less_equal>},
    {"Log", unary<ScalarOp::log>},
    {"Max", variadic<ScalarOp::max>},
    {"Mean", [](Call& call) -> Results { return combine_all(call, ScalarOp::add) / call.input_count(); }},
    {"Min", variadic<ScalarOp::min>},
    {"Mod", modulo},
    {"Mul", binary<ScalarOp::mul>},
    {"Neg", unary<ScalarOp::neg>},
    {"Not", unary<ScalarOp::bit_not>},
    {"Or", binary<ScalarOp::bit_or>},
    {"Pow", power},
    {"Reciprocal", [](Call& call) -> Results { return 1 / call[0]; }},
    {"Round", unary<ScalarOp::round>},
    {"Sign", unary<ScalarOp::sign>},
    {"Sin", unary<ScalarOp::sin>},
    {"Sinh", unary<ScalarOp::sinh>},
    {"Sqrt", unary<ScalarOp::sqrt>},
    {"Sub", binary<ScalarOp::sub>},
    {"Sum", variadic<ScalarOp::add>},
    {"Tan", unary<ScalarOp::tan>},
    {"Where", [](Call& call) -> Results { return where(call[0], call[1], call[2]); }},
    {"Xor", binary<ScalarOp::bit_xor>},
};

}  // namespace

OperatorFamily elementwise_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
