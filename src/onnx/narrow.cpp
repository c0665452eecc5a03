#include "onnx/narrow.h"

#include <cmath>
#include <limits>

namespace tenon::onnx {
namespace {

struct FloatFormat {
  DataType type;
  int mantissa_bits;
  int bias;
  int largest;   ///< The code of the largest finite value.
  int overflow;  ///< The code of what lies beyond it.
  int nan;       ///< The sign bit alone in a format with no negative zero.

  int sign_bit() const { return 1 << (bit_width(type) - 1); }
};

constexpr FloatFormat kFloatFormats[] = {
    {DataType::float8_e4m3fnuz, 3, 8, 0x7F, 0x80, 0x80},  {DataType::float8_e5m2, 2, 15, 0x7B, 0x7C, 0x7E},
    {DataType::float8_e5m2fnuz, 2, 16, 0x7F, 0x80, 0x80}, {DataType::float4_e2m1fn, 1, 1, 0x7, 0x7, 0x8},
    {DataType::float8_e8m0fnu, 0, 127, 0xFE, 0xFF, 0xFF},
};

const FloatFormat& format_of(DataType type) {
  for (const FloatFormat& format : kFloatFormats) {
    if (format.type == type) return format;
  }
  fail(Status::invalid_argument, "{} is not a narrow floating type", type);
}

float value_of(int code, const FloatFormat& format) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  if (code == format.nan && bit_width(format.type) == 8) return kNan;
  if (!is_signed(format.type)) return std::ldexp(1.0F, code - format.bias);
  const float sign = (code & format.sign_bit()) != 0 ? -1 : 1;
  code &= format.sign_bit() - 1;
  if (code > format.largest) return code == format.overflow && code != format.nan ? sign * INFINITY : kNan;
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int steps = code - ((exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(static_cast<float>(steps), exponent - format.bias - format.mantissa_bits);
}

Expr values_of_codes(const Expr& codes, DataType type) {
  const int bits = bit_width(type);
  if (!is_floating(type)) {
    const Expr field = codes.cast(DataType::uint8) & ((1 << bits) - 1);
    if (!is_signed(type)) return field.standing_for(type);
    const int half = 1 << (bits - 1);
    return (apply(ScalarOp::bit_xor, field, half).cast(DataType::int8) - half).standing_for(type);
  }
  std::vector<float> table(size_t{1} << bits);
  for (int code = 0; code < std::ssize(table); ++code) table[code] = value_of(code, format_of(type));
  const Expr values = constant(codes.builder(), Tensor::of({std::ssize(table)}, table));
  return values.take(0, codes.cast(DataType::int32)).standing_for(type);
}

/// How many times `smallest` doubles without passing `magnitude`, and the power that it reaches. A binary
/// search is exact where a logarithm would not be.
std::pair<Expr, Expr> exponent_above(const Expr& magnitude, double smallest, int first_step) {
  Expr exponent = magnitude.like(0);
  Expr power = magnitude.like(smallest);
  for (int step = first_step; step > 0; step /= 2) {
    const Expr raised = power * std::ldexp(1.0, step);
    const Expr fits = raised <= magnitude;
    exponent = where(fits, exponent + step, exponent);
    power = where(fits, raised, power);
  }
  return {exponent, power};
}

Expr power_of_two_codes(const Expr& input, const FloatFormat& format, Rounding rounding) {
  using Direction = Rounding::Direction;
  const Expr x = abs(input.cast(DataType::float64));
  const auto [exponent, power] = exponent_above(x, std::ldexp(1.0, -format.bias), 128);
  const Expr ratio = x / power;
  const Expr steps = rounding.power_of_two == Direction::up
                         ? ceil(ratio)
                         : floor(ratio + (rounding.power_of_two == Direction::nearest ? 0.5 : 0.0));
  const Expr code = exponent + steps - 1;
  if (rounding.saturates) return where(is_nan(x), format.nan, clamp(code, 0, format.largest));
  return where((code >= 0) & (code <= format.largest), code, format.nan);
}

Expr float_codes(const Expr& input, const FloatFormat& format, Rounding rounding) {
  if (!is_signed(format.type)) return power_of_two_codes(input, format, rounding);
  const Expr x = input.floating();
  const int steps_per_power = 1 << format.mantissa_bits;
  const auto [exponent, power] = exponent_above(abs(x), std::ldexp(1.0, 1 - format.bias), 16);
  // Subnormal numbers, and a mantissa that rounds up into the next power, both fall out of this sum.
  const Expr exact = exponent * steps_per_power + round(abs(x) / power * steps_per_power);
  const Expr code = minimum(exact, rounding.saturates ? format.largest : format.overflow);
  Expr is_negative = (x < 0) | (1 / x < 0);
  if (format.overflow == format.sign_bit()) is_negative = is_negative & (code > 0) & (code < format.overflow);
  return where(is_nan(x), format.nan, where(is_negative, code + format.sign_bit(), code));
}

Expr codes_of(const Expr& x, DataType type, Rounding rounding) {
  if (is_floating(type)) return float_codes(x, format_of(type), rounding).cast(DataType::uint8);
  return (x.cast(DataType::int32) & ((1 << bit_width(type)) - 1)).cast(DataType::uint8);
}

Expr field_shifts(ir::Builder& builder, int bits) {
  return (iota(builder, 8 / bits) * bits).cast(DataType::uint8);
}

}  // namespace

bool is_narrow(DataType type) {
  return type != DataType::float8_e4m3fn && bit_width(type) < (is_floating(type) ? 16 : 8);
}

Shape packed_shape(DataType type, const Shape& shape) {
  return bit_width(type) == 8 ? shape : Shape{ir::ceil_div(ir::product(shape), 8 / bit_width(type))};
}

Expr unpack_fields(const Expr& bytes, int bits) {
  if (bits == 8) return bytes;
  const Expr shifted = apply(ScalarOp::shift_right, bytes.unsqueeze(-1), field_shifts(bytes.builder(), bits));
  return (shifted & ((1 << bits) - 1)).merge_axes(-2, 2);
}

Expr decode(const Expr& bytes, DataType type, const Shape& shape) {
  const Expr codes = unpack_fields(bytes.flat(), bit_width(type));
  return values_of_codes(codes.strided(0, 0, ir::product(shape), 1).reshape(shape), type);
}

Expr encode(const Expr& x) {
  const DataType type = x.onnx_type();
  if (!is_narrow(type)) return x;
  const Expr codes = codes_of(x, type, {.saturates = false});
  const int per_byte = 8 / bit_width(type);
  if (per_byte == 1) return codes;
  const Extent bytes = packed_shape(type, x.shape())[0];
  const Expr fields = codes.flat().pad(0, 0, bytes * per_byte - x.size(), 0).reshape({bytes, per_byte});
  return apply(ScalarOp::shift_left, fields, field_shifts(x.builder(), bit_width(type))).sum({1}).flat();
}

Expr load_constant(ir::Builder& builder, const Tensor& value, const std::string& weight_name,
                   bool is_refittable) {
  if (!is_narrow(value.type())) return {builder, builder.constant(value, weight_name, is_refittable)};
  const auto owner = std::make_shared<Tensor>(value);
  const Tensor bytes(DataType::uint8, {value.byte_size()}, owner->data(), owner);
  const Expr packed(builder, builder.constant(bytes, weight_name, is_refittable));
  return decode(packed, value.type(), ir::shape_of(value.shape()));
}

Expr convert(const Expr& x, DataType to, Rounding rounding) {
  if (to == DataType::float8_e4m3fn && !rounding.saturates) {
    // Halfway between the largest value and the next, which is NaN.
    return where(abs(x.floating()) > 464, NAN, x.floating()).cast(to);
  }
  return is_narrow(to) ? values_of_codes(codes_of(x, to, rounding), to) : x.cast(to);
}

}  // namespace tenon::onnx
