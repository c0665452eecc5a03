// Hopper's asynchronous machinery: transaction barriers, the tensor copy engine and warpgroup
// products. Barriers and shared-memory destinations are 32-bit shared addresses.

INLINE void barrier_init(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

INLINE void barrier_arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void barrier_arrive_expecting(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

INLINE void barrier_wait(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; "
      "}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

INLINE void barrier_arrive_remote(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Stores 16 bytes in another block and counts them on its barrier.
INLINE void send(unsigned address, unsigned barrier, uint4 words) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
          address),
      "r"(barrier), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
      : "memory");
}

INLINE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Brings this block's share of a range into the L2 cache.
INLINE void prefetch_share(const char* first, int bytes) {
  const int share = (bytes / gridDim.x + 128) & ~127;
  const int begin = blockIdx.x * share;
  const int size = smaller(share, (bytes & ~15) - begin);
  if (size > 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first + begin), "r"(size) : "memory");
}

#define TENSOR_COPY(rank, mode) \
  "cp.async.bulk.tensor." rank ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"

// With Blocks above 1, the box lands in that many blocks of the cluster.
template <int Blocks = 1>
INLINE void copy_box(unsigned to, unsigned barrier, const TensorMap& map, int x, int y) {
  if constexpr (Blocks == 1) {
    asm volatile(TENSOR_COPY("2d", "") " [%0], [%2, {%3, %4}], [%1];" ::"r"(to), "r"(barrier), "l"(&map),
                 "r"(x), "r"(y)
                 : "memory");
  } else {
    asm volatile(TENSOR_COPY("2d", "") ".multicast::cluster [%0], [%2, {%3, %4}], [%1], %5;" ::"r"(to),
                 "r"(barrier), "l"(&map), "r"(x), "r"(y), "h"((unsigned short)((1 << Blocks) - 1))
                 : "memory");
  }
}

// The same for a five-dimensional box that is whole along its middle three.
template <int Blocks = 1>
INLINE void copy_deep_box(unsigned to, unsigned barrier, const TensorMap& map, int x, int y) {
  if constexpr (Blocks == 1) {
    asm volatile(TENSOR_COPY("5d", "") " [%0], [%2, {%3, %5, %5, %5, %4}], [%1];" ::"r"(to), "r"(barrier),
                 "l"(&map), "r"(x), "r"(y), "r"(0)
                 : "memory");
  } else {
    asm volatile(
        TENSOR_COPY("5d", "") ".multicast::cluster [%0], [%2, {%3, %5, %5, %5, %4}], [%1], %6;" ::"r"(to),
        "r"(barrier), "l"(&map), "r"(x), "r"(y), "r"(0), "h"((unsigned short)((1 << Blocks) - 1))
        : "memory");
  }
}

// Rows of one head from a tensor of columns, rows, heads and batches.
INLINE void copy_head_box(unsigned to, unsigned barrier, const TensorMap& map, int column, int row, int head,
                          int batch) {
  asm volatile(TENSOR_COPY("4d", "") " [%0], [%2, {%3, %4, %5, %6}], [%1];" ::"r"(to), "r"(barrier),
               "l"(&map), "r"(column), "r"(row), "r"(head), "r"(batch)
               : "memory");
}

// One filter tap, (dx, dy), of consecutive windows from the one whose corner is at (x, y) of an image.
INLINE void copy_windows(unsigned to, unsigned barrier, const TensorMap& map, int channel, int x, int y,
                         int image, unsigned short dx, unsigned short dy) {
  asm volatile(TENSOR_COPY("4d", ".im2col") " [%0], [%2, {%3, %4, %5, %6}], [%1], {%7, %8};" ::"r"(to),
               "r"(barrier), "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(dx), "h"(dy)
               : "memory");
}

// Describes rows of 128 bytes in the 128-byte swizzle, eight rows to 1,024 bytes.
INLINE unsigned long long tile_descriptor(unsigned address) {
  return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

INLINE void products_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void products_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
INLINE void products_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving uses of an accumulator across the waits.
template <int N>
INLINE void pin(float (&values)[N]) {
  UNROLL for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}
template <int N>
INLINE void pin(int (&values)[N]) {
  UNROLL for (int& value : values) asm volatile("" : "+r"(value)::"memory");
}
