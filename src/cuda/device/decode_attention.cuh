// Attention for a single query, as in a decoder's step. kLanes threads share a key, and each has several keys
// in flight; the kSplit blocks of a cluster divide them. Generated ahead of this: those two and kThreads.

constexpr int kPiece = 16 / sizeof(Element);
constexpr int kKeysAtOnce = kThreads / kLanes;
constexpr int kInFlight = 4;
constexpr int kParts = kSplit * kThreads / 32;
using Piece = Pack<Element, kPiece>;

// A warp's result, before it is weighed against the others'.
struct Part {
  float peak, total, sums[kLanes * kPiece];
};

struct Running {
  float peak = -infinity(), total = 0, sums[kPiece] = {};

  // Moves to a larger peak, and returns what to subtract from new scores.
  INLINE float raise(float candidate) {
    const float raised = fmaxf(peak, candidate), decay = quick::exp2((peak - shift_for(raised)) * kLog2E);
    peak = raised;
    total *= decay;
    UNROLL for (float& sum : sums) sum *= decay;
    return shift_for(raised);
  }

  INLINE void merge_within_warp() {
    float highest = peak;
    UNROLL for (int other = kLanes; other < 32; other *= 2) highest =
        fmaxf(highest, __shfl_xor_sync(~0u, highest, other));
    raise(highest);
    UNROLL for (int other = kLanes; other < 32; other *= 2) {
      total += __shfl_xor_sync(~0u, total, other);
      UNROLL for (float& sum : sums) sum += __shfl_xor_sync(~0u, sum, other);
    }
  }
};

INLINE Running attend(const Block<1>& block, int rank, int column) {
  const auto piece = [&](const auto& matrix, Index row, int size) {
    return column < size ? load<kPiece, true>(matrix.at(row, column), 1) : Piece{};
  };
  const Piece q = piece(block.query(), block.first_query, kHeadSize);
  Running running;
  ROLLED for (Index base = rank * kKeysAtOnce; base < block.key_end;
              base += kInFlight * kSplit * kKeysAtOnce) {
    const auto key_of = [&](int i) { return base + i * kSplit * kKeysAtOnce + Index(threadIdx.x / kLanes); };
    Piece k[kInFlight], v[kInFlight];
    float scores[kInFlight];
    UNROLL for (int i = 0; i < kInFlight; ++i) {
      const Index key = smaller<Index>(key_of(i), block.key_end - 1);
      k[i] = piece(block.key(), key, kHeadSize);
      v[i] = piece(block.value(), key, kValueSize);
      scores[i] = kHasMask ? *block.mask().at(block.first_query, key) : 0.0f;
    }
    float peak = -infinity();
    UNROLL for (int i = 0; i < kInFlight; ++i) {
      float dot = 0;
      UNROLL for (int j = 0; j < kPiece; ++j) dot = fmaf(q[j], k[i][j], dot);
      UNROLL for (int other = 1; other < kLanes; other *= 2) dot += __shfl_xor_sync(~0u, dot, other);
      scores[i] = key_of(i) < block.key_end ? fmaf(dot, kScale, scores[i]) : -infinity();
      peak = fmaxf(peak, scores[i]);
    }
    const float shift = running.raise(peak);
    UNROLL for (int i = 0; i < kInFlight; ++i) {
      const float weight = quick::exp2((scores[i] - shift) * kLog2E);
      running.total += weight;
      UNROLL for (int j = 0; j < kPiece; ++j) running.sums[j] = fmaf(weight, v[i][j], running.sums[j]);
    }
  }
  return running;
}

KERNEL(kThreads) {
  __shared__ Part parts[kParts];
  const Block<1> block(p, blockIdx.x / kSplit);
  const int rank = blockIdx.x % kSplit, column = threadIdx.x % kLanes * kPiece;
  Part* own = &parts[rank * kThreads / 32 + threadIdx.x / 32];
  if constexpr (kSplit > 1) {
    // The first block must have started before the others write to it.
    cluster_arrive();
    own = in_block(own, 0);
  }
  begin_kernel();
  Running running = attend(block, rank, column);
  running.merge_within_warp();
  if constexpr (kSplit > 1) cluster_wait();
  if (threadIdx.x % 32 == 0) own->peak = running.peak, own->total = running.total;
  if (threadIdx.x % 32 < kLanes) {
    UNROLL for (int j = 0; j < kPiece; ++j) own->sums[column + j] = running.sums[j];
  }
  if constexpr (kSplit > 1) {
    cluster_sync();
  } else {
    __syncthreads();
  }
  if (rank != 0 || threadIdx.x >= kValueSize) return;

  float peak = -infinity(), total = 0, sum = 0;
  UNROLL for (const Part& part : parts) peak = fmaxf(peak, part.peak);
  UNROLL for (const Part& part : parts) {
    const float share = quick::exp2((part.peak - shift_for(peak)) * kLog2E);
    total = fmaf(share, part.total, total);
    sum = fmaf(share, part.sums[threadIdx.x], sum);
  }
  const float result[1] = {sum * normaliser(total)};
  store<true>(block.output().at(block.first_query, threadIdx.x), 1, result);
}
