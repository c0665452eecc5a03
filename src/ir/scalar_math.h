#pragma once

// What each scalar operation means, for the CPU's loops, constant folding and NVRTC alike. It includes
// nothing, because NVRTC is twenty times slower with the standard headers. Every function is defined for
// every input.

#ifdef __CUDACC_RTC__
#define TENON_SCALAR __device__ __forceinline__
#define TENON_LIBM(name) ::name
#else
// Always inlined, so that each caller vectorises it for its own instruction set.
#define TENON_SCALAR inline __attribute__((always_inline))
#define TENON_LIBM(name) __builtin_##name
#endif

namespace tenon::scalar {

// clang-format off
template <class T> inline constexpr bool kIsFloat = false;
template <> inline constexpr bool kIsFloat<float> = true;
template <> inline constexpr bool kIsFloat<double> = true;
template <class T> inline constexpr bool kIsBool = false;
template <> inline constexpr bool kIsBool<bool> = true;
template <class T> inline constexpr bool kIsSigned = static_cast<T>(-1) < static_cast<T>(0);
// clang-format on

namespace detail {

/// Integers as unsigned ones that escape promotion to int, so that their arithmetic wraps.
template <class T>
TENON_SCALAR auto wrapping(T x) {
  if constexpr (kIsFloat<T>) {
    return x;
  } else if constexpr (sizeof(T) <= 4) {
    return static_cast<unsigned>(x);  // NOLINT(bugprone-signed-char-misuse): the sign is meant to extend
  } else {
    return static_cast<unsigned long long>(x);
  }
}

template <class T>
TENON_SCALAR bool is_negative(T x) {
  if constexpr (kIsSigned<T>) return x < 0;
  return false;
}

#ifdef __CUDACC_RTC__
TENON_SCALAR unsigned bits_of(float x) { return __float_as_uint(x); }
TENON_SCALAR float float_of(unsigned bits) { return __uint_as_float(bits); }
#else
TENON_SCALAR unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }
TENON_SCALAR float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }
#endif

/// c0 + c1 x + c2 x^2 and so on.
template <class T, class... Rest>
TENON_SCALAR T polynomial(T x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return T{} + c0;
  } else {
    return polynomial(x, rest...) * x + c0;
  }
}

}  // namespace detail

// Storage types.

struct Half {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

/// E4M3: it has no infinity, and saturates at 448.
struct Float8 {
  unsigned char bits;
};

template <class T>
TENON_SCALAR T widen(T x) {
  return x;
}

TENON_SCALAR float widen(BFloat16 x) { return detail::float_of(static_cast<unsigned>(x.bits) << 16); }

TENON_SCALAR float widen(Half x) {
#ifdef __CUDACC_RTC__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
  return result;
#else
  const unsigned magnitude = x.bits & 0x7FFFU;
  const unsigned rebiased = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23);
  const unsigned subnormal = detail::bits_of(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  return detail::float_of((magnitude < 0x400U ? subnormal : rebiased) | (x.bits & 0x8000U) << 16);
#endif
}

TENON_SCALAR float widen(Float8 x) {
  const unsigned magnitude = x.bits & 0x7FU;
  const unsigned rebiased = magnitude == 0x7FU ? 0x7FC00000U : (magnitude << 20) + (120U << 23);
  const unsigned subnormal = detail::bits_of(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-9F);
  return detail::float_of((magnitude < 8 ? subnormal : rebiased) | (x.bits & 0x80U) << 24);
}

/// From a register to storage, rounding to nearest even.
template <class Storage>
TENON_SCALAR Storage narrow(decltype(widen(Storage{})) x) {
  return x;
}

template <>
TENON_SCALAR Half narrow<Half>(float x) {
  Half result{};
#ifdef __CUDACC_RTC__
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
#else
  const unsigned magnitude = detail::bits_of(x) & 0x7FFFFFFFU;
  // A float in [0.5, 1) has the spacing of subnormal halves, so the addition does the rounding.
  const unsigned subnormal = detail::bits_of(detail::float_of(magnitude) + 0.5F) - 0x3F000000U;
  const unsigned normal = (magnitude - (112U << 23) + 0xFFFU + (magnitude >> 13 & 1)) >> 13;
  unsigned bits = magnitude < 113U << 23 ? subnormal : normal;
  bits = magnitude >= 143U << 23 ? 0x7C00U : bits;
  bits = magnitude > 0x7F800000U ? 0x7E00U : bits;
  result.bits = static_cast<unsigned short>(bits | (detail::bits_of(x) >> 16 & 0x8000U));
#endif
  return result;
}

template <>
TENON_SCALAR BFloat16 narrow<BFloat16>(float x) {
  BFloat16 result{};
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
#else
  const unsigned bits = detail::bits_of(x);
  const unsigned rounded = x != x ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16 & 1);
  result.bits = static_cast<unsigned short>(rounded >> 16);
#endif
  return result;
}

