#pragma once

#include <optional>
#include <span>

#include "ir/extent.h"
#include "ir/number.h"

/// Scalar operations on extents, so that shape arithmetic folds even where it passes through floats.
namespace tenon::ir {

/// An integer or boolean has the denominator 1. A float holds the ratio exactly if the denominator is a power
/// of two, and else is its nearest float, which is good only for rounding to an integer.
struct Ratio {
  Extent numerator;
  int64_t denominator = 1;
};

std::optional<Ratio> ratio_of(Number number, DataType type);
/// An operation whose last operand has the type `from`; nothing if the result is no ratio. `condition` is
/// multiplied by what must hold for the result to fit its type.
std::optional<Ratio> compute(ScalarOp op, DataType from, DataType to, std::span<const Ratio> operands,
                             Extent& condition);
/// The values of an integer or boolean type, as far as int64_t has them.
Range range_of(DataType type);

}  // namespace tenon::ir
