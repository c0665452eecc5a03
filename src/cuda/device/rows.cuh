// Work on rows, with kLanes threads to a row in each of the kBlocks blocks of a cluster. Generated ahead of
// this: those two, kThreads, kRowsAreAdjacent, kWidth, the register type Real, rows(), columns(), read() and
// the tail's fetch() and finish().

constexpr int kRowsPerBlock = kThreads / kLanes;

template <class T>
INLINE T exchange(T value, int lane_mask) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  UNROLL for (unsigned& word : words) word = __shfl_xor_sync(~0u, word, lane_mask);
  memcpy(&value, words, sizeof(T));
  return value;
}

// A thread's share of a row. Threads past the last row repeat it without storing, so that all reach the
// barriers.
struct Row {
  int slot = kRowsAreAdjacent ? threadIdx.x % kRowsPerBlock : threadIdx.x / kLanes;
  int lane = kRowsAreAdjacent ? threadIdx.x / kRowsPerBlock : threadIdx.x % kLanes;
  Index index = Index(blockIdx.x / kBlocks) * kRowsPerBlock + slot;
  bool is_real;
  Index length;

  INLINE explicit Row(const Params& p) : is_real(index < rows(p)), length(columns(p)) {
    index = smaller<Index>(index, rows(p) - 1);
  }

  INLINE bool stores_result() const { return is_real && lane == 0 && blockIdx.x % kBlocks == 0; }
  INLINE Index column(Index step) const {
    return ((step * kBlocks + Index(blockIdx.x % kBlocks)) * kLanes + lane) * kWidth;
  }

  // Gives every lane the combination of all lanes' values, in a fixed order.
  template <class Kind, class T>
  INLINE T combine(T value) const {
    constexpr int kInWarp = kRowsAreAdjacent ? 1 : smaller(kLanes, 32);
    constexpr int kParts = kLanes / kInWarp;
    UNROLL for (int mask = kInWarp / 2; mask > 0; mask /= 2) value =
        Kind::combine(value, exchange(value, mask));
    if constexpr (kParts > 1) {
      __shared__ T parts[kParts][kRowsPerBlock];
      __syncthreads();
      if (lane % kInWarp == 0) parts[lane / kInWarp][slot] = value;
      __syncthreads();
      value = parts[0][slot];
      for (int part = 1; part < kParts; ++part) value = Kind::combine(value, parts[part][slot]);
    }
    if constexpr (kBlocks > 1) {
      __shared__ T totals[kRowsPerBlock];
      if (lane == 0) totals[slot] = value;
      cluster_sync();
      value = *in_block(&totals[slot], 0);
      UNROLL for (int rank = 1; rank < kBlocks; ++rank) value =
          Kind::combine(value, *in_block(&totals[slot], rank));
      // No block may end, or store again, while another reads.
      cluster_sync();
    }
    return value;
  }
};

// The row's elements, for several passes: in registers where kCachedSteps covers it, else read again each
// time.
struct Elements {
  const Params& p;
  const Row& row;
  decltype(read(p, 0, 0)) cached[kCachedSteps > 0 ? kCachedSteps : 1];

  INLINE Elements(const Params& params, const Row& share) : p(params), row(share) {
    UNROLL for (int step = 0; step < kCachedSteps; ++step) {
      if (row.column(step) < row.length) cached[step] = read(p, row.index, row.column(step));
    }
  }

  // Calls visit(step, pack).
  template <class Visit>
  INLINE void for_each(Visit visit) const {
    if constexpr (kCachedSteps > 0) {
      UNROLL for (int step = 0; step < kCachedSteps; ++step) {
        if (row.column(step) < row.length) visit(step, cached[step]);
      }
    } else {
#pragma unroll 4
      for (Index step = 0; row.column(step) < row.length; ++step)
        visit(step, read(p, row.index, row.column(step)));
    }
  }

  template <class Kind, class Term>
  INLINE Real reduce(Term term) const {
    Real result = Kind::template identity<Real>();
    for_each([&](Index, const auto& pack) {
      UNROLL for (int i = 0; i < kWidth; ++i) result = Kind::combine(result, term(Real(pack[i])));
    });
    return row.combine<Kind>(result);
  }

  // Stores the tail of map(element); operands(step) gives the tail's other operands.
  template <class Map, class Operands>
  INLINE void transform(Map map, Operands operands) const {
    for_each([&](Index step, const auto& pack) {
      Real values[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = map(Real(pack[i]));
      if (row.is_real) finish(p, row.index, row.column(step), values, operands(step));
    });
  }
};