template <>
TENON_SCALAR Float8 narrow<Float8>(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  unsigned short bits;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(bits) : "f"(x));
#else
  const unsigned magnitude = detail::bits_of(x) & 0x7FFFFFFFU;
  // As for Half, with a float whose spacing is that of the subnormal numbers.
  const unsigned subnormal = detail::bits_of(detail::float_of(magnitude) + 0x1p14F) - (141U << 23);
  const unsigned normal = (magnitude - (120U << 23) + 0x7FFFFU + (magnitude >> 20 & 1)) >> 20;
  unsigned bits = magnitude < 121U << 23 ? subnormal : normal;
  bits = magnitude > 0x7F800000U ? 0x7FU : (bits < 0x7EU ? bits : 0x7EU);
  bits |= detail::bits_of(x) >> 24 & 0x80U;
#endif
  return {static_cast<unsigned char>(bits)};
}

/// A cast between register types. Floating to integer truncates and saturates, and NaN gives 0.
template <class To, class From>
TENON_SCALAR To convert(From x) {
  if constexpr (kIsBool<To>) {
    return x != From{};
  } else if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    constexpr unsigned long long kLargest = ~0ULL >> (64 - 8 * sizeof(To) + (kIsSigned<To> ? 1 : 0));
    constexpr From kAbove = static_cast<From>((kLargest >> 1) + 1) * 2;
    constexpr From kLowest = kIsSigned<To> ? -kAbove : 0;
    const From inside = x >= kLowest ? (x < kAbove ? x : 0) : (x != x ? 0 : kLowest);  // NOLINT
    return x >= kAbove ? static_cast<To>(kLargest) : static_cast<To>(inside);
  } else {
    return static_cast<To>(x);
  }
}

// Arithmetic, comparisons and bits.

#define TENON_UNARY(name, result)  \
  template <class T>               \
  TENON_SCALAR T name(T a) {       \
    return static_cast<T>(result); \
  }
#define TENON_BINARY(Result, name, result) \
  template <class T>                       \
  TENON_SCALAR Result name(T a, T b) {     \
    return static_cast<Result>(result);    \
  }
TENON_BINARY(T, add, detail::wrapping(a) + detail::wrapping(b))
TENON_BINARY(T, sub, detail::wrapping(a) - detail::wrapping(b))
TENON_BINARY(T, mul, detail::wrapping(a) * detail::wrapping(b))
TENON_BINARY(T, min, ((a < b) | (a != a)) ? a : b)
TENON_BINARY(T, max, ((a > b) | (a != a)) ? a : b)
TENON_BINARY(bool, equal, a == b)
TENON_BINARY(bool, less, a < b)
TENON_BINARY(bool, less_equal, a <= b)
TENON_BINARY(T, bit_and, (a & b))
TENON_BINARY(T, bit_or, a | b)
TENON_BINARY(T, bit_xor, a ^ b)
TENON_BINARY(T, shift_left, detail::wrapping(b) < 8 * sizeof(T) ? detail::wrapping(a) << b : 0)
TENON_BINARY(T, shift_right, detail::wrapping(b) < 8 * sizeof(T) ? a >> b : (detail::is_negative(a) ? -1 : 0))
TENON_UNARY(bit_not, detail::wrapping(a) ^ (kIsBool<T> ? 1ULL : ~0ULL))
TENON_UNARY(neg, -detail::wrapping(a))
TENON_UNARY(relu, detail::is_negative(a) ? T{} : a)
TENON_UNARY(sign, a > 0 ? T{1} : (detail::is_negative(a) ? static_cast<T>(-1) : a))
TENON_UNARY(abs, detail::is_negative(a) ? neg(a) : a)
#undef TENON_UNARY
#undef TENON_BINARY

