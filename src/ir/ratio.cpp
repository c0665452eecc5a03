#include "ir/ratio.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace tenon::ir {
namespace {

constexpr int64_t kMaxDenominator = 1 << 20;

Extent magnitude(const Extent& x) { return max(x, -x); }

Extent sign(const Extent& x) { return is_less(0, x) - is_less(x, 0); }

Extent truncating_div(const Extent& a, const Extent& b) {
  const auto direction = [](const Extent& x) { return 1 - 2 * is_less(x, 0); };
  return floor_div(magnitude(a), magnitude(b)) * direction(a) * direction(b);
}

bool is_exact(const Ratio& ratio) { return std::has_single_bit(static_cast<uint64_t>(ratio.denominator)); }

std::optional<Ratio> unary(ScalarOp op, DataType to, const Ratio& x) {
  const auto& [numerator, denominator] = x;
  switch (op) {
    case ScalarOp::cast:
      if (to == DataType::boolean) return Ratio{1 - is_equal(numerator, 0)};
      if (is_floating(to)) return is_exact(x) ? std::optional(x) : std::nullopt;
      return Ratio{denominator == 1 ? numerator : truncating_div(numerator, denominator)};
    case ScalarOp::floor: return Ratio{floor_div(numerator, denominator)};
    case ScalarOp::ceil: return Ratio{ceil_div(numerator, denominator)};
    case ScalarOp::neg: return Ratio{-numerator, denominator};
    case ScalarOp::abs: return Ratio{magnitude(numerator), denominator};
    case ScalarOp::relu: return Ratio{max(numerator, 0), denominator};
    case ScalarOp::sign: return Ratio{sign(numerator)};
    case ScalarOp::bit_not: return Ratio{(to == DataType::boolean ? 1 : -1) - numerator};
    default: return std::nullopt;
  }
}

std::optional<Ratio> binary(ScalarOp op, DataType type, const Ratio& x, const Ratio& y) {
  if (!is_exact(x) || !is_exact(y)) return std::nullopt;
  const int64_t denominator = std::max(x.denominator, y.denominator);
  const Extent a = x.numerator * (denominator / x.denominator);
  const Extent b = y.numerator * (denominator / y.denominator);
  const int64_t constant = b.constant().value_or(0);
  if (type == DataType::boolean) {
    if (op == ScalarOp::bit_and) return Ratio{a * b};
    if (op == ScalarOp::bit_or) return Ratio{max(a, b)};
    if (op == ScalarOp::bit_xor) return Ratio{1 - is_equal(a, b)};
  }
  switch (op) {
    case ScalarOp::add: return Ratio{a + b, denominator};
    case ScalarOp::sub: return Ratio{a - b, denominator};
    case ScalarOp::mul: return Ratio{x.numerator * y.numerator, x.denominator * y.denominator};
    case ScalarOp::min: return Ratio{min(a, b), denominator};
    case ScalarOp::max: return Ratio{max(a, b), denominator};
    case ScalarOp::equal: return Ratio{is_equal(a, b)};
    case ScalarOp::less: return Ratio{is_less(a, b)};
    case ScalarOp::less_equal: return Ratio{1 - is_less(b, a)};
    case ScalarOp::div:
      if (!is_floating(type)) return Ratio{truncating_div(a, b)};
      return constant > 0 ? std::optional(Ratio{a, constant}) : std::nullopt;
    case ScalarOp::rem:
      if (b.bounds().min <= 0) return std::nullopt;
      return Ratio{a - truncating_div(a, b) * b, denominator};
    case ScalarOp::pow:
      if (is_floating(type) || constant < 1 || constant > 4) return std::nullopt;
      return Ratio{product(Shape(constant, a))};
    default: return std::nullopt;
  }
}

Extent is_within(const Extent& x, Range range) {
  return (1 - is_less(x, range.min)) * (1 - is_less(range.max, x));
}

/// The ratio in lowest terms, if its type can hold it.
std::optional<Ratio> fitted(Ratio ratio, DataType type, Extent& condition) {
  if (ratio.denominator > kMaxDenominator) return std::nullopt;
  const int64_t common = std::gcd(ratio.numerator.divisor(), ratio.denominator);
  ratio = {floor_div(ratio.numerator, common), ratio.denominator / common};
  Extent fits = 1;
  if (type == DataType::float32 || type == DataType::float64) {
    const int64_t limit = int64_t{1} << (type == DataType::float32 ? 24 : 53);
    const int64_t divisor = is_exact(ratio) ? std::max<int64_t>(ratio.numerator.divisor(), 1) : 1;
    fits = is_within(floor_div(ratio.numerator, divisor & -divisor), {-limit, limit});
  } else if (is_floating(type)) {
    return std::nullopt;
  } else if (type != DataType::int64 && type != DataType::boolean) {
    fits = is_within(ratio.numerator, range_of(type));
    // Narrow and unsigned types wrap in earnest, so only int32 is taken on trust.
    if (type != DataType::int32 && fits != 1) return std::nullopt;
  }
  if (fits == 0) return std::nullopt;
  condition = min(condition, fits);
  return ratio;
}

}  // namespace

Range range_of(DataType type) {
  if (type == DataType::boolean) return {0, 1};
  const int magnitude_bits = std::min(bit_width(type) - (is_signed(type) ? 1 : 0), 63);
  const int64_t highest = Range{}.max >> (63 - magnitude_bits);
  return {is_signed(type) ? -highest - 1 : 0, highest};
}

std::optional<Ratio> ratio_of(Number number, DataType type) {
  if (type == DataType::uint64 && number.integer < 0) return std::nullopt;
  if (!is_floating(type)) return Ratio{number.integer};
  for (int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2) {
    const double numerator = number.real * static_cast<double>(denominator);
    if (std::abs(numerator) <= 0x1p24 && numerator == std::floor(numerator)) {
      return Ratio{static_cast<int64_t>(numerator), denominator};
    }
  }
  return std::nullopt;
}

std::optional<Ratio> compute(ScalarOp op, DataType from, DataType to, std::span<const Ratio> operands,
                             Extent& condition) {
  std::optional<Ratio> result;
  if (op != ScalarOp::select) {
    result = arity(op) == 1 ? unary(op, to, operands[0]) : binary(op, from, operands[0], operands[1]);
  } else if (operands[1].denominator == operands[2].denominator) {
    result = {select(operands[0].numerator, operands[1].numerator, operands[2].numerator),
              operands[1].denominator};
  }
  return result ? fitted(*result, to, condition) : std::nullopt;
}

}  // namespace tenon::ir
