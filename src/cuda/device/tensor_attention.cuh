// Attention on tensor cores with a running softmax, so that scores never reach memory. A warp takes kSlabs *
// 16 queries and kWarpKeys keys at a time. Where there are few queries, kKeyWarps warps share them and split
// the keys.

constexpr int kThreads = kQueryWarps * kKeyWarps * 32;
constexpr int kQueries = kQueryWarps * kSlabs * 16;
constexpr int kKeys = kKeyWarps * kWarpKeys;
constexpr int kPiece = 16 / sizeof(Element);
constexpr int kDepthSteps = (kHeadSize + 2 * kPiece - 1) / (2 * kPiece);
constexpr int kValueSteps = (kValueSize + 15) / 16;
// Rows take 16 bytes more than they need, which spreads a tile's rows over the banks.
constexpr int kKeyPitch = kDepthSteps * 32 + 16;
constexpr int kValuePitch = kValueSteps * 16 * sizeof(Element) + 16;
constexpr int kBufferBytes = kKeys * (kKeyPitch + kValuePitch);
constexpr int kRows = 2 * kSlabs;  // Of one thread.

template <int Rows, int Columns, int Pitch, class Source>
INLINE void stage(unsigned to, const Source& from, Index first, Index end) {
  constexpr int kPieces = Pitch / 16 - 1;
  UNROLL for (int base = 0; base < Rows * kPieces; base += kThreads) {
    const unsigned i = base + threadIdx.x;
    if (Rows * kPieces % kThreads != 0 && i >= Rows * kPieces) break;
    const int row = i / kPieces, piece = i % kPieces;
    const bool is_inside = first + row < end && piece * kPiece < Columns;
    copy_or_zero(to + row * Pitch + piece * 16,
                 is_inside ? from.at(first + row, piece * kPiece) : from.at(0, 0), is_inside);
  }
}

// A thread's part of the running result: row r is element pair r % 2 of slab r / 2.
struct Running {
  float peaks[kRows];
  float totals[kRows] = {};
  float sums[kSlabs][2 * kValueSteps][4] = {};

  // Moves row r to a larger peak, and returns what to subtract from new scores.
  INLINE float raise(int r, float candidate) {
    const float peak = fmaxf(peaks[r], candidate);
    const float decay = quick::exp2((peaks[r] - shift_for(peak)) * kLog2E);
    peaks[r] = peak;
    totals[r] *= decay;
    UNROLL for (auto& tile : sums[r / 2]) tile[r % 2 * 2] *= decay, tile[r % 2 * 2 + 1] *= decay;
    return shift_for(peak);
  }
};

using Scores = float[kSlabs][kWarpKeys / 8][4];

INLINE Index query_of(Index first, int r) { return first + r * 8 + threadIdx.x % 32 / 4; }
INLINE Index key_of(Index first, int tile, int i) { return first + tile * 8 + threadIdx.x % 4 * 2 + i % 2; }

INLINE void load_mask(const Block<kQueries>& block, Index first_query, Index first_key, Scores& biases) {
  const auto matrix = block.mask();
  UNROLL for (int r = 0; r < kRows; ++r) {
    const Index row = smaller<Index>(query_of(first_query, r), block.query_count - 1);
    UNROLL for (int tile = 0; tile < kWarpKeys / 8; ++tile) {
      UNROLL for (int i = 0; i < 2; ++i) {
        biases[r / 2][tile][r % 2 * 2 + i] =
            kHasMask ? *matrix.at(row, smaller<Index>(key_of(first_key, tile, i), block.key_count - 1))
                     : -0.0f;
      }
    }
  }
}

INLINE void add_narrow_values(Running& running, const Scores& scores, unsigned v) {
  const int lane = threadIdx.x % 32;
  UNROLL for (int pair = 0; pair < kWarpKeys / 16; ++pair) {
    unsigned weights[kSlabs][4];
    UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
      UNROLL for (int i = 0; i < 4; ++i) {
        const auto& tile = scores[slab][2 * pair + i / 2];
        weights[slab][i] = narrow_pair<Element>(tile[i % 2 * 2], tile[i % 2 * 2 + 1]);
      }
    }
    UNROLL for (int e = 0; e < kValueSteps; ++e) {
      unsigned b[4];
      load_tiles_transposed(b, v + (pair * 16 + lane % 16) * kValuePitch + e * 32 + lane / 16 * 16);
      UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_add<Element>(running.sums[slab][2 * e], weights[slab], b[0], b[1]);
        multiply_add<Element>(running.sums[slab][2 * e + 1], weights[slab], b[2], b[3]);
      }
    }
  }
}