template <class T>
TENON_SCALAR T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

template <class T>
TENON_SCALAR T div(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (kIsSigned<T> && b == static_cast<T>(-1)) return neg(a);
  }
  return static_cast<T>(a / b);
}

template <class T>
TENON_SCALAR T rem(T a, T b) {
  return b == 0 || (kIsSigned<T> && b == static_cast<T>(-1)) ? T{} : static_cast<T>(a % b);
}

/// For integers. A negative exponent truncates the reciprocal.
template <class T>
TENON_SCALAR T pow(T base, T exponent) {
  if (detail::is_negative(exponent) && abs(base) != 1) return 0;
  T result = 1;
  for (auto rest = detail::wrapping(exponent); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = mul(result, base);
    base = mul(base, base);
  }
  return result;
}

// Floating functions.

TENON_SCALAR float rem(float a, float b) { return TENON_LIBM(fmodf)(a, b); }
TENON_SCALAR double rem(double a, double b) { return TENON_LIBM(fmod)(a, b); }
TENON_SCALAR float pow(float a, float b) { return TENON_LIBM(powf)(a, b); }
TENON_SCALAR double pow(double a, double b) { return TENON_LIBM(pow)(a, b); }

// clang-format off
#define TENON_FLOAT(name, libm) TENON_SCALAR float name(float x) { return TENON_LIBM(libm##f)(x); }
#define TENON_DOUBLE(name, libm) TENON_SCALAR double name(double x) { return TENON_LIBM(libm)(x); }
#define TENON_BOTH(name, libm) TENON_FLOAT(name, libm) TENON_DOUBLE(name, libm)
TENON_BOTH(abs, fabs) TENON_BOTH(floor, floor) TENON_BOTH(ceil, ceil) TENON_BOTH(round, rint)
TENON_BOTH(sqrt, sqrt) TENON_BOTH(log1p, log1p) TENON_BOTH(sin, sin) TENON_BOTH(cos, cos) TENON_BOTH(tan, tan)
TENON_BOTH(asin, asin) TENON_BOTH(acos, acos) TENON_BOTH(atan, atan) TENON_BOTH(sinh, sinh)
TENON_BOTH(cosh, cosh) TENON_BOTH(asinh, asinh) TENON_BOTH(acosh, acosh) TENON_BOTH(atanh, atanh)
TENON_DOUBLE(exp, exp) TENON_DOUBLE(log, log) TENON_DOUBLE(erf, erf) TENON_DOUBLE(tanh, tanh)
#ifdef __CUDACC_RTC__
TENON_FLOAT(exp, exp) TENON_FLOAT(log, log) TENON_FLOAT(erf, erf) TENON_FLOAT(tanh, tanh)
#endif
#undef TENON_FLOAT
#undef TENON_DOUBLE
#undef TENON_BOTH
    // clang-format on

    template <class T>
    TENON_SCALAR bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T>
TENON_SCALAR bool is_inf(T x) {
  return abs(x) == static_cast<T>(detail::float_of(0x7F800000U));
}

#ifndef __CUDACC_RTC__
// The C library's float functions do not vectorise. These are minimax fits with no branch, good to a few ulp.

namespace detail {

/// Adding it rounds a small float to an integer, which the low bits of the sum then hold.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr float kLog2E = 1.44269504F;
// ln 2 in two parts; multiples of the first are exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

/// e^(x - n ln 2), where n is the integer nearest x / ln 2. T is float or a vector of floats.
template <class T>
TENON_SCALAR T exp_remainder(T x, T n) {
  const T r = x - n * kLn2High - n * kLn2Low;
  return polynomial(r, 1.0F, 1.0F, 0.5F, 0.166665188F, 0.0416662056F, 0.00836890186F, 0.00139505066F);
}

/// e^x for x <= 0. Gives 0 in place of a subnormal result, which some processors are slow to make.
TENON_SCALAR float exp_nonpositive(float x) {
  x = x < -88.0F ? -88.0F : x;
  const float rounded = x * kLog2E + kRounder;
  return exp_remainder(x, rounded - kRounder) * float_of((bits_of(rounded) + 127) << 23);
}

/// erfc(a) e^(a^2), for a in [0, 10.5].
TENON_SCALAR float scaled_erfc(float a) {
  const float t = 1.0F / (1.0F + 0.4F * a);
  return t * polynomial(t, 0.225640633F, 0.226334283F, 0.202661273F, 0.190382675F, 0.0867877617F,
                        0.077841766F, 0.0927856432F, -0.144552748F, 0.0421187782F);
}

}  // namespace detail

