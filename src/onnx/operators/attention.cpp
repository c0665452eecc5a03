#include "onnx/operators/attention.h"

#include <cmath>

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

/// Repeats key or value heads for each query head that shares them.
Expr for_each_query_head(const Expr& x, const Expr& query) {
  return x.repeat(1, ir::floor_div(query.dim(1), x.dim(1)));
}

Expr given_mask(const Expr& given, const Extent& key_count) {
  const Expr mask = given.type() == DataType::boolean ? additive_mask(given, -INFINITY) : given.floating();
  // A mask that is surely too short hides the remaining keys; any other must broadcast.
  const bool is_short = mask.rank() > 0 && mask.dim(-1) != 1 && ir::is_less(mask.dim(-1), key_count) == 1;
  return is_short ? mask.pad(-1, 0, key_count - mask.dim(-1), -INFINITY) : mask;
}

Results attention(Call& call) {
  const bool has_merged_heads = call.peek(0).rank() == 3;
  const auto heads = [&](int input, std::string_view count) {
    check(call.peek(input).rank() == (has_merged_heads ? 3 : 4),
          "query, key and value must all have rank 3 or 4");
    return has_merged_heads ? split_heads(call[input], call.positive(count)) : call[input];
  };
  Attend attend{heads(0, "q_num_heads"), after_past(call.optional(4), heads(1, "kv_num_heads")),
                after_past(call.optional(5), heads(2, "kv_num_heads"))};
  if (call.has("scale")) attend.scale = call.real("scale");
  if (call.flag("is_causal")) attend.causal_offset = call.has(4) ? call.peek(4).dim(2) : 0;
  attend.softcap = call.real("softcap", 0);
  const Extent& key_count = attend.key.dim(2);
  if (call.has(3)) attend.add_mask(given_mask(call[3], key_count));
  if (call.has(6))
    attend.add_mask(additive_mask(iota(call.builder(), key_count) < call[6].along(0, 4), -INFINITY));

  Expr y;
  Expr shown;
  if (call.wants(3) || attend.softcap > 0) {
    Exprs steps = {attend.scores()};
    steps.push_back(attend.masked(steps.back()));
    steps.push_back(attend.capped(steps.back()));
    steps.push_back(Attend::weights(steps.back()));
    y = attend.mixed(steps.back());
    const int64_t mode = call.integer("qk_matmul_output_mode", 0);
    check(mode >= 0 && mode < 4, "qk_matmul_output_mode must be 0 to 3, but it is {}", mode);
    shown = steps[mode].cast(y.type());
  } else {
    y = attend.result();
  }
  return {has_merged_heads ? merge_heads(y) : y, attend.key, attend.value, shown};
}

Results rotary_embedding(Call& call) {
  const Expr input = call[0];
  const Expr x = input.rank() == 3 ? split_heads(input, call.positive("num_heads")) : input;
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Extent pairs = ir::floor_div(stated > 0 ? stated : x.dim(3), 2);
  const auto angles = [&](int cache) {
    return (call.has(3) ? call[cache].take(0, call[3]) : call[cache]).slice(-1, 0, pairs).unsqueeze(1);
  };
  const Expr y = rotate_pairs(x, angles(1), angles(2), call.flag("interleaved"));
  return input.rank() == 3 ? merge_heads(y) : y;
}

constexpr Operator kOperators[] = {
    {"Attention", attention, "With `softcap` or the fourth output, the scores are stored in full."},
    {"RotaryEmbedding", rotary_embedding},
};

}  // namespace

Expr split_heads(const Expr& x, const Extent& heads) {
  return x.split_axis(2, {heads, ir::floor_div(x.dim(2), heads)}).permute({0, 2, 1, 3});
}

Expr merge_heads(const Expr& x) { return x.permute({0, 2, 1, 3}).merge_axes(2, 2); }

Expr after_past(const Expr& past, const Expr& current) { return past ? concat({past, current}, 2) : current; }

Expr additive_mask(const Expr& keeps, double penalty) {
  return where(keeps, scalar(keeps.builder(), DataType::float32, 0), penalty);
}

void Attend::add_mask(const Expr& more) {
  if (!more) return;
  const Expr wide = more.cast(ir::register_type(query.type()));
  mask = mask ? mask + wide : wide;
}

Expr Attend::result() const {
  if (softcap > 0 || !(scale || query.dim(3).constant())) return mixed(weights(masked(capped(scores()))));
  const double factor = scale ? *scale : 1 / std::sqrt(static_cast<double>(query.fixed_dim(3)));
  return query.with(query.builder().attention(query.value(), key.value(), value.cast(query.type()).value(),
                                              mask.value(), {factor, causal_offset, true}));
}

Expr Attend::scores() const {
  const Expr products = matmul(query.widened(), for_each_query_head(key, query).transposed().widened());
  return scale ? products * *scale : products / sqrt(products.like(query.dim(3)));
}

Expr Attend::masked(const Expr& scores) const {
  const Expr sum = mask ? scores + mask.cast(scores.type()).broadcast(scores.shape()) : scores;
  return causal_offset ? where(sum.positions(3) <= sum.positions(2) + *causal_offset, sum, -INFINITY) : sum;
}

// Hidden keys stay hidden.
Expr Attend::capped(const Expr& scores) const {
  return softcap > 0 ? where(equal(scores, -INFINITY), scores, tanh(scores / softcap) * softcap) : scores;
}

Expr Attend::weights(const Expr& scores) {
  return where(equal(scores.reduce(Reduction::max, {3}), -INFINITY), 0, softmax(scores, 3));
}

Expr Attend::mixed(const Expr& weights) const {
  return matmul(weights.cast(value.type()), for_each_query_head(value, query)).cast(query.type());
}

Expr rotate_pairs(const Expr& x, const Expr& cosines, const Expr& sines, bool is_interleaved) {
  const Extent& pairs = cosines.dim(-1);
  const int member_axis = is_interleaved ? -1 : -2;
  const Expr members =
      x.slice(-1, 0, 2 * pairs).split_axis(-1, is_interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const Expr signs = (iota(x.builder(), 2) * 2 - 1).cast(x.type()).along(member_axis, members.rank());
  const Expr rotated = (members * cosines.unsqueeze(member_axis) +
                        members.reversed(member_axis) * signs * sines.unsqueeze(member_axis))
                           .merge_axes(-2, 2);
  const Extent rest = x.dim(-1) - 2 * pairs;
  return rest == 0 ? rotated : concat({rotated, x.slice(-1, 2 * pairs, rest)}, -1);
}

OperatorFamily attention_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
