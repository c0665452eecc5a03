#include <cmath>

#include "onnx/operators/attention.h"
#include "onnx/operators/families.h"
#include "onnx/operators/indexing.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/slicing.h"

namespace tenon::onnx {
namespace {

void refuse_attributes(const Call& call, std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) {
    if (call.flag(flag)) fail(Status::not_supported, "attribute '{}' is not supported", flag);
  }
}

void refuse_inputs_from(const Call& call, int first) {
  for (int input = first; input < call.input_count(); ++input) {
    if (call.has(input))
      fail(Status::not_supported, "input {} ('{}') is not supported", input, call.node().inputs[input]);
  }
}

void read_scale(const Call& call, Attend& attend) {
  if (call.real("scale", 0) != 0) attend.scale = call.real("scale");
}

/// From lengths [batch], ends and then starts [2 * batch], or flags [batch, keys] or [batch, queries, keys].
Expr visible_keys(const Expr& mask, const Attend& attend) {
  if (mask.rank() == 2) return (mask > 0).unsqueeze(1).unsqueeze(1);
  if (mask.rank() == 3) return (mask > 0).unsqueeze(1);
  if (mask.rank() != 1) fail(Status::not_supported, "a mask of shape {} is not supported", mask.shape());
  const Extent& batch = attend.query.dim(0);
  const Expr keys = iota(mask.builder(), attend.key.dim(2)).cast(mask.type());
  if (mask.dim(0) != 2 * batch) return keys < mask.reshape({batch, 1, 1, 1});
  const Expr bounds = mask.reshape({2, batch, 1, 1, 1});
  return (keys < bounds.at(0, 0)) & (keys >= bounds.at(0, 1));
}

/// What Attention and MultiHeadAttention share, once keys and values include the past.
Expr attend_with_masks(const Call& call, Attend attend, const Expr& key_mask, const Expr& bias,
                       const Extent& past_length) {
  read_scale(call, attend);
  if (call.flag("unidirectional")) attend.causal_offset = past_length;
  if (key_mask)
    attend.add_mask(additive_mask(visible_keys(key_mask, attend), call.real("mask_filter_value", -10000)));
  attend.add_mask(bias);
  return merge_heads(attend.result());
}

/// From queries, keys and values side by side; the past is [2, batch, heads, length, size].
Results self_attention(const Call& call, const Expr& projected, const Expr& key_mask, const Expr& past,
                       const Expr& bias) {
  refuse_attributes(call, {"do_rotary", "past_present_share_buffer"});
  const Extents sizes = call.has("qkv_hidden_sizes") ? ir::shape_of(call.integers("qkv_hidden_sizes"))
                                                     : Extents(3, ir::floor_div(projected.dim(2), 3));
  check(sizes.size() == 3, "qkv_hidden_sizes must have 3 elements");
  Exprs parts = split(projected, 2, sizes);
  for (Expr& part : parts) part = split_heads(part, call.positive("num_heads"));
  for (int i = 0; past && i < 2; ++i) parts[i + 1] = after_past(past.at(0, i), parts[i + 1]);
  const Expr y =
      attend_with_masks(call, {parts[0], parts[1], parts[2]}, key_mask, bias, past ? past.dim(3) : 0);
  return {y, call.wants(1) ? stack({parts[1], parts[2]}, 0) : Expr()};
}

Results packed_attention(Call& call) {
  const Expr projected = matmul(call[0], call[1]);
  return self_attention(call, call.has(2) ? projected + call[2] : projected, call.optional(3),
                        call.optional(4), call.optional(5));
}

Results quantized_attention(Call& call) {
  const Expr projected =
      scaled_matmul({call[0], call[3], call.optional(6)}, {call[1], call[4], call.optional(7)});
  return self_attention(call, projected.cast(call.peek(2).type()) + call[2], call.optional(5),
                        call.optional(8), {});
}

/// Query, key and value as [batch, heads, length, size], with their bias.
Exprs multi_head_parts(Call& call) {
  Exprs parts;
  Extent bias_start = 0;
  for (int input = 0; input < 3; ++input) {
    // A packed input is [batch, length, heads, parts, size].
    const int source = call.peek(0).rank() == 5 ? 0 : call.peek(1).rank() == 5 ? std::min(input, 1) : input;
    Expr x = call[source];
    if (x.rank() == 5) x = x.at(3, input - source).merge_axes(2, 2);
    if (x.rank() == 3 && call.has(3)) {
      x = x + call[3].slice(0, bias_start, x.dim(2));
      bias_start = bias_start + x.dim(2);
    }
    parts.push_back(x.rank() == 3 ? split_heads(x, call.positive("num_heads")) : x);
  }
  return parts;
}

Results multi_head_attention(Call& call) {
  refuse_inputs_from(call, 8);
  const Exprs parts = multi_head_parts(call);
  const Attend attend{parts[0], after_past(call.optional(6), parts[1]),
                      after_past(call.optional(7), parts[2])};
  const Extent past_length = call.has(6) ? call.peek(6).dim(2) : 0;
  return {attend_with_masks(call, attend, call.optional(4), call.optional(5), past_length), attend.key,
          attend.value};
}

Results group_query_attention(Call& call) {
  refuse_attributes(call, {"kv_cache_bit_width", "sliding_window_cache", "qk_output"});
  refuse_inputs_from(call, 11);
  if (call.integer("smooth_softmax", 0) == 1 || !call.flag("causal", true)) {
    fail(Status::not_supported, "only the plain causal softmax is supported");
  }
  const int64_t heads = call.positive("num_heads");
  const int64_t shared_heads = call.positive("kv_num_heads");
  const Exprs parts = call.has(1) ? Exprs{split_heads(call[0], heads), split_heads(call[1], shared_heads),
                                          split_heads(call[2], shared_heads)}
                                  : split(split_heads(call[0], heads + 2 * shared_heads), 1,
                                          {heads, shared_heads, shared_heads});
  Attend attend{parts[0], parts[1], parts[2]};
  const Extent length = attend.query.dim(2);
  const Extent total = call.size(6);
  // Each row of the batch has its own length. A first prompt starts at 0, and may be padded after its end.
  const Expr ends = call[5].cast(DataType::int64).along(0, 4) + 1;
  const Expr positions = where(ends.like(total) > length, ends - length, 0) + attend.query.positions(2);
  if (call.flag("do_rotary")) {
    const Expr rows = call.has(9) ? call[9].unsqueeze(1) : positions.squeeze(3);
    for (Expr* x : {&attend.query, &attend.key}) {
      *x = rotate_pairs(*x, call[7].take(0, rows), call[8].take(0, rows), call.flag("rotary_interleaved"));
    }
  }
  for (const auto& [past, current] : {std::pair(3, &attend.key), std::pair(4, &attend.value)}) {
    const Expr cache = call.has(past) ? call[past] : current->slice(2, 0, 0);
    *current = put_along(cache.pad(2, 0, ir::max(total - cache.dim(2), 0), 0), 2, positions, *current);
  }
  const Expr keys = iota(call.builder(), attend.key.dim(2));
  Expr is_visible = (keys <= positions) & (keys < ends);
  if (const int64_t window = call.integer("local_window_size", -1); window > 0)
    is_visible = is_visible & (keys > positions - window);
  attend.add_mask(additive_mask(is_visible, -INFINITY));
  if (call.has(10)) attend.add_mask(call[10].pad(3, 0, ir::max(keys.dim(0) - call.peek(10).dim(3), 0), 0));
  read_scale(call, attend);
  attend.softcap = call.real("softcap", 0);
  return {merge_heads(attend.result()), attend.key, attend.value};
}

Results microsoft_rotary_embedding(Call& call) {
  refuse_attributes(call, {"is_packed_batching"});
  const Expr input = call[0];
  const int64_t stated_heads = call.integer("num_heads", 0);
  const Expr x =
      input.rank() != 3
          ? input
          : split_heads(input, stated_heads > 0 ? stated_heads
                                                : ir::floor_div(input.dim(2), 2 * call.peek(2).dim(1)));
  // One number is the position of the first token.
  const Expr positions =
      call.peek(1).rank() == 2 ? call[1].unsqueeze(1) : call[1].reshape({}) + iota(call.builder(), x.dim(2));
  const int64_t stated_size = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int cache) {
    return call[cache]
        .take(0, positions)
        .slice(-1, 0, ir::floor_div(stated_size > 0 ? stated_size : x.dim(3), 2));
  };
  const Expr y = rotate_pairs(x, angles(2), angles(3), call.flag("interleaved"));
  return input.rank() == 3 ? merge_heads(y) : y;
}

constexpr Operator kOperators[] = {
    {"Attention", packed_attention, "No `do_rotary`, shared past buffer or 4-D mask."},
    {"GroupQueryAttention", group_query_attention,
     "No quantised cache, head sink, smooth softmax, Q/K norm or score output."},
    {"MultiHeadAttention", multi_head_attention, "No shared past buffer, cache indirection or score output."},
    {"QAttention", quantized_attention, "As Attention."},
    {"RotaryEmbedding", microsoft_rotary_embedding, "No packed batching."},
};

}  // namespace

OperatorFamily microsoft_attention_operators() { return {kMicrosoftDomain, kOperators}; }

}  // namespace tenon::onnx