TENON_SCALAR float exp(float x) {
  using namespace detail;
  x = x < -104.0F ? -104.0F : x;
  x = x > 89.0F ? 89.0F : x;
  const float rounded = x * kLog2E + kRounder;
  // 2^n as two factors, so that results near the ends of the range are right.
  const unsigned exponents = bits_of(rounded) - bits_of(kRounder) + 254;
  const unsigned first = exponents >> 1;
  return exp_remainder(x, rounded - kRounder) * float_of(first << 23) * float_of((exponents - first) << 23);
}

TENON_SCALAR float log(float x) {
  using namespace detail;
  constexpr unsigned kRootOfHalf = 0x3F3504F3U;
  const bool is_subnormal = x < 0x1p-126F;
  const unsigned offset = bits_of(is_subnormal ? x * 0x1p23F : x) - kRootOfHalf;
  const float exponent = static_cast<float>(static_cast<int>(offset) >> 23) - (is_subnormal ? 23.0F : 0.0F);
  const float f = float_of((offset & 0x7FFFFFU) + kRootOfHalf) - 1.0F;
  // log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  const float s = f / (2.0F + f);
  const float series = s * s * polynomial(s * s, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const float result = exponent * kLn2High + (f - (s * (f - series) - exponent * kLn2Low));
  const float special = x == 0 ? -__builtin_inff() : (x < 0 ? __builtin_nanf("") : x);
  return ((x > 0) & (x < __builtin_inff())) ? result : special;
}

TENON_SCALAR float erf(float x) {
  using namespace detail;
  const float a = abs(x) > 5.0F ? 5.0F : abs(x);
  const float near = a * polynomial(a * a, 1.12837917F, -0.376126258F, 0.112835851F, -0.0268538119F,
                                    0.00518832763F, -0.000801019284F, 7.85385797e-05F);
  const float far = 1.0F - scaled_erfc(a) * exp_nonpositive(-a * a);
  return __builtin_copysignf(a < 1.0F ? near : far, x);
}

TENON_SCALAR float tanh(float x) {
  using namespace detail;
  const float a = abs(x);
  const float square = a * a;
  const float near =
      a + a * square *
              polynomial(square, -0.333332796F, 0.133313543F, -0.0537309369F, 0.0206066956F, -0.0056653209F);
  const float e = exp_nonpositive(-2.0F * a);
  const float far = 1.0F - (e + e) / (1.0F + e);
  return __builtin_copysignf(a < 0.625F ? near : far, x);
}

TENON_SCALAR float sigmoid(float x) {
  const float e = detail::exp_nonpositive(-abs(x));
  return (x < 0 ? e : 1.0F) / (1.0F + e);
}

TENON_SCALAR float gelu(float x) {
  const float a = abs(x) > 14.0F ? 14.0F : abs(x);
  return relu(x) - 0.5F * a * detail::scaled_erfc(a * 0.707106781F) * detail::exp_nonpositive(-0.5F * a * a);
}
#endif

template <class T>
TENON_SCALAR T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

// Both forms are 0 long before -40, and the bound keeps minus infinity from giving NaN.
template <class T>
TENON_SCALAR T gelu(T x) {
  return (x < -40 ? T{-40} : x) * T{0.5} * (1 + erf(x * static_cast<T>(0.70710678118654752)));
}

template <class T>
TENON_SCALAR T gelu_tanh(T x) {
  const T slope = static_cast<T>(1.5957691216057308) + static_cast<T>(0.071354816272600250) * x * x;
  return (x < -40 ? T{-40} : x) * sigmoid(x * slope);
}

}  // namespace tenon::scalar
