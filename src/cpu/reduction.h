#pragma once

#include "ir/ops.h"

namespace tenon::cpu {

/// From this length on, a reduction runs along its own axis and not across its outputs.
inline constexpr int64_t kLongRun = 96;

/// What combines two partial results. A mean is a sum until it is divided.
ir::ScalarOp combiner_of(ir::Reduction kind);
/// Writes `count` results of reducing nothing, in a register type.
void fill_identity(void* to, int64_t count, ir::Reduction kind, DataType type);

}  // namespace tenon::cpu
