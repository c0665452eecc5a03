#pragma once

#include "cpu/vector/kernels.h"

namespace tenon::cpu {

/// The loop of an operation whose operands have the register type `type`.
Loop find_loop(ir::ScalarOp op, DataType type);
/// Between two register types, or between float32 and a 16-bit floating type.
Loop find_cast(DataType from, DataType to);

}  // namespace tenon::cpu
