#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

template <class Combine>
TENON_INLINE void pool_with(const Block& given, float identity, float divisor, Combine combine) {
  const Block block = given;  // Stores could alias the original.
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const in = static_cast<const float*>(block.left) + block.left_rows[row];
    float* const out = static_cast<float*>(block.out) + block.out_rows[row];
    for_each_vector(
        block.columns, [&](int64_t at, int lanes) __attribute__((always_inline)) {
          Floats result = splat(identity);
          for (int64_t tap = 0; tap < block.segment_count; ++tap) {
            result = combine(result, load(in + block.segments[tap].left + at, lanes));
          }
          store(out + at, divisor == 1 ? result : result / divisor, lanes);
        });
  }
}

inline void pool(const Block& block, bool takes_largest, float divisor) {
  if (!takes_largest) return pool_with(block, 0, divisor, [](Floats sum, Floats x) { return sum + x; });
  // `larger` keeps a NaN that is already there.
  pool_with(block, -__builtin_inff(), 1,
            [](Floats largest, Floats x) { return x != x ? x : larger(x, largest); });
}

}  // namespace
}  // namespace tenon::cpu
