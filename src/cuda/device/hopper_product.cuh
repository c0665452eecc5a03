// A matrix product or convolution on Hopper's tensor cores, with a generated tail.
//
// One thread feeds a ring of shared-memory stages through the copy engine, weights first and before the
// previous kernel ends. kGroups warpgroups multiply, either sharing a tile or taking turns on tiles of their
// own, so that one's tail hides behind the other's products. A cluster either splits K (kSplit) or shares
// weights (kShare).
//
// Generated ahead of this: those constants, Sum, rows(), live_rows(), columns(), channels(), k_steps(),
// multiply(), the tail, and for a convolution axis(). Sizes are parameters, so that one compiled kernel
// serves many layers.

constexpr int kRowBytes = 128;  // Of one step along K, which is kStepK elements.
constexpr int kTileRows = kTakesTurns ? kGroupRows : kGroupRows * kGroups;
constexpr int kLeftBytes = kTileRows * kRowBytes;
constexpr int kStageBytes = kLeftBytes + kTileColumns * kRowBytes;
constexpr int kCluster = kSplit * kShare;
constexpr int kSlabs = kGroupRows / 64;    // One instruction covers 64 rows.
constexpr int kBands = kTileColumns / 32;  // A thread holds 8 columns of each 32.
constexpr int kThreadRows = 2 * kSlabs;
constexpr int kUnits = kBands * kThreadRows;  // A unit is those 8 values of one row.
constexpr int kPartialBytes = kSplit > 1 ? kTileRows* kTileColumns * 4 : 0;

struct Shared {
  unsigned base;
  INLINE unsigned received() const { return base; }
  INLINE unsigned filled(int stage) const { return base + 16 + 16 * stage; }
  INLINE unsigned emptied(int stage) const { return filled(stage) + 8; }
  INLINE unsigned partials() const { return base + 1024; }
  INLINE unsigned left(int stage) const { return partials() + kPartialBytes + stage * kStageBytes; }
  INLINE unsigned right(int stage) const { return left(stage) + kLeftBytes; }
};

// As many as the launch left room for.
INLINE int stages() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return (bytes - Shared{0}.left(0)) / kStageBytes;
}

struct Ring {
  int size;
  int stage = 0;
  unsigned phase = 0;
  INLINE void advance() {
    if (++stage == size) stage = 0, phase ^= 1;
  }
  INLINE void skip(int steps) {
    const int laps = quotient(stage + steps, size);
    phase ^= laps & 1;
    stage += steps - laps * size;
  }
};

// This block's share: every `stride`-th tile from `first`, and a run of K steps in each.
struct Work {
  int rank = blockIdx.x % kCluster;
  int first = blockIdx.x / kCluster;
  int stride = gridDim.x / kCluster;
  int across;
  int tiles;
  int k_begin;
  int k_count;

  INLINE explicit Work(const Params& p) {
    across = (int(columns(p)) + kTileColumns - 1) / kTileColumns;
    tiles = across * ((int(live_rows(p)) + kTileRows * kShare - 1) / (kTileRows * kShare));
    const int part = kSplit > 1 ? rank : 0;
    k_begin = part * int(k_steps(p)) / kSplit;
    k_count = (part + 1) * int(k_steps(p)) / kSplit - k_begin;
  }
  INLINE int row(int tile) const {
    return (quotient(tile, across) * kShare + (kShare > 1 ? rank : 0)) * kTileRows;
  }
  INLINE int column(int tile) const { return (tile - quotient(tile, across) * across) * kTileColumns; }
};

// A position along K: a filter tap and a channel. A tap's last step may run into the next tap's weights,
// against channels that are read as zero.
struct Depth {
  int channel;
  int tap = 0;

  INLINE Depth(const Params& p, int step) : channel(step * kStepK) {
    if constexpr (IS_CONVOLUTION) {
      const int tap_steps = (int(channels(p)) + kStepK - 1) / kStepK;
      tap = quotient(step, tap_steps);
      channel = (step - tap * tap_steps) * kStepK;
    }
  }
  INLINE void advance(const Params& p) {
    channel += kStepK;
    if (IS_CONVOLUTION && channel >= int(channels(p))) channel = 0, ++tap;
  }
};

