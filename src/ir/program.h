#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/data_type.h"

namespace tenon::ir {

/// X(name, arity, the operand types that it takes). ir/scalar_math.h defines `tenon::scalar::name` for each.
/// Operands share one type, except select's first, which is boolean. Comparisons and `is_` tests give
/// boolean, the others their operands' type. Integer `div` and `rem` truncate, and give 0 for a zero divisor;
/// `min` and `max` pass NaN on; `round` takes ties to even; `bit_` operations are the logical ones on
/// booleans.
// clang-format off
#define TENON_SCALAR_OPS(X) \
  X(add, 2, numeric) X(sub, 2, numeric) X(mul, 2, numeric) X(div, 2, numeric) X(rem, 2, numeric) \
  X(pow, 2, numeric) X(min, 2, any) X(max, 2, any) X(neg, 1, numeric) X(abs, 1, numeric) X(sign, 1, numeric) \
  X(relu, 1, numeric) X(equal, 2, any) X(less, 2, numeric) X(less_equal, 2, numeric) X(select, 3, any) \
  X(bit_and, 2, integral) X(bit_or, 2, integral) X(bit_xor, 2, integral) X(bit_not, 1, integral) \
  X(shift_left, 2, integral) X(shift_right, 2, integral) \
  X(is_nan, 1, floating) X(is_inf, 1, floating) X(floor, 1, floating) X(ceil, 1, floating) \
  X(round, 1, floating) X(sqrt, 1, floating) X(exp, 1, floating) X(log, 1, floating) X(log1p, 1, floating) \
  X(erf, 1, floating) X(sigmoid, 1, floating) X(gelu, 1, floating) X(gelu_tanh, 1, floating) \
  X(sin, 1, floating) X(cos, 1, floating) X(tan, 1, floating) X(asin, 1, floating) X(acos, 1, floating) \
  X(atan, 1, floating) X(sinh, 1, floating) X(cosh, 1, floating) X(tanh, 1, floating) \
  X(asinh, 1, floating) X(acosh, 1, floating) X(atanh, 1, floating)
// clang-format on

enum class ScalarOp : uint8_t {
  operand,  ///< Loads the program's operand number `arguments[0]`.
  literal,
  cast,  ///< Converts to the instruction's type, as tenon::scalar::convert does.
#define TENON_ENUMERATOR(name, arity, domain) name,
  TENON_SCALAR_OPS(TENON_ENUMERATOR)
#undef TENON_ENUMERATOR
};

std::string_view to_string(ScalarOp op);
/// How many earlier instructions it reads.
int arity(ScalarOp op);

/// The type that holds `type` in a register: float32 for the narrower floats, else `type` itself.
DataType register_type(DataType type);
/// The type in which products of such factors accumulate.
DataType sum_type(DataType factor);
/// A float of 16 bits or more. Narrower ones are codes, which no pass may rescale or leave unrounded.
bool is_unquantized(DataType type);

struct Instruction {
  ScalarOp op = ScalarOp::literal;
  /// The result's register type. Only a cast may name a narrower float: it rounds to that type and leaves
  /// the result in a float32 register.
  DataType type = DataType::float32;
  std::array<int, 3> arguments{};  ///< Indices of earlier instructions.
  double real = 0;                 ///< A floating literal.
  int64_t integer = 0;             ///< Any other literal.

  bool operator==(const Instruction&) const = default;
};

/// Straight-line scalar code, run once per element. Loads widen to the register type and stores round to the
/// output's type, so the storage type of a floating tensor can change without changing a program.
struct Program {
  std::vector<Instruction> code;
  std::vector<int> results;  ///< The instruction that each output stores.

  /// No program at all, which as a kernel's tail means "store the result as it is".
  bool empty() const { return code.empty(); }
  bool operator==(const Program&) const = default;
};

/// Stores operand 0 unchanged.
Program copy_program(DataType type);
/// The operation, if the program only applies one unary operation to operand 0.
std::optional<ScalarOp> sole_unary(const Program& program);
std::string to_string(const Program& program);

}  // namespace tenon::ir
