// Attention on Hopper's warpgroup products, fed by the copy engine. A warpgroup takes 64 queries and kKeys
// keys at a time; several blocks share a multiprocessor, so that one's softmax runs during another's
// products.

constexpr int kThreads = kGroups * 128;
constexpr int kQueries = kGroups * 64;
constexpr int kChunks = (kHeadSize + 63) / 64;  // A tile's rows are 64 elements, so wider heads take several.
constexpr int kQueryBytes = kQueries * 128;
constexpr int kKeyBytes = kKeys * 128;

struct Shared {
  unsigned base;
  INLINE unsigned has_keys(int stage) const { return base + 8 * stage; }
  INLINE unsigned has_values(int stage) const { return has_keys(2 + stage); }
  INLINE unsigned biases(int stage) const { return base + 1024 * (1 + stage); }
  INLINE unsigned queries(int chunk) const { return biases(2) + chunk * kQueryBytes; }
  INLINE unsigned keys(int stage, int chunk) const {
    return queries(kChunks) + (stage * 2 * kChunks + chunk) * kKeyBytes;
  }
  INLINE unsigned values(int stage, int chunk) const { return keys(stage, kChunks + chunk); }
};

// The queries come with the first keys.
INLINE void request(const Params& p, Shared shared, const Block<kQueries>& block, int step) {
  const int stage = step % 2, head = block.key_head(), first_key = block.start + step * kKeys;
  barrier_arrive_expecting(shared.has_keys(stage), kChunks * (kKeyBytes + (step == 0 ? kQueryBytes : 0)));
  UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
    if (step == 0)
      copy_head_box(shared.queries(chunk), shared.has_keys(0), p.maps[0], chunk * 64,
                    block.start + block.first_query, block.head, block.batch);
    copy_head_box(shared.keys(stage, chunk), shared.has_keys(stage), p.maps[1], chunk * 64, first_key, head,
                  block.batch);
  }
  barrier_arrive_expecting(shared.has_values(stage), kChunks * kKeyBytes);
  UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
    copy_head_box(shared.values(stage, chunk), shared.has_values(stage), p.maps[2], chunk * 64, first_key,
                  head, block.batch);
  }
}

// Element i of an accumulator is in the thread's row i / 2 % 2, at this column.
INLINE int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

struct Running {
  float peaks[2] = {-infinity(), -infinity()};
  float totals[2] = {};
  float sums[kChunks][kChunkColumns / 2] = {};

  // Turns scores into weights. Without a mask they are not yet scaled, and cannot be large enough to
  // overflow.
  INLINE void weigh(float (&scores)[kKeys / 2], bool is_first) {
    constexpr float kToBase2 = kHasMask ? kLog2E : kLog2E * kScale;
    float shifts[2];
    UNROLL for (int r = 0; r < 2; ++r) {
      float even = peaks[r], odd = -infinity();
      UNROLL for (int i = 2 * r; i < kKeys / 2; i += 4) even = fmaxf(even, scores[i]),
                                                        odd = fmaxf(odd, scores[i + 1]);
      const float peak = across_quad(fmaxf(even, odd), [](float a, float b) { return fmaxf(a, b); });
      shifts[r] = shift_for(peak);
      if (!is_first) {
        const float decay = quick::exp2((peaks[r] - shifts[r]) * kToBase2);
        totals[r] *= decay;
        UNROLL for (auto& chunk : sums) {
          UNROLL for (int i = 2 * r; i < kChunkColumns / 2; i += 4) chunk[i] *= decay, chunk[i + 1] *= decay;
        }
      }
      peaks[r] = peak;
    }
    UNROLL for (int i = 0; i < kKeys / 2; ++i) {
      const float shift = shifts[i / 2 % 2];
      scores[i] = quick::exp2(kHasMask ? (scores[i] - shift) * kToBase2
                                       : fmaf(scores[i], kToBase2, -shift * kToBase2));
      totals[i / 2 % 2] += scores[i];
    }
  }
};

INLINE void apply_mask(const Params& p, const Block<kQueries>& block, float (&scores)[kKeys / 2],
                       const float* biases, Index row, Index first_key) {
  if constexpr (kMaskIsPerKey) {
    UNROLL for (int i = 0; i < kKeys / 2; i += 4) {
      const float2 pair = *reinterpret_cast<const float2*>(biases + column_of(i));
      UNROLL for (int j = 0; j < 4; ++j) scores[i + j] =
          fmaf(scores[i + j], kScale, j % 2 == 0 ? pair.x : pair.y);
    }
  } else if constexpr (kHasMask) {
    const auto matrix = block.mask();
    UNROLL for (int r = 0; r < 2; ++r) {
      const float* first =
          matrix.at(smaller<Index>(row + r * 8, block.query_count - 1), first_key + column_of(0));
      const int left = smaller<Index>(block.key_count - first_key, kKeys) - column_of(0);
      UNROLL for (int i = 0; i < kKeys / 2; ++i) {
        const int distance = i / 4 * 8 + i % 2;
        if (i / 2 % 2 == r)
          scores[i] =
              fmaf(scores[i], kScale, distance < left ? first[distance * matrix.column_stride] : 0.0f);
      }
    }
  }
  if ((kMaskIsPerKey && !kIsCausal && !kIsPacked) ||
      block.is_visible(block.first_query, first_key + kKeys - 1))
    return;
  UNROLL for (int r = 0; r < 2; ++r) {
    const Index end =
        kIsCausal ? smaller<Index>(block.key_count, row + r * 8 + causal_offset(p) + 1) : block.key_count;
    const int left = smaller<Index>(end - first_key, kKeys) - column_of(0);
    UNROLL for (int i = 0; i < kKeys / 2; ++i) {
      if (i / 2 % 2 == r && i / 4 * 8 + i % 2 >= left) scores[i] = -infinity();
    }
  }
}