#if IS_CONVOLUTION
INLINE WindowAxis horizontal(const Params& p) { return axis(p, kAxes - 1); }
INLINE WindowAxis vertical(const Params& p) {
  return kAxes == 2 ? axis(p, 0) : WindowAxis{1, 1, 1, 0, 0, 1, 1};
}
#endif

// Copies the factors of one tile.
struct Loader {
  const Params& p;
  Shared shared;
  int row, column, share_offset, x, y, image;

  INLINE Loader(const Params& params, Shared memory, const Work& work, int tile)
      : p(params),
        shared(memory),
        row(work.row(tile)),
        column(work.column(tile)),
        share_offset(kShare > 1 ? work.rank * (kTileColumns / kShare) : 0) {
#if IS_CONVOLUTION
    const WindowAxis down = vertical(p), across = horizontal(p);
    const int line = quotient(row, int(across.output));
    image = quotient(line, int(down.output));
    x = (row - line * int(across.output)) * across.stride - across.pad_before;
    y = (line - image * int(down.output)) * down.stride - down.pad_before;
#endif
  }

  INLINE void left(int stage, Depth depth) const {
#if IS_CONVOLUTION
    const unsigned width = horizontal(p).size;
    copy_windows(shared.left(stage), shared.filled(stage), p.maps[0], depth.channel, x, y, image,
                 depth.tap % width * horizontal(p).dilation, depth.tap / width * vertical(p).dilation);
#else
    copy_box(shared.left(stage), shared.filled(stage), p.maps[0], depth.channel, row);
#endif
  }

  // Also announces the whole stage's bytes.
  INLINE void right(int stage, Depth depth) const {
    barrier_arrive_expecting(shared.filled(stage), kStageBytes);
    const int k = depth.tap * int(channels(p)) + depth.channel;
    const unsigned to = shared.right(stage) + share_offset * kRowBytes;
    if constexpr (kWidth == 8) {
      copy_deep_box<kShare>(to, shared.filled(stage), p.maps[1], k, (column + share_offset) / 32);
    } else {
      copy_box<kShare>(to, shared.filled(stage), p.maps[1], k, column + share_offset);
    }
  }
};

INLINE void produce(const Params& p, Shared shared, const Work& work) {
  Ring ring{stages()};
  const int early = smaller(work.k_count, ring.size);
  const Depth start(p, work.k_begin);
  const Loader first(p, shared, work, work.first);
  if constexpr (!kRightIsWeight) wait_for_predecessor();
  Depth depth = start;
  ROLLED for (int step = 0; step < early; ++step, depth.advance(p)) first.right(step, depth);
  wait_for_predecessor();
  let_successor_start();
  depth = start;
  ROLLED for (int step = 0; step < early; ++step, depth.advance(p), ring.advance()) first.left(step, depth);
  prefetch_share(p.upcoming, p.upcoming_bytes);

  ROLLED for (int tile = work.first, step = early; tile < work.tiles;
              tile += work.stride, step = 0, depth = start) {
    const Loader loader(p, shared, work, tile);
    ROLLED for (; step < work.k_count; ++step, depth.advance(p), ring.advance()) {
      barrier_wait(shared.emptied(ring.stage), ring.phase ^ 1);
      loader.right(ring.stage, depth);
      loader.left(ring.stage, depth);
    }
  }
}

// One thread's part of a tile. With kWidth 8, the copy engine has reordered the weights' rows so that the
// eight columns that the thread holds of each band are adjacent in the output.
struct Fragment {
  static constexpr int kRuns = 8 / kWidth;
  using Operands = Fetched[kThreadRows][kRuns];

  const Params& p;
  Index row;
  Index column;
  Sum sums[kSlabs][kTileColumns / 2];
  Statistics statistics[kThreadRows];

