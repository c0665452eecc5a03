#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// Keeps NaN. A null activation changes nothing.
template <int Count>
TENON_INLINE void activate(const Activation* activation, Floats (&values)[Count]) {
  if (activation == nullptr) return;
  const Floats lower = splat(activation->lower);
  if (activation->is_floor) {
    TENON_UNROLL for (Floats& x : values) x = larger(lower, x);
    return;
  }
  const Floats upper = splat(activation->upper);
  const auto gate = [&](Floats x) __attribute__((always_inline)) {
    x = larger(lower, x * activation->scale + activation->shift);
    return (upper < x ? upper : x) * activation->factor;
  };
  if (activation->is_gate) {
    TENON_UNROLL for (Floats& x : values) x *= gate(x);
  } else {
    TENON_UNROLL for (Floats& x : values) x = gate(x);
  }
}

}  // namespace
}  // namespace tenon::cpu