// A thread's two keys are adjacent, where the product expects them four apart: the values are read to match.
INLINE void add_wide_values(Running& running, const Scores& scores, unsigned v) {
  const unsigned* first =
      shared_pointer<unsigned>(v + threadIdx.x % 4 * 2 * kValuePitch) + threadIdx.x % 32 / 4;
  UNROLL for (int tile = 0; tile < kWarpKeys / 8; ++tile) {
    UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
      const auto own = same_bits<uint4>(scores[slab][tile]);
      UNROLL for (int e = 0; e < 2 * kValueSteps; ++e) {
        const unsigned* value = first + tile * 2 * kValuePitch + e * 8;
        accumulate<float, kIsExact>(running.sums[slab][e], {own.x, own.z, own.y, own.w}, value[0],
                                    value[kValuePitch / 4]);
      }
    }
  }
}

INLINE void attend(const Block<kQueries>& block, Running& running,
                   const unsigned (&q)[kSlabs][kDepthSteps][4], const Scores& biases, unsigned k, unsigned v,
                   Index first_query, Index first_key) {
  const int lane = threadIdx.x % 32;
  Scores scores = {};
  UNROLL for (int pair = 0; pair < kWarpKeys / 16; ++pair) {
    UNROLL for (int d = 0; d < kDepthSteps; ++d) {
      unsigned b[4];
      load_tiles(b, k + (pair * 16 + lane / 16 * 8 + lane % 8) * kKeyPitch + d * 32 + lane / 8 % 2 * 16);
      UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
        accumulate<Element, kIsExact>(scores[slab][2 * pair], q[slab][d], b[0], b[1]);
        accumulate<Element, kIsExact>(scores[slab][2 * pair + 1], q[slab][d], b[2], b[3]);
      }
    }
  }

  const auto for_each_score = [&](int r, auto visit) {
    UNROLL for (int tile = 0; tile < kWarpKeys / 8; ++tile) {
      UNROLL for (int i = r % 2 * 2; i < r % 2 * 2 + 2; ++i) visit(scores[r / 2][tile][i], tile, i);
    }
  };
  const bool is_all_visible = block.is_visible(first_query, first_key + kWarpKeys - 1);
  UNROLL for (int r = 0; r < kRows; ++r) {
    for_each_score(
        r, [&](float& score, int tile, int i) { score = fmaf(score, kScale, biases[r / 2][tile][i]); });
    if (!is_all_visible) {
      for_each_score(r, [&](float& score, int tile, int i) {
        if (!block.is_visible(query_of(first_query, r), key_of(first_key, tile, i))) score = -infinity();
      });
    }
    float peak = -infinity();
    for_each_score(r, [&](float score, int, int) { peak = fmaxf(peak, score); });
    const float shift = running.raise(r, across_quad(peak, [](float a, float b) { return fmaxf(a, b); }));
    for_each_score(r, [&](float& score, int, int) {
      score = quick::exp2((score - shift) * kLog2E);
      running.totals[r] += score;
    });
  }

  if constexpr (kSame<Element, float>) {
    add_wide_values(running, scores, v);
  } else {
    add_narrow_values(running, scores, v);
  }
}

INLINE void store_tile(const Block<kQueries>& block, Index row, int tile, float a, float b) {
  const int column = tile * 8 + threadIdx.x % 4 * 2;
  const float pair[2] = {a, b};
  if (row < block.query_count && column < kValueSize) store<true>(block.output().at(row, column), 1, pair);
}