  INLINE Sum& value(int band, int r, int i) { return sums[r / 2][band * 16 + i / 2 * 4 + r % 2 * 2 + i % 2]; }
  INLINE Index row_of(int r) const { return row + r / 2 * 64 + r % 2 * 8; }
  INLINE Index column_of(int band, int run) const {
    const int quad = threadIdx.x % 4;
    return column + band * 32 + (kWidth == 8 ? quad * 8 : run * kWidth / 2 * 8 + quad * 2 + run * kWidth % 2);
  }

  // Clamped and not skipped, so that the rows share their loads of a bias.
  INLINE void fetch_band(int band, Operands& operands) const {
    UNROLL for (int r = 0; r < kThreadRows; ++r) {
      UNROLL for (int run = 0; run < kRuns; ++run) {
        operands[r][run] = fetch(p, smaller<Index>(row_of(r), rows(p) - 1),
                                 smaller<Index>(column_of(band, run), columns(p) - kWidth));
      }
    }
  }

  INLINE void finish_unit(int band, int r, const Operands& operands) {
    UNROLL for (int run = 0; run < kRuns; ++run) {
      Sum values[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = value(band, r, run * kWidth + i);
      const bool is_inside = row_of(r) < rows(p) && column_of(band, run) < columns(p);
      const float2 moments =
          is_inside ? finish(p, row_of(r), column_of(band, run), values, operands[r][run], statistics[r])
                    : float2{};
      if constexpr (kStoresMoments) store_moments<4>(p, row_of(r), column_of(band, run), moments, is_inside);
    }
  }
};

// Split K: each warp's units are dealt out to the cluster's blocks, which add the parts in rank order.
struct Exchange {
  Shared shared;
  int rank;
  int warp;

  INLINE int owner(int unit) const { return (warp * kUnits + unit) % kSplit; }
  INLINE unsigned slot(int unit, int sender) const {
    return shared.partials() + ((warp * kUnits + unit) / kSplit * kSplit + sender) * 1024 +
           threadIdx.x % 32 * 16;
  }

  INLINE void send_all(Fragment& f) const {
    UNROLL for (int unit = 0; unit < kUnits; ++unit) {
      if (owner(unit) == rank) continue;
      const int band = unit / kThreadRows, r = unit % kThreadRows;
      const unsigned to = in_block(slot(unit, rank), owner(unit));
      const unsigned barrier = in_block(shared.received(), owner(unit));
      UNROLL for (int i = 0; i < 8; i += 4) {
        Sum part[4];
        UNROLL for (int j = 0; j < 4; ++j) part[j] = f.value(band, r, i + j);
        send(to + i * 128, barrier, same_bits<uint4>(part));
      }
    }
  }

