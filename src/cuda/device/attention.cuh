// What the attention kernels share. Generated ahead of this: Element, kHeadSize, kValueSize, kScale,
// kHasMask, kIsCausal, kZeroesMaskedRows, heads(), group_size(), queries(), keys(), causal_offset(), and
// matrix functions for query, key, value, mask and output.

constexpr float kLog2E = 1.44269504f;

// The queries of one head that a block handles.
template <int Queries>
struct Block {
  Index first_query;
  Index head;
  Index batch;
  Index key_end;  // No query of the block sees a key from here on.

  INLINE explicit Block(const Params& p) {
    const unsigned blocks = (queries(p) + Queries - 1) / Queries;
    const unsigned matrix = blockIdx.x / blocks;
    // Late queries see the most keys under a causal mask, so they start first.
    first_query = Index(blocks - 1 - blockIdx.x % blocks) * Queries;
    head = matrix % unsigned(heads(p));
    batch = matrix / unsigned(heads(p));
    key_end = kIsCausal ? smaller<Index>(keys(p), first_query + Queries + causal_offset(p)) : keys(p);
  }
  INLINE Index key_head(const Params& p) const { return quotient(head, group_size(p)); }
};

INLINE bool is_visible(const Params& p, Index query, Index key) {
  return key < keys(p) && (!kIsCausal || key <= query + causal_offset(p));
}

// What to subtract from scores whose largest is `peak`, so that a row with nothing visible yet stays finite.
INLINE float shift_for(float peak) { return peak == -infinity() ? 0.0f : peak; }

INLINE float normaliser(float total) {
  if (total == 0) return kZeroesMaskedRows ? 0.0f : not_a_number();
  return 1 / total;
}

// Over the four threads that hold one row of a tensor-core tile.
template <class Combine>
INLINE float across_quad(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0u, value, 1));
  return combine(value, __shfl_xor_sync(~0u, value, 2));
}
