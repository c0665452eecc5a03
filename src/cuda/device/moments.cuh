// A norm between two products needs no kernel: the first stores the sum and the sum of squares of every 32
// columns, and the second turns them into each row's statistics. Generated ahead of this: kTakesMoments,
// kMomentRuns, kIsCentered, kEpsilon, moments_in() and moments_out().

// `Lanes` neighbouring threads share the row, and all of a warp's threads must call it.
template <int Lanes>
INLINE Statistics row_statistics(const Params& p, Index row) {
  if constexpr (!kTakesMoments) return {};
  const float2* runs = reinterpret_cast<const float2*>(moments_in(p)) + row * kMomentRuns;
  float sum = 0, squares = 0;
  UNROLL for (int base = 0; base < kMomentRuns; base += Lanes) {
    const int run = base + threadIdx.x % Lanes;
    const float2 pair = kMomentRuns % Lanes == 0 || run < kMomentRuns ? runs[run] : float2{};
    sum += pair.x;
    squares += pair.y;
  }
  UNROLL for (int other = 1; other < Lanes; other *= 2) {
    sum += __shfl_xor_sync(~0u, sum, other);
    squares += __shfl_xor_sync(~0u, squares, other);
  }
  constexpr float kShare = 1.0f / (32 * (kMomentRuns > 0 ? kMomentRuns : 1));
  const float mean = kIsCentered ? sum * kShare : 0.0f;
  return {mean, rsqrtf(fmaxf(squares * kShare - mean * mean, 0.0f) + float(kEpsilon))};
}

// `Lanes` neighbouring threads hold 32 columns, and all of a warp's threads must call it.
template <int Lanes>
INLINE void store_moments(const Params& p, Index row, Index column, float2 own, bool is_inside) {
  // Even lanes gather the sums and odd ones the squares, which halves the exchanges.
  const int lane = threadIdx.x % Lanes;
  float total = (lane % 2 == 0 ? own.x : own.y) + __shfl_xor_sync(~0u, lane % 2 == 0 ? own.y : own.x, 1);
  UNROLL for (int other = 2; other < Lanes; other *= 2) total += __shfl_xor_sync(~0u, total, other);
  if (is_inside && lane < 2)
    moments_out(p)[(row * quotient(columns(p), 32) + quotient(column, 32)) * 2 + lane] = total;
}
