#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// `other(i)` is the second operand of vector i.
template <int Count, class Other>
TENON_INLINE void apply_link(Link::Op op, Floats (&values)[Count], Other other) {
#define TENON_LINK(name, result)                   \
  case Link::Op::name:                             \
    TENON_UNROLL for (int i = 0; i < Count; ++i) { \
      const Floats x = values[i];                  \
      [[maybe_unused]] const Floats y = other(i);  \
      values[i] = result;                          \
    }                                              \
    break;
  switch (op) {
    TENON_LINK(add, x + y)
    TENON_LINK(subtract, x - y)
    TENON_LINK(subtract_from, y - x)
    TENON_LINK(multiply, y * x)
    TENON_LINK(divide, x / y)
    TENON_LINK(at_least, larger(y, x))
    TENON_LINK(at_most, y < x ? y : x)
    TENON_LINK(round, rounded(x))
    TENON_LINK(add_integers, add_integers(x, y))
    TENON_LINK(subtract_integers, reinterpret_cast<Floats>(words_of(x) - words_of(y)))
    TENON_LINK(to_float, __builtin_convertvector(reinterpret_cast<Integers>(x), Floats))
  }
#undef TENON_LINK
}

template <int Count>
TENON_INLINE void run_links(const Streak& streak, int64_t at, int lanes) {
  const auto read = [&](const void* array, int i) __attribute__((always_inline)) {
    const float* const from = static_cast<const float*>(array) + at + i * kLanes;
    return Count > 1 ? load(from) : load(from, lanes);
  };
  Floats values[Count];
  TENON_UNROLL for (int i = 0; i < Count; ++i) values[i] = read(streak.in, i);
  for (const Link* link = streak.links; link != streak.links + streak.link_count; ++link) {
    if (link->slot < 0) {
      const auto literal = reinterpret_cast<Floats>(Words{} + link->literal);
      apply_link(link->op, values, [&](int /*i*/) { return literal; });
    } else {
      const void* const array = streak.slots[link->slot];
      apply_link(link->op, values, [&](int i) { return read(array, i); });
    }
  }
  TENON_UNROLL for (int i = 0; i < Count; ++i) store(streak.out + at + i * kLanes, values[i], lanes);
}

inline void run_streak(const Streak& given, int64_t count) {
  constexpr int kVectors = 8;
  const Streak streak = given;  // Stores could alias the original.
  int64_t at = 0;
  for (; at + kVectors * kLanes <= count; at += kVectors * kLanes) run_links<kVectors>(streak, at, kLanes);
  for (; at < count; at += kLanes) {
    run_links<1>(streak, at, static_cast<int>(scalar::min<int64_t>(count - at, kLanes)));
  }
}

}  // namespace
}  // namespace tenon::cpu
