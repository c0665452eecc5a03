#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

using Attention = KernelTest;

/// The softmax of one query's scores.
std::vector<double> weights_of(const ir::Attention& op, const std::vector<Array>& inputs, const Dims& query,
                               int64_t key_head) {
  std::vector<double> weights(inputs[1].shape[2], -HUGE_VAL);
  double largest = -HUGE_VAL;
  for (int64_t key = 0; key < std::ssize(weights); ++key) {
    if (op.causal_offset && key > query[2] + op.causal_offset->evaluate({})) break;
    double score = 0;
    for (int64_t d = 0; d < inputs[0].shape[3]; ++d) {
      score += inputs[0].at({query[0], query[1], query[2], d}) * inputs[1].at({query[0], key_head, key, d});
    }
    weights[key] =
        score * op.scale + (inputs.size() > 3 ? inputs[3].at({query[0], query[1], query[2], key}) : 0);
    largest = std::max(largest, weights[key]);
  }
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - largest);
  for (double& weight : weights) weight = op.zeroes_masked_rows && largest == -HUGE_VAL ? 0 : weight / total;
  return weights;
}

TEST_P(Attention, MatchesSoftmaxOfProducts) {
  const DataType type = flip() ? DataType::float32 : one_of({DataType::float16, DataType::bfloat16});
  const bool is_long = GetParam() % 30 == 0;
  const int64_t queries = is_long ? pick(384, 400) : pick(1, one_of({2, 20, 80}));
  const int64_t keys = is_long ? pick(384, 400) : pick(0, queries <= 20 && flip() ? 220 : 12);
  const bool is_small = queries * keys < 300;
  const int64_t batch = pick(1, is_small ? 2 : 1);
  const int64_t key_heads = is_long ? 2 : pick(1, is_small ? 2 : 1);
  const int64_t heads = key_heads * pick(1, is_long ? 1 : 2);
  const int64_t depth = pick(1, is_small ? 70 : (is_long ? 2 : 9));
  const int64_t value_depth = pick(1, is_small ? 70 : (is_long ? 2 : 9));
  std::vector inputs = {make(type, {batch, heads, queries, depth}, Layout::rows),
                        make(type, {batch, key_heads, keys, depth}, Layout::rows),
                        make(type, {batch, key_heads, keys, value_depth}, Layout::rows)};
  if (flip()) {
    Array& mask =
        inputs.emplace_back(make(DataType::float32, {batch, heads, queries, keys}, Layout::readable));
    const double hidden = flip() ? -HUGE_VAL : std::numeric_limits<float>::lowest();
    for_each_index(mask.shape, [&](const Dims& index) {
      if (index[2] == 1 || index[3] < keys / 2 || pick(0, 9) == 0) mask.set(index, hidden);
    });
  }
  ir::Attention op{.scale = 1 / std::sqrt(depth), .zeroes_masked_rows = flip()};
  if (flip()) op.causal_offset = one_of<int64_t>({0, keys - queries});
  const Array out = make(type, {batch, heads, queries, value_depth}, Layout::rows);
  run(op, inputs, {out});

  std::vector<double> weights;
  expect_values(out, [&](const Dims& index) {
    const int64_t key_head = index[1] / (heads / key_heads);
    if (index[3] == 0) weights = weights_of(op, inputs, index, key_head);
    double sum = 0;
    for (int64_t key = 0; key < keys; ++key)
      sum += weights[key] * inputs[2].at({index[0], key_head, key, index[3]});
    return sum;
  });
}

INSTANTIATE_TEST_SUITE_P(Seeds, Attention, ::testing::Range(0, 90));

}  // namespace
}  // namespace tenon::cpu::testing