// Past a packed sequence lie other rows, whose NaN a weight of zero would not remove.
INLINE void clear_values(Shared shared, int stage, int first_row) {
  UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
    for (int i = first_row * 8 + threadIdx.x; i < kKeys * 8; i += kThreads)
      shared_pointer<uint4>(shared.values(stage, chunk))[i] = {};
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}

// Through the warp's own rows of the query tile, so that whole rows reach memory.
INLINE void store_rows(const Block<kQueries>& block, Shared shared, const Running& running) {
  const int lane = threadIdx.x % 32, first = threadIdx.x / 32 * 16;
  float scales[2];
  UNROLL for (int r = 0; r < 2; ++r) scales[r] =
      normaliser(across_quad(running.totals[r], [](float a, float b) { return a + b; }));
  const auto place = [&](int chunk, int row, int piece) {
    return shared.queries(chunk) + (first + row) * 128 + (piece ^ row % 8) * 16;
  };
  UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
    UNROLL for (int i = 0; i < kChunkColumns / 2; i += 8) {
      unsigned tiles[4];
      UNROLL for (int j = 0; j < 4; ++j) {
        tiles[j] = narrow_pair<Element>(running.sums[chunk][i + 2 * j] * scales[j % 2],
                                        running.sums[chunk][i + 2 * j + 1] * scales[j % 2]);
      }
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       place(chunk, lane % 16, i / 4 + lane / 16)),
                   "r"(tiles[0]), "r"(tiles[1]), "r"(tiles[2]), "r"(tiles[3])
                   : "memory");
    }
  }
  __syncwarp();
  constexpr int kPieces = kChunkColumns / 8;
  const auto matrix = block.output();
  UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
    UNROLL for (int i = 0; i < 16 * kPieces; i += 32) {
      const int row = (i + lane) / kPieces, piece = (i + lane) % kPieces;
      const Index query = block.first_query + first + row;
      if (query < block.query_count && chunk * 64 + piece * 8 < kHeadSize) {
        *reinterpret_cast<uint4*>(matrix.at(query, chunk * 64 + piece * 8)) =
            *shared_pointer<uint4>(place(chunk, row, piece));
      }
    }
  }
}

KERNEL(kThreads, kBlocksPerProcessor) {
  extern __shared__ __align__(1024) char memory[];
  const Shared shared{shared_address(memory)};
  const Block<kQueries> block(p);
  if (block.is_idle()) return;
  const int steps = block.key_end > 0 ? (int(block.key_end) + kKeys - 1) / kKeys : 0;
  const int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  const Index row = block.first_query + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  if (threadIdx.x == 0) {
    UNROLL for (const TensorMap& map : p.maps) prefetch_map(map);
    UNROLL for (int i = 0; i < 4; ++i) barrier_init(shared.has_keys(i), 1);
    publish_barriers();
  }
  __syncthreads();
  begin_kernel();
  if (threadIdx.x == 0) {
    ROLLED for (int step = 0; step < smaller(steps, 2); ++step) request(p, shared, block, step);
  }

  Running running;
  ROLLED for (int step = 0; step < steps; ++step) {
    const int stage = step % 2, phase = step / 2 % 2;
    const Index first_key = Index(step) * kKeys;
    float* const biases = shared_pointer<float>(shared.biases(stage));
    constexpr int kBiases = kMaskIsPerKey ? (kKeys + kThreads - 1) / kThreads : 0;
    float fetched[kBiases + 1];
    UNROLL for (int i = 0; i < kBiases; ++i) {
      const Index key = first_key + i * kThreads + threadIdx.x;
      fetched[i] = key < block.key_count ? *block.mask().at(0, key) : -infinity();
    }

    float scores[kKeys / 2];
    barrier_wait(shared.has_keys(stage), phase);
    products_begin();
    UNROLL for (int k = 0; k < (kHeadSize + 15) / 16; ++k) {
      multiply_keys(scores, tile_descriptor(shared.queries(k / 4) + group * 64 * 128) + k % 4 * 2,
                    tile_descriptor(shared.keys(stage, k / 4)) + k % 4 * 2, k > 0);
    }
    products_commit();
    UNROLL for (int i = 0; i < kBiases; ++i) biases[i * kThreads + threadIdx.x] = fetched[i];
    // Past this, every warp is done with the previous step's stage.
    if (kMaskIsPerKey || step > 0) __syncthreads();
    if (threadIdx.x == 0 && step > 0 && step + 1 < steps) request(p, shared, block, step + 1);
    products_wait<0>();
    pin(scores);

    apply_mask(p, block, scores, biases, row, first_key);
    running.weigh(scores, step == 0);
    unsigned weights[kKeys / 16][4];
    UNROLL for (int i = 0; i < kKeys / 4; ++i) weights[i / 4][i % 4] =
        narrow_pair<Element>(scores[2 * i], scores[2 * i + 1]);
    UNROLL for (auto& chunk : running.sums) pin(chunk);

    barrier_wait(shared.has_values(stage), phase);
    if (kIsPacked && first_key + kKeys > block.key_count)
      clear_values(shared, stage, block.key_count - first_key);
    products_begin();
    UNROLL for (int k = 0; k < kKeys / 16; ++k) {
      UNROLL for (int chunk = 0; chunk < kChunks; ++chunk) {
        multiply_values(running.sums[chunk], weights[k],
                        tile_descriptor(shared.values(stage, chunk)) + k * 128, 1);
      }
    }
    products_commit();
    products_wait<0>();
    UNROLL for (auto& chunk : running.sums) pin(chunk);
  }
  store_rows(block, shared, running);
}
