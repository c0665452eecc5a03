// Precedes every kernel: vector memory access and the ordering between dependent launches.

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
// A short kernel runs most of its code once, so it pays for every instruction that it fetches.
#define ROLLED _Pragma("unroll 1")

namespace scalar = tenon::scalar;
using scalar::BFloat16;
using scalar::Float8;
using scalar::Half;
using Int8 = signed char;
using Int64 = long long;
using UInt8 = unsigned char;
using UInt16 = unsigned short;
using UInt32 = unsigned;
using UInt64 = unsigned long long;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool Condition, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};

template <class T>
using Register = decltype(scalar::widen(T{}));

INLINE float infinity() { return __int_as_float(0x7f800000); }
INLINE float not_a_number() { return __int_as_float(0x7fc00000); }
template <class T>
INLINE constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

// On Hopper and later a kernel starts while its predecessor runs. Until this returns it may read weights
// only.
INLINE void wait_for_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void let_successor_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// For kernels with nothing to do ahead of their inputs.
INLINE void begin_kernel() {
  let_successor_start();
  wait_for_predecessor();
}

// N stored elements. Narrow ones stay packed in words until they are used, so that a load issued early does
// not make the thread wait for it early.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  static constexpr bool kIsPacked = sizeof(T) < 4 && sizeof(T) * N >= 4;
  static constexpr int kPerWord = kIsPacked ? 4 / sizeof(T) : 1;
  using Bits = typename Choice<sizeof(T) == 1, unsigned char, unsigned short>::Type;

  typename Choice<kIsPacked, unsigned, T>::Type words[N / kPerWord];

  INLINE Register<T> operator[](int i) const {
    if constexpr (kIsPacked) {
      const Bits bits = words[i / kPerWord] >> (i % kPerWord * 8 * sizeof(T));
      T element;
      memcpy(&element, &bits, sizeof(T));
      return scalar::widen(element);
    } else {
      return scalar::widen(words[i]);
    }
  }

  // In ascending order of i.
  INLINE void set(int i, T element) {
    if constexpr (kIsPacked) {
      Bits bits;
      memcpy(&bits, &element, sizeof(T));
      const unsigned earlier = i % kPerWord == 0 ? 0 : words[i / kPerWord];
      words[i / kPerWord] = earlier | unsigned(bits) << (i % kPerWord * 8 * sizeof(T));
    } else {
      words[i] = element;
    }
  }
};

template <class T>
INLINE unsigned narrow_pair(float low, float high) {
  unsigned pair;
#if __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
#else
  pair = scalar::narrow<T>(low).bits | unsigned(scalar::narrow<T>(high).bits) << 16;
#endif
  return pair;
}

// With IsVector, the elements are adjacent and aligned to their Pack.
template <int N, bool IsVector, class T, class Stride>
INLINE Pack<T, N> load(const T* first, Stride stride) {
  if constexpr (IsVector) {
    return *reinterpret_cast<const Pack<T, N>*>(first);
  } else {
    Pack<T, N> pack;
    UNROLL for (int i = 0; i < N; ++i) pack.set(i, first[i * stride]);
    return pack;
  }
}

template <bool IsVector, class T, class Stride, class R, int N>
INLINE void store(T* first, Stride stride, const R (&values)[N]) {
  if constexpr (IsVector) {
    Pack<T, N> pack;
    if constexpr ((kSame<T, Half> || kSame<T, BFloat16>)&&N > 1) {
      UNROLL for (int i = 0; i < N; i += 2) pack.words[i / 2] = narrow_pair<T>(values[i], values[i + 1]);
    } else {
      UNROLL for (int i = 0; i < N; ++i) pack.set(i, scalar::narrow<T>(values[i]));
    }
    *reinterpret_cast<Pack<T, N>*>(first) = pack;
  } else {
    UNROLL for (int i = 0; i < N; ++i) first[i * stride] = scalar::narrow<T>(values[i]);
  }
}

INLINE unsigned shared_address(const void* pointer) { return unsigned(__cvta_generic_to_shared(pointer)); }

// Cheaper forms for results that are stored in 16 bits, whose rounding is coarser than their error.
namespace quick {

INLINE float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE float sigmoid(float x) {
  float result = 1 + exp2(-1.44269504f * x);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(result));
  return result;
}

// x (1 + tanh(argument)) / 2, within 2^-12 of x. The unit that does such functions bounds a product's tail,
// and this takes it once.
INLINE float gate(float x, float argument) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(argument));
  return fmaf(0.5f * x, argument, 0.5f * x);
}

// The polynomial is a minimax fit that adds at most 2.6e-5 to that.
INLINE float gelu(float x) {
  const float square = fminf(x * x, 36.0f);
  return gate(x, x * (0.797507881f + square * (0.0370056495f - 0.000351517324f * square)));
}

INLINE float gelu_tanh(float x) { return gate(x, x * (0.797884561f + 0.0356774081f * x * x)); }

}  // namespace quick

template <class To, class From>
INLINE To same_bits(const From& from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
INLINE T* shared_pointer(unsigned address) {
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

// For operands that are not negative, which divide faster as unsigned.
template <class A, class B>
INLINE A quotient(A a, B b) {
  using Unsigned = typename Choice<sizeof(A) == 8, unsigned long long, unsigned>::Type;
  return A(Unsigned(a) / Unsigned(b));
}

template <class A>
INLINE A remainder_of(A a, A b) {
  return a - quotient(a, b) * b;
}

// Of the row that a product's tail is working on.
struct Statistics {
  float mean, scale;
};

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

template <class Index>
struct WindowAxisOf {
  int size, stride, dilation;
  Index pad_before, pad_after, input, output;
};

template <class T, class Index>
struct Matrix {
  T* first;
  Index row_stride, column_stride;
  INLINE T* at(Index row, Index column) const { return first + (row * row_stride + column * column_stride); }
  INLINE Matrix from(Index row, Index column) const { return {at(row, column), row_stride, column_stride}; }
};

#define KERNEL(...) \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) KERNEL_NAME(const __grid_constant__ Params p)