  INLINE void add_parts(Fragment& f, int band, int r) const {
    UNROLL for (int other = 1; other < kSplit; ++other) {
      const unsigned from = slot(band * kThreadRows + r, (rank + other) % kSplit);
      UNROLL for (int i = 0; i < 8; i += 4) {
        const auto part = *shared_pointer<Pack<Sum, 4>>(from + i * 128);
        UNROLL for (int j = 0; j < 4; ++j) f.value(band, r, i + j) += part[j];
      }
    }
  }
};

INLINE void release_stage(Shared shared, int stage) {
  const int thread = threadIdx.x % 128;
  if constexpr (kShare > 1) {
    if (thread % 32 == 0 && thread / 32 < kShare)
      barrier_arrive_remote(in_block(shared.emptied(stage), thread / 32));
  } else {
    if (thread == 0) barrier_arrive(shared.emptied(stage));
  }
}

INLINE void consume(const Params& p, Shared shared, const Work& work, int group) {
  const int group_row = kTakesTurns ? 0 : group * kGroupRows;
  const int thread_row = group_row + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
  const int turn = kTakesTurns ? group : 0;
  const int tile_stride = work.stride * (kTakesTurns ? kGroups : 1);
  Ring ring{stages()};
  if (turn > 0) ring.skip(work.k_count);
  if constexpr (!kFetchesOnlyWeights) wait_for_predecessor();

  ROLLED for (int tile = work.first + turn * work.stride; tile < work.tiles; tile += tile_stride) {
    Fragment fragment{p, work.row(tile) + thread_row, work.column(tile)};
    Fragment::Operands operands[kEarlyBands];
    UNROLL for (int band = 0; band < kEarlyBands; ++band) fragment.fetch_band(band, operands[band]);
    UNROLL for (int r = 0; r < kThreadRows; ++r) {
      fragment.statistics[r] = row_statistics<4>(p, smaller<Index>(fragment.row_of(r), rows(p) - 1));
    }

    // A barrier's parity is only good for one lap of the ring, so a group waits for its turn before looking
    // at it.
    if (kTakesTurns && tile != work.first) asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory");
    int previous = 0;
    ROLLED for (int step = 0; step < work.k_count; ++step, ring.advance()) {
      barrier_wait(shared.filled(ring.stage), ring.phase);
      const auto left = tile_descriptor(shared.left(ring.stage) + group_row * kRowBytes);
      const auto right = tile_descriptor(shared.right(ring.stage));
      products_begin();
      UNROLL for (int k = 0; k < kRowBytes / 32; ++k) {
        UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
          multiply(fragment.sums[slab], left + slab * (64 * kRowBytes / 16) + 2 * k, right + 2 * k,
                   step > 0 || k > 0);
        }
      }
      products_commit();
      products_wait<1>();
      if (step > 0) release_stage(shared, previous);
      previous = ring.stage;
    }
    if constexpr (kTakesTurns) {
      if (tile + work.stride < work.tiles) asm volatile("bar.arrive %0, 256;" ::"r"(2 - group) : "memory");
      ring.skip(work.k_count);
    }
    products_wait<0>();
    UNROLL for (auto& slab : fragment.sums) pin(slab);
    release_stage(shared, previous);

    // The left factor has arrived, so the predecessor has ended and stores are safe.
    const Exchange exchange{shared, work.rank, int(threadIdx.x / 32)};
    if constexpr (kSplit > 1) {
      exchange.send_all(fragment);
      barrier_wait(shared.received(), 0);
    }
    UNROLL for (int band = 0; band < kBands; ++band) {
      UNROLL for (int r = 0; r < kThreadRows; ++r) {
        if constexpr (kSplit > 1) {
          if (exchange.owner(band * kThreadRows + r) != work.rank) continue;
          exchange.add_parts(fragment, band, r);
        }
        fragment.finish_unit(band, r, operands[band % kEarlyBands]);
      }
      if (band + kEarlyBands < kBands) fragment.fetch_band(band + kEarlyBands, operands[band % kEarlyBands]);
    }
  }
}

KERNEL(kThreads, kBlocksPerProcessor) {
  extern __shared__ __align__(1024) char memory[];
  const Shared shared{shared_address(memory)};
  const Work work(p);
  if (kHasPackedRows && work.first >= work.tiles) return;
  const int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  const bool is_producer = threadIdx.x == kGroups * 128;
  if (is_producer) {
    prefetch_map(p.maps[0]);
    prefetch_map(p.maps[1]);
    ROLLED for (int stage = 0; stage < stages(); ++stage) {
      barrier_init(shared.filled(stage), 1);
      barrier_init(shared.emptied(stage), (kTakesTurns ? 1 : kGroups) * kShare);
    }
    if constexpr (kSplit > 1) {
      barrier_init(shared.received(), 1);
      barrier_arrive_expecting(shared.received(), kPartialBytes / kSplit * (kSplit - 1));
    }
    publish_barriers();
  }
  __syncthreads();
  if constexpr (kCluster > 1) cluster_arrive();

  if (group == kGroups) {
    if constexpr (kMovesRegisters)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kGroups == 2 ? 40 : 32));
    if constexpr (kShare > 1) cluster_wait();
    if (is_producer) produce(p, shared, work);
  } else {
    if constexpr (kMovesRegisters) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
    if constexpr (kCluster > 1) cluster_wait();
    consume(p, shared, work, group);
  }
  // A block must outlive its partner's arrivals on its barriers.
  if constexpr (kShare > 1) {
    cluster_arrive();
    cluster_wait();
  }
}
