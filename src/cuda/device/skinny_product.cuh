// A product of a few rows, where the time goes into reading weights. A block takes kColumns columns and eight
// rows, its warps split K, and most weights reach registers before the previous kernel ends. Generated ahead
// of this: Element, kColumns, kWarps, kDepth, kRightIsWeight, rows(), columns(), left(), right() and the
// tail.

constexpr int kTiles = kColumns / 16;
constexpr int kSteps = (kDepth + 32 * kWarps - 1) / (32 * kWarps);
constexpr int kEarlySteps = smaller(kSteps, 10 / kTiles);

// Eight elements along K. Both factors deal them out alike, which is all that a sum needs.
using Piece = Pack<Element, 8>;
using Weights = Piece[2 * kTiles];

INLINE int depth_of(int step) { return (step * kWarps + threadIdx.x / 32) * 32 + threadIdx.x % 4 * 8; }
INLINE bool is_within(int step) { return kDepth % (32 * kWarps) == 0 || depth_of(step) < kDepth; }

INLINE void load_weights(const Params& p, Index first_column, int step, Weights& weights) {
  UNROLL for (int i = 0; i < 2 * kTiles; ++i) {
    const Index column = smaller<Index>(first_column + i * 8 + threadIdx.x % 32 / 4, columns(p) - 1);
    weights[i] = is_within(step) ? right(p, column, depth_of(step)) : Piece{};
  }
}

INLINE void add_step(const Params& p, Index first_row, int step, const Weights& weights,
                     float (&sums)[kTiles][4]) {
  const Index row = smaller<Index>(first_row + threadIdx.x % 32 / 4, rows(p) - 1);
  const Piece x = is_within(step) ? left(p, row, depth_of(step)) : Piece{};
  UNROLL for (int tile = 0; tile < kTiles; ++tile) {
    const auto &upper = weights[2 * tile].words, &lower = weights[2 * tile + 1].words;
    UNROLL for (int i = 0; i < 4; i += 2) {
      multiply_add<Element>(sums[tile], {upper[i], lower[i], upper[i + 1], lower[i + 1]}, x.words[i],
                            x.words[i + 1]);
    }
  }
}

KERNEL(kWarps * 32) {
  const unsigned down = (rows(p) + 7) / 8;
  const Index first_row = blockIdx.x % down * 8, first_column = Index(blockIdx.x / down) * kColumns;
  let_successor_start();
  if constexpr (!kRightIsWeight) wait_for_predecessor();
  Weights early[kEarlySteps];
  UNROLL for (int step = 0; step < kEarlySteps; ++step) load_weights(p, first_column, step, early[step]);
  wait_for_predecessor();

  const int own_row = threadIdx.x / kColumns, own_column = threadIdx.x % kColumns;
  const Index row = smaller<Index>(first_row + own_row, rows(p) - 1);
  const Index column = smaller<Index>(first_column + own_column, columns(p) - 1);
  const Fetched fetched = fetch(p, row, column);
  float sums[kTiles][4] = {};
  UNROLL for (int step = 0; step < kEarlySteps; ++step) add_step(p, first_row, step, early[step], sums);
#pragma unroll 2
  for (int step = kEarlySteps; step < kSteps; ++step) {
    Weights weights;
    load_weights(p, first_column, step, weights);
    add_step(p, first_row, step, weights, sums);
  }
  const Statistics statistics = row_statistics<kColumns>(p, row);

  __shared__ float parts[kWarps][8][kColumns + 4];
  UNROLL for (int i = 0; i < 4 * kTiles; ++i) {
    parts[threadIdx.x / 32][threadIdx.x % 4 * 2 + i % 2][i / 2 * 8 + threadIdx.x % 32 / 4] =
        sums[i / 4][i % 4];
  }
  __syncthreads();
  if (own_row >= 8) return;
  float total[1] = {};
  UNROLL for (const auto& part : parts) total[0] += part[own_row][own_column];
  const bool is_inside = first_row + own_row < rows(p) && first_column + own_column < columns(p);
  const float2 moments = is_inside ? finish(p, row, column, total, fetched, statistics) : float2{};
  if constexpr (kStoresMoments) store_moments<kColumns>(p, row, column, moments, is_inside);
}
