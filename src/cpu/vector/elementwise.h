#pragma once

#include <type_traits>

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// Booleans are read as bytes, which vectorises and takes any non-zero byte as true.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T>
TENON_INLINE T element(const void* array, int64_t index) {
  return static_cast<T>(static_cast<const Stored<T>*>(array)[index]);
}

template <class T, int Arity, class Function>
void apply_loop(void* out, const void* a, const void* b, const void* c, int64_t count) {
  const auto result = [&](int64_t i) __attribute__((always_inline)) {
    if constexpr (Arity == 1) return Function::of(element<T>(a, i));
    if constexpr (Arity == 2) return Function::of(element<T>(a, i), element<T>(b, i));
    if constexpr (Arity == 3) return Function::of(element<bool>(a, i), element<T>(b, i), element<T>(c, i));
  };
  auto* results = static_cast<Stored<decltype(result(0))>*>(out);
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) results[i] = result(i);
}

namespace functions {
#define TENON_FUNCTION(name, arity, domain) \
  struct name {                             \
    template <class... T>                   \
    static TENON_INLINE auto of(T... x) {   \
      return scalar::name(x...);            \
    }                                       \
  };
TENON_SCALAR_OPS(TENON_FUNCTION)
#undef TENON_FUNCTION
}  // namespace functions

template <class T>
struct Domains {
  static constexpr bool any = true;
  static constexpr bool numeric = !std::is_same_v<T, bool>;
  static constexpr bool integral = std::is_integral_v<T>;
  static constexpr bool floating = std::is_floating_point_v<T>;
};

/// Null where the operation does not take the type.
template <class T>
Loop loop_of(ir::ScalarOp op) {
#define TENON_LOOP(name, arity, domain)                                         \
  if constexpr (Domains<T>::domain) {                                           \
    if (op == ir::ScalarOp::name) return apply_loop<T, arity, functions::name>; \
  }
  TENON_SCALAR_OPS(TENON_LOOP)
#undef TENON_LOOP
  return nullptr;
}

template <class To>
struct Cast {
  template <class From>
  static TENON_INLINE To of(From x) {
    return scalar::narrow<To>(scalar::convert<decltype(scalar::widen(To{}))>(scalar::widen(x)));
  }
};

template <class From, class To>
constexpr Loop kCastLoop = apply_loop<From, 1, Cast<To>>;

#ifdef __AVX512F__
inline void narrow_to_bytes(void* out, const void* a, const void* /*b*/, const void* /*c*/, int64_t count) {
  for_each_vector(count, [&](int64_t at, int lanes) {
    const Floats x = clamped(load(static_cast<const float*>(a) + at, lanes), Floats{}, splat(255));
    store_bytes(static_cast<uint8_t*>(out) + at, __builtin_convertvector(x, Integers), lanes);
  });
}

template <>
constexpr Loop kCastLoop<float, uint8_t> = narrow_to_bytes;
#endif

#ifdef __F16C__
inline void widen_halves(void* out, const void* a, const void* b, const void* c, int64_t count) {
  auto* to = static_cast<float*>(out);
  const auto* from = static_cast<const __m128i*>(a);
  for (; count >= 8; count -= 8, to += 8) _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128(from++)));
  apply_loop<scalar::Half, 1, Cast<float>>(to, from, b, c, count);
}

inline void narrow_to_halves(void* out, const void* a, const void* b, const void* c, int64_t count) {
  auto* to = static_cast<__m128i*>(out);
  const auto* from = static_cast<const float*>(a);
  for (; count >= 8; count -= 8, from += 8) {
    _mm_storeu_si128(to++, _mm256_cvtps_ph(_mm256_loadu_ps(from), _MM_FROUND_TO_NEAREST_INT));
  }
  apply_loop<float, 1, Cast<scalar::Half>>(to, from, b, c, count);
}

template <>
constexpr Loop kCastLoop<scalar::Half, float> = widen_halves;
template <>
constexpr Loop kCastLoop<float, scalar::Half> = narrow_to_halves;
#endif

}  // namespace
}  // namespace tenon::cpu
