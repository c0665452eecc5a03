#include "ir/number.h"

#include <cstring>
#include <type_traits>

#include "base/format.h"
#include "ir/scalar_math.h"

namespace tenon::ir {
namespace {

/// Calls `visit` with a zero of the type that stores `type`.
template <class Visit>
auto with_storage(DataType type, Visit visit) {
  switch (type) {
    case DataType::float32: return visit(float{});
    case DataType::float64: return visit(double{});
    case DataType::float16: return visit(scalar::Half{});
    case DataType::bfloat16: return visit(scalar::BFloat16{});
    case DataType::float8_e4m3fn: return visit(scalar::Float8{});
    case DataType::boolean: return visit(bool{});
    case DataType::int8: return visit(int8_t{});
    case DataType::int16: return visit(int16_t{});
    case DataType::int32: return visit(int32_t{});
    case DataType::int64: return visit(int64_t{});
    case DataType::uint8: return visit(uint8_t{});
    case DataType::uint16: return visit(uint16_t{});
    case DataType::uint32: return visit(uint32_t{});
    case DataType::uint64: return visit(uint64_t{});
    default: fail(Status::not_supported, "cannot compute with {} elements", type);
  }
}

template <class T>
Number number_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return {.real = value};
  } else {
    return {.integer = static_cast<int64_t>(value)};  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

template <class T>
T value_of(Number number) {
  return std::is_floating_point_v<T> ? static_cast<T>(number.real) : static_cast<T>(number.integer);
}

namespace domain {
constexpr bool any(DataType /*type*/, bool /*is_real*/) { return true; }
constexpr bool numeric(DataType type, bool /*is_real*/) { return type != DataType::boolean; }
constexpr bool integral(DataType /*type*/, bool is_real) { return !is_real; }
constexpr bool floating(DataType /*type*/, bool is_real) { return is_real; }
}  // namespace domain

template <class T>
Number compute_as(ScalarOp op, std::span<const Number> operands) {
#define TENON_ARGUMENTS_1 value_of<T>(operands[0])
#define TENON_ARGUMENTS_2 TENON_ARGUMENTS_1, value_of<T>(operands[1])
#define TENON_ARGUMENTS_3 operands[0].integer != 0, value_of<T>(operands[1]), value_of<T>(operands[2])
#define TENON_COMPUTE(name, arity, takes)                                              \
  if constexpr (domain::takes(data_type_of<T>, std::is_floating_point_v<T>)) {         \
    if (op == ScalarOp::name) return number_of(scalar::name(TENON_ARGUMENTS_##arity)); \
  }
  TENON_SCALAR_OPS(TENON_COMPUTE)
#undef TENON_COMPUTE
  fail(Status::invalid_argument, "{} does not take {} operands", op, data_type_of<T>);
}

}  // namespace

Number load(const Tensor& tensor, int64_t index) {
  return with_storage(tensor.type(), [&](auto element) {
    const std::byte* address = static_cast<const std::byte*>(tensor.data()) + index * sizeof(element);
    if constexpr (std::is_same_v<decltype(element), bool>) {
      element = *address != std::byte{};
    } else {
      std::memcpy(&element, address, sizeof(element));
    }
    return number_of(scalar::widen(element));
  });
}

void store(Tensor& tensor, int64_t index, Number number) {
  with_storage(tensor.type(), [&]<class Storage>(Storage zero) {
    static_cast<Storage*>(tensor.data())[index] =
        scalar::narrow<Storage>(value_of<decltype(scalar::widen(zero))>(number));
  });
}

Number convert(Number number, DataType from, DataType to) {
  return with_storage(to, [&]<class Storage>(Storage zero) {
    using Register = decltype(scalar::widen(zero));
    Register result = scalar::convert<Register>(number.integer);
    if (from == DataType::uint64) result = scalar::convert<Register>(value_of<uint64_t>(number));
    if (is_floating(from)) result = scalar::convert<Register>(number.real);
    return number_of(scalar::widen(scalar::narrow<Storage>(result)));
  });
}

Number compute(ScalarOp op, DataType type, std::span<const Number> operands) {
  switch (type) {
    case DataType::float32: return compute_as<float>(op, operands);
    case DataType::float64: return compute_as<double>(op, operands);
    case DataType::boolean: return compute_as<bool>(op, operands);
    case DataType::uint64: return compute_as<uint64_t>(op, operands);
    // Wrapping a 64-bit result gives what a narrower integer would have.
    default: return convert(compute_as<int64_t>(op, operands), DataType::int64, result_type(op, type));
  }
}

bool accepts(ScalarOp op, DataType type) {
#define TENON_DOMAIN(name, arity, takes) domain::takes,
  static constexpr std::array kDomains{domain::any, domain::any, domain::any, TENON_SCALAR_OPS(TENON_DOMAIN)};
#undef TENON_DOMAIN
  return kDomains.at(static_cast<size_t>(op))(type, is_floating(type));
}

DataType result_type(ScalarOp op, DataType operand_type) {
  const bool is_test = op == ScalarOp::equal || op == ScalarOp::less || op == ScalarOp::less_equal ||
                       op == ScalarOp::is_nan || op == ScalarOp::is_inf;
  return is_test ? DataType::boolean : operand_type;
}

}  // namespace tenon::ir
