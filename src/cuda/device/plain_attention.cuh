// Attention in float32 arithmetic, for any floating type, head size and alignment. A warp takes kWarpQueries
// queries; its lanes take one key each for the scores, then one column in 32 of the values.

constexpr int kKeys = 32;
constexpr int kQueries = kWarps * kWarpQueries;
constexpr int kDepth = (kHeadSize + 3) / 4 * 4;
constexpr int kKeyPitch = kDepth | 4;  // An odd number of 16-byte words spreads the lanes over the banks.
constexpr int kLaneColumns = (kValueSize + 31) / 32;

template <int Rows, int Columns, int Pitch, class Source>
INLINE void stage(float* to, const Source& from, Index first, Index end) {
#pragma unroll 8
  for (int i = threadIdx.x; i < Rows * Pitch; i += kWarps * 32) {
    const int row = i / Pitch, column = i % Pitch;
    to[i] = first + row < end && column < Columns ? scalar::widen(*from.at(first + row, column)) : 0.0f;
  }
}

INLINE float4 four_at(const float* first) { return *reinterpret_cast<const float4*>(first); }

KERNEL(kWarps * 32) {
  extern __shared__ __align__(16) float memory[];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  float* const q = memory;
  float* const k = q + kQueries * kDepth;
  float* const v = k + kKeys * kKeyPitch;
  float* const weights = v + kKeys * kLaneColumns * 32 + warp * kWarpQueries * kKeys;
  const Block<kQueries> block(p);
  if (block.is_idle()) return;
  const Index first = block.first_query + warp * kWarpQueries;
  begin_kernel();
  stage<kQueries, kHeadSize, kDepth>(q, block.query(), block.first_query, block.query_count);

  float peaks[kWarpQueries], totals[kWarpQueries] = {}, sums[kWarpQueries][kLaneColumns] = {};
  UNROLL for (float& peak : peaks) peak = -infinity();
  for (Index start = 0; start < block.key_end; start += kKeys) {
    __syncthreads();
    stage<kKeys, kHeadSize, kKeyPitch>(k, block.key(), start, block.key_count);
    stage<kKeys, kValueSize, kLaneColumns * 32>(v, block.value(), start, block.key_count);
    __syncthreads();

    float scores[kWarpQueries] = {};
#pragma unroll 4
    for (int d = 0; d < kDepth; d += 4) {
      const float4 b = four_at(k + lane * kKeyPitch + d);
      UNROLL for (int r = 0; r < kWarpQueries; ++r) {
        const float4 a = four_at(q + (warp * kWarpQueries + r) * kDepth + d);
        scores[r] = fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, fmaf(a.w, b.w, scores[r]))));
      }
    }
    UNROLL for (int r = 0; r < kWarpQueries; ++r) {
      float score = -infinity();
      if (first + r < block.query_count && block.is_visible(first + r, start + lane)) {
        score = scores[r] * kScale + (kHasMask ? *block.mask().at(first + r, start + lane) : 0.0f);
      }
      float peak = fmaxf(peaks[r], score);
      UNROLL for (int other = 16; other > 0; other /= 2) peak =
          fmaxf(peak, __shfl_xor_sync(~0u, peak, other));
      const float decay = expf(peaks[r] - shift_for(peak));
      const float weight = expf(score - shift_for(peak));
      peaks[r] = peak;
      totals[r] = totals[r] * decay + weight;
      UNROLL for (float& sum : sums[r]) sum *= decay;
      weights[r * kKeys + lane] = weight;
    }
    __syncwarp();
#pragma unroll 2
    for (int t = 0; t < kKeys; t += 4) {
      UNROLL for (int r = 0; r < kWarpQueries; ++r) {
        const float4 w = four_at(weights + r * kKeys + t);
        UNROLL for (int c = 0; c < kLaneColumns; ++c) {
          const auto at = [&](int i) { return v[((t + i) * kLaneColumns + c) * 32 + lane]; };
          sums[r][c] = fmaf(w.x, at(0), fmaf(w.y, at(1), fmaf(w.z, at(2), fmaf(w.w, at(3), sums[r][c]))));
        }
      }
    }
  }

  UNROLL for (int r = 0; r < kWarpQueries; ++r) {
    UNROLL for (int other = 16; other > 0; other /= 2) totals[r] += __shfl_xor_sync(~0u, totals[r], other);
    UNROLL for (int c = 0; c < kLaneColumns; ++c) {
      if (first + r >= block.query_count || c * 32 + lane >= kValueSize) continue;
      const float result[1] = {sums[r][c] * normaliser(totals[r])};
      store<true>(block.output().at(first + r, c * 32 + lane), 1, result);
    }
  }
}
