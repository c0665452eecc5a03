#include "api/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/format.h"
#include "ir/scalar_math.h"
#include "tenon/debug_listener.h"

namespace tenon {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Calls `visit` with a value of the C++ type that stores `type`, if there is one.
template <class Visit>
bool with_storage(DataType type, Visit visit) {
  switch (type) {
    case DataType::float32: return visit(float{}), true;
    case DataType::float64: return visit(double{}), true;
    case DataType::float16: return visit(scalar::Half{}), true;
    case DataType::bfloat16: return visit(scalar::BFloat16{}), true;
    case DataType::int8: return visit(int8_t{}), true;
    case DataType::int16: return visit(int16_t{}), true;
    case DataType::int32: return visit(int32_t{}), true;
    case DataType::int64: return visit(int64_t{}), true;
    case DataType::boolean:
    case DataType::uint8: return visit(uint8_t{}), true;
    case DataType::uint16: return visit(uint16_t{}), true;
    case DataType::uint32: return visit(uint32_t{}), true;
    case DataType::uint64: return visit(uint64_t{}), true;
    default: return false;
  }
}

double decode_float(int code, int exponent_bits, int mantissa_bits, int bias) {
  const int mantissa = code & ((1 << mantissa_bits) - 1);
  const int exponent = code >> mantissa_bits & ((1 << exponent_bits) - 1);
  const double magnitude = std::ldexp(mantissa + (exponent > 0 ? 1 << mantissa_bits : 0),
                                      std::max(exponent, 1) - bias - mantissa_bits);
  return code >> (exponent_bits + mantissa_bits) != 0 ? -magnitude : magnitude;
}

/// The value of a code of at most 8 bits.
double decode(DataType type, int code) {
  const int magnitude = code & 0x7F;
  switch (type) {
    case DataType::float4_e2m1fn: return decode_float(code, 2, 1, 1);
    case DataType::float8_e4m3fn: return magnitude == 0x7F ? kNan : decode_float(code, 4, 3, 7);
    case DataType::float8_e4m3fnuz: return code == 0x80 ? kNan : decode_float(code, 4, 3, 8);
    case DataType::float8_e5m2fnuz: return code == 0x80 ? kNan : decode_float(code, 5, 2, 16);
    case DataType::float8_e5m2: return scalar::widen(scalar::Half{static_cast<uint16_t>(code << 8)});
    case DataType::float8_e8m0fnu: return code == 0xFF ? kNan : std::ldexp(1.0, code - 127);
    default:
      return is_signed(type) && code >> (bit_width(type) - 1) != 0 ? code - (1 << bit_width(type)) : code;
  }
}

template <class Visit>
void for_each_value(const Tensor& tensor, Visit visit) {
  const std::byte* bytes = tensor.bytes().data();
  const bool is_done = with_storage(tensor.type(), [&](auto element) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      std::memcpy(&element, bytes + i * sizeof element, sizeof element);
      visit(static_cast<double>(scalar::widen(element)));
    }
  });
  if (is_done) return;
  const int bits = bit_width(tensor.type());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    visit(decode(tensor.type(), static_cast<int>(bytes[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1)));
  }
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for_each_value(tensor, [next = values.data()](double value) mutable { *next++ = value; });
  return values;
}

TensorStatistics statistics_of(const Tensor& tensor) {
  TensorStatistics statistics{.min = kNan, .max = kNan};
  long double sum = 0;
  for_each_value(tensor, [&](double value) {
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? statistics.nan_count : statistics.infinity_count);
      return;
    }
    if (!(statistics.min <= value)) statistics.min = value;
    if (!(statistics.max >= value)) statistics.max = value;
    sum += value;
  });
  const int64_t count = tensor.size() - statistics.nan_count - statistics.infinity_count;
  statistics.mean = count > 0 ? static_cast<double>(sum / count) : kNan;
  return statistics;
}

namespace api {

Tensor from_doubles(DataType type, Dims shape, const std::vector<double>& values) {
  Tensor tensor(type, std::move(shape));
  const bool is_done = with_storage(type, [&]<class Storage>(Storage element) {
    std::ranges::transform(values, static_cast<Storage*>(tensor.data()), [&](double value) {
      return scalar::narrow<Storage>(static_cast<decltype(scalar::widen(element))>(value));
    });
  });
  if (!is_done) fail(Status::not_supported, "cannot round values to {}; give them in that type", type);
  return tensor;
}

bool is_finite(const Tensor& tensor) {
  bool is_all_finite = true;
  if (is_floating(tensor.type()))
    for_each_value(tensor, [&](double value) { is_all_finite &= std::isfinite(value); });
  return is_all_finite;
}

bool are_identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace api
}  // namespace tenon
