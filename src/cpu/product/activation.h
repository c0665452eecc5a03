#pragma once

#include <optional>

#include "cpu/vector/kernels.h"

namespace tenon::cpu {

/// The activation that a float32 tail with one operand computes, however it is spelled, if there is one.
std::optional<Activation> match_activation(const ir::Program& tail);

}  // namespace tenon::cpu