// Merges the results of the warps that shared queries; each then stores some of the columns.
INLINE void merge_and_store(const Block<kQueries>& block, const Running& running, float4* memory,
                            Index first_query, int query_warp, int key_warp) {
  constexpr int kTiles = 2 * kValueSteps;
  const auto slot = [&](int warp, int item) -> float4& {
    return memory[((query_warp * kKeyWarps + warp) * (kTiles + 1) + item) * 32 + threadIdx.x % 32];
  };
  __syncthreads();
  slot(key_warp, kTiles) = {running.peaks[0], running.peaks[1], running.totals[0], running.totals[1]};
  UNROLL for (int tile = 0; tile < kTiles; ++tile) {
    const auto& sums = running.sums[0][tile];
    slot(key_warp, tile) = {sums[0], sums[1], sums[2], sums[3]};
  }
  __syncthreads();

  float peaks[2] = {-infinity(), -infinity()}, totals[2] = {}, shares[kKeyWarps][2];
  UNROLL for (int warp = 0; warp < kKeyWarps; ++warp) {
    peaks[0] = fmaxf(peaks[0], slot(warp, kTiles).x);
    peaks[1] = fmaxf(peaks[1], slot(warp, kTiles).y);
  }
  UNROLL for (int warp = 0; warp < kKeyWarps; ++warp) {
    const float4 part = slot(warp, kTiles);
    shares[warp][0] = quick::exp2((part.x - shift_for(peaks[0])) * kLog2E);
    shares[warp][1] = quick::exp2((part.y - shift_for(peaks[1])) * kLog2E);
    totals[0] += part.z * shares[warp][0];
    totals[1] += part.w * shares[warp][1];
  }
  const float upper = normaliser(totals[0]), lower = normaliser(totals[1]);
  UNROLL for (int base = 0; base < kTiles; base += kKeyWarps) {
    const int tile = base + key_warp;
    if (tile >= kTiles) break;
    float4 sum = {};
    UNROLL for (int warp = 0; warp < kKeyWarps; ++warp) {
      const float4 part = slot(warp, tile);
      sum = {sum.x + part.x * shares[warp][0], sum.y + part.y * shares[warp][0],
             sum.z + part.z * shares[warp][1], sum.w + part.w * shares[warp][1]};
    }
    store_tile(block, query_of(first_query, 0), tile, sum.x * upper, sum.y * upper);
    store_tile(block, query_of(first_query, 1), tile, sum.z * lower, sum.w * lower);
  }
}

KERNEL(kThreads, kSlabs* kValueSize * sizeof(Element) <= 128 && kThreads == 128 ? 3 : 1) {
  extern __shared__ float4 memory[];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int query_warp = warp / kKeyWarps, key_warp = warp % kKeyWarps;
  const Block<kQueries> block(p);
  if (block.is_idle()) return;
  const Index first_query = block.first_query + query_warp * kSlabs * 16;
  const unsigned queries_at = shared_address(memory);
  const auto keys_at = [&](int buffer) { return queries_at + kQueries * kKeyPitch + buffer * kBufferBytes; };
  const auto stage_keys = [&](int buffer, Index start) {
    stage<kKeys, kHeadSize, kKeyPitch>(keys_at(buffer), block.key(), start, block.key_count);
    stage<kKeys, kValueSize, kValuePitch>(keys_at(buffer) + kKeys * kKeyPitch, block.value(), start,
                                          block.key_count);
  };
  begin_kernel();
  stage<kQueries, kHeadSize, kKeyPitch>(queries_at, block.query(), block.first_query, block.query_count);
  if (block.key_end > 0) stage_keys(0, 0);

  Running running;
  UNROLL for (float& peak : running.peaks) peak = -infinity();
  unsigned q[kSlabs][kDepthSteps][4];
  int buffer = 0;
  for (Index start = 0; start < block.key_end; start += kKeys, buffer ^= 1) {
    const Index first_key = start + key_warp * kWarpKeys;
    Scores biases;
    load_mask(block, first_query, first_key, biases);
    await_copies();
    if (start + kKeys < block.key_end) stage_keys(buffer ^ 1, start + kKeys);
    if (start == 0) {
      UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
        const unsigned row =
            queries_at + ((query_warp * kSlabs + slab) * 16 + lane % 16) * kKeyPitch + lane / 16 * 16;
        UNROLL for (int d = 0; d < kDepthSteps; ++d) load_tiles(q[slab][d], row + d * 32);
      }
    }
    if (first_query < block.query_count && first_key < block.key_end) {
      attend(block, running, q, biases, keys_at(buffer) + key_warp * kWarpKeys * kKeyPitch,
             keys_at(buffer) + kKeys * kKeyPitch + key_warp * kWarpKeys * kValuePitch, first_query,
             first_key);
    }
  }
  if (block.key_end <= 0) await_copies();

  UNROLL for (float& total : running.totals) total =
      across_quad(total, [](float a, float b) { return a + b; });
  if constexpr (kKeyWarps > 1) {
    merge_and_store(block, running, memory, first_query, query_warp, key_warp);
  } else {
    UNROLL for (int r = 0; r < kRows; ++r) {
      const float scale = normaliser(running.totals[r]);
      UNROLL for (int tile = 0; tile < 2 * kValueSteps; ++tile) {
        const auto& sums = running.sums[r / 2][tile];
        store_tile(block, query_of(first_query, r), tile, sums[r % 2 * 2] * scale,
                   sums[r % 2 * 2 + 1] * scale);
      }
    }
  }
}
