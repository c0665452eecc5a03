#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "ir/scalar_math.h"

#define TENON_INLINE inline __attribute__((always_inline))
#define TENON_UNROLL _Pragma("GCC unroll 36")

namespace tenon::cpu {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
constexpr int kPanelVectors = 4;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
constexpr int kPanelVectors = 2;
#else
constexpr int kLanes = 4;
constexpr int kPanelVectors = 2;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Integers = int __attribute__((vector_size(4 * kLanes)));
using Words = unsigned __attribute__((vector_size(4 * kLanes)));

template <int... Index>
constexpr Integers numbered(std::integer_sequence<int, Index...> /*indices*/) {
  return Integers{Index...};
}
constexpr Integers kLaneNumbers = numbered(std::make_integer_sequence<int, kLanes>());

TENON_INLINE Floats splat(float x) { return x - Floats{}; }

TENON_INLINE Floats load(const float* from) {
  Floats x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

TENON_INLINE void store(float* to, Floats x) { std::memcpy(to, &x, sizeof x); }

/// The first `count` lanes, from 1 to all. The others are 0, and their memory is not touched.
TENON_INLINE Floats load(const float* from, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1U << count) - 1, from);
#elif defined(__AVX2__)
  return count == kLanes ? load(from)
                         : _mm256_maskload_ps(from, reinterpret_cast<__m256i>(kLaneNumbers < count));
#else
  if (count == kLanes) return load(from);
  return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

TENON_INLINE void store(float* to, Floats x, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1U << count) - 1, x);
#else
  if (count == kLanes) return store(to, x);
#if defined(__AVX2__)
  _mm256_maskstore_ps(to, reinterpret_cast<__m256i>(kLaneNumbers < count), x);
#else
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
#endif
#endif
}

/// A word of narrow factors need not be aligned.
TENON_INLINE Floats splat_word(const char* address) {
  unsigned word = 0;
  std::memcpy(&word, address, sizeof word);
  return reinterpret_cast<Floats>(Words{} + word);
}

TENON_INLINE Integers load_bytes(const uint8_t* from, int count) {
#if defined(__AVX512F__)
  const __m128i bytes = _mm_maskz_loadu_epi8((1U << count) - 1, from);
  return reinterpret_cast<Integers>(_mm512_maskz_cvtepu8_epi32(0xFFFF, bytes));
#else
  Integers x{};
  for (int lane = 0; lane < count; ++lane) x[lane] = from[lane];
  return x;
#endif
}

/// The low byte of the first `count` lanes.
TENON_INLINE void store_bytes(uint8_t* to, Integers x, int count) {
#if defined(__AVX512F__)
  const __m128i bytes = _mm512_maskz_cvtepi32_epi8(0xFFFF, reinterpret_cast<__m512i>(x));
  if (count == kLanes) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
  _mm_mask_storeu_epi8(to, (1U << count) - 1, bytes);
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = static_cast<uint8_t>(x[lane]);
#endif
}

/// Calls `visit(start, lanes)` for each vector of an array.
template <class Visit>
TENON_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) visit(start, kLanes);
  if (start < count) visit(start, static_cast<int>(count - start));
}

/// The same bits as unsigned integers, whose sums wrap.
TENON_INLINE Words words_of(Floats x) { return reinterpret_cast<Words>(x); }
TENON_INLINE Floats add_integers(Floats a, Floats b) {
  return reinterpret_cast<Floats>(words_of(a) + words_of(b));
}

/// Ignores a NaN in `x`.
TENON_INLINE Floats larger(Floats x, Floats than) { return x > than ? x : than; }

/// NaN becomes `lower`.
TENON_INLINE Floats clamped(Floats x, Floats lower, Floats upper) {
#if defined(__AVX512F__)
  // With constant bounds, the compiler would compare and blend.
  return _mm512_maskz_min_ps(0xFFFF, _mm512_maskz_max_ps(0xFFFF, x, lower), upper);
#else
  x = larger(x, lower);
  return x < upper ? x : upper;
#endif
}

TENON_INLINE Floats rounded(Floats x) {
#if defined(__AVX512F__)
  return _mm512_maskz_roundscale_ps(0xFFFF, x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT);
#else
  return Floats{scalar::round(x[0]), scalar::round(x[1]), scalar::round(x[2]), scalar::round(x[3])};
#endif
}

/// The lanes' values combined, in every lane.
template <int Distance = kLanes / 2, class Combine, int... Index>
TENON_INLINE Floats fold(Floats x, Combine combine, std::integer_sequence<int, Index...> indices) {
  x = combine(x, __builtin_shufflevector(x, x, (Index ^ Distance)...));
  if constexpr (Distance > 1) x = fold<Distance / 2>(x, combine, indices);
  return x;
}

TENON_INLINE float sum_of(Floats x) {
  const auto add = [](Floats a, Floats b) { return a + b; };
  return fold(x, add, std::make_integer_sequence<int, kLanes>())[0];
}

TENON_INLINE float largest_of(Floats x) {
  const auto pick = [](Floats a, Floats b) { return larger(a, b); };
  return fold(x, pick, std::make_integer_sequence<int, kLanes>())[0];
}

/// scalar::detail::exp_nonpositive in every lane.
TENON_INLINE Floats exp_nonpositive(Floats x) {
  using namespace scalar::detail;
  x = larger(splat(-88.0F), x);
  const Floats rounded = x * kLog2E + kRounder;
  const auto power = reinterpret_cast<Floats>((reinterpret_cast<Integers>(rounded) + 127) << 23);
  return exp_remainder(x, rounded - kRounder) * power;
}

}  // namespace
}  // namespace tenon::cpu
