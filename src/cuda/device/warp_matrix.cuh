// Warp-wide tensor-core products of 16-bit and TF32 tiles, and the copies that feed them.

// Copies 16 bytes to shared memory in the background, or zeros if not `is_inside`.
INLINE void copy_or_zero(unsigned to, const void* from, bool is_inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(is_inside ? 16 : 0)
               : "memory");
#else
  const uint4 bytes = is_inside ? *static_cast<const uint4*>(from) : uint4{};
  *static_cast<uint4*>(__cvta_shared_to_generic(to)) = bytes;
#endif
}

// Returns when all of the block's copies have landed.
INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// Four 8x8 tiles; lane i gives the address of row i % 8 of tile i / 8.
INLINE void load_tiles(unsigned (&tiles)[4], unsigned row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"(row));
}

INLINE void load_tiles_transposed(unsigned (&tiles)[4], unsigned row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"(row));
}

// sums (16x8) += a (16 rows of 32 bytes) times b (8 columns of 32 bytes).
template <class T>
INLINE void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#if __CUDA_ARCH__ >= 800
#define MULTIPLY_ADD(depth, type)                                            \
  asm("mma.sync.aligned.m16n8k" depth ".row.col.f32." type "." type          \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : SUMS                                                                 \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kSame<T, Half>) {
    MULTIPLY_ADD("16", "f16");
  } else if constexpr (kSame<T, BFloat16>) {
    MULTIPLY_ADD("16", "bf16");
  } else {
    MULTIPLY_ADD("8", "tf32");
  }
#else
  UNROLL for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : SUMS
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// A float32 factor as its nearest TF32 value and the rest.
struct Split {
  unsigned high, low;
  INLINE Split(unsigned bits)
      : high((bits + 0x1000) & ~0x1fffu),
        low(same_bits<unsigned>(same_bits<float>(bits) - same_bits<float>(high))) {}
};

// multiply_add for any floating type. With IsExact, three products keep float32's precision.
template <class T, bool IsExact>
INLINE void accumulate(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (kSame<T, float>) {
    const Split x[4] = {a[0], a[1], a[2], a[3]}, y[2] = {b0, b1};
    const unsigned high[4] = {x[0].high, x[1].high, x[2].high, x[3].high};
    if constexpr (IsExact) {
      multiply_add<T>(sums, {x[0].low, x[1].low, x[2].low, x[3].low}, y[0].high, y[1].high);
      multiply_add<T>(sums, high, y[0].low, y[1].low);
    }
    multiply_add<T>(sums, high, y[0].high, y[1].high);
  } else {
    multiply_add<T>(sums, a, b0, b1);
  }
}
