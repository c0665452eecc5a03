#pragma once

#include <span>

#include "ir/program.h"
#include "tenon/tensor.h"

/// Slow scalar arithmetic on types that are known only at run time, for folding.
namespace tenon::ir {

/// As in a literal: `real` for a floating type, else `integer`.
struct Number {
  double real = 0;
  int64_t integer = 0;

  bool operator==(const Number&) const = default;
};

Number load(const Tensor& tensor, int64_t index);
void store(Tensor& tensor, int64_t index, Number number);
Number convert(Number number, DataType from, DataType to);
/// An operation of TENON_SCALAR_OPS, whose last operand has the register type `type`.
Number compute(ScalarOp op, DataType type, std::span<const Number> operands);
/// Whether the operation is defined for operands of this type.
bool accepts(ScalarOp op, DataType type);
DataType result_type(ScalarOp op, DataType operand_type);

}  // namespace tenon::ir
