#pragma once

#include "native/weights.h"

namespace tenon::native {

/// What the contexts of an engine share.
struct CompiledPlan {
  Device& device;
  const Plan& plan;
  const Kernels& kernels;
  const Weights& weights;
};

}  // namespace tenon::native
