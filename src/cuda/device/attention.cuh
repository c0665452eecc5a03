// What the attention kernels share. Generated ahead of this: Element, kHeadSize, kValueSize, kScale,
// kHasMask, kIsCausal, kIsPacked, kZeroesMaskedRows, heads(), group_size(), queries(), keys(),
// causal_offset(), and the functions query_matrix() to output_matrix().

constexpr float kLog2E = 1.44269504f;

// The queries of one head that a block handles.
template <int Queries>
struct Block {
  const Params& p;
  Index first_query;
  Index head;
  Index batch;
  Index start = 0;  // Packed sequences all lie in batch 0, each from its own row.
  Index query_count = queries(p);
  Index key_count = keys(p);
  Index key_end;  // No query of the block sees a key from here on.

  INLINE explicit Block(const Params& params, unsigned number = blockIdx.x) : p(params) {
    const unsigned blocks = (queries(p) + Queries - 1) / Queries;
    const unsigned matrix = number / blocks;
    // Late queries see the most keys under a causal mask, so they start first.
    first_query = Index(blocks - 1 - number % blocks) * Queries;
    head = matrix % unsigned(heads(p));
    batch = matrix / unsigned(heads(p));
    if constexpr (kIsPacked) {
      wait_for_predecessor();
      const auto end_of = [&](Index b) {
        return b < 0 ? 0 : p.row_ends ? p.row_ends[b] : (b + 1) * queries(p);
      };
      start = end_of(batch - 1);
      query_count = key_count = end_of(batch) - start;
      batch = 0;
    }
    key_end = kIsCausal ? smaller<Index>(key_count, first_query + Queries + causal_offset(p)) : key_count;
  }

  INLINE bool is_idle() const { return kIsPacked && first_query >= query_count; }
  INLINE bool is_visible(Index query, Index key) const {
    return key < key_count && (!kIsCausal || key <= query + causal_offset(p));
  }
  INLINE Index key_head() const { return quotient(head, group_size(p)); }
  INLINE auto query() const { return query_matrix(p, batch, head).from(start, 0); }
  INLINE auto key() const { return key_matrix(p, batch, key_head()).from(start, 0); }
  INLINE auto value() const { return value_matrix(p, batch, key_head()).from(start, 0); }
  INLINE auto mask() const { return mask_matrix(p, batch, head).from(0, start); }
  INLINE auto output() const { return output_matrix(p, batch, head).from(start, 0); }
};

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
