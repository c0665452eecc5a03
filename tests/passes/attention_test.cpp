#include "passes/rewrite_check.h"

namespace tenon::passes {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
constexpr double kLowest = std::numeric_limits<float>::lowest();

using Step = std::function<Value*(Net&, Value*)>;

Value* unchanged(Net& /*b*/, Value* x) { return x; }

Value* guarded(Net& b, Value* weights) {
  return b.where(b.apply(ScalarOp::is_nan, {weights}), b.number(0), weights);
}

Value* is_earlier(Net& b) {
  return b.apply(ScalarOp::less_equal, {b.iota(b.s), b.reshape(b.iota(b.s), {b.s, 1})});
}

Value* is_token(Net& b) { return b.flags({b.n, 1, 1, b.s}); }

Rewritten attend(const Step& on_scores, const Step& on_weights = unchanged, const Options& options = {}) {
  return rewrite(
      [&](Net& b) {
        Value* query = b.mul(b.floats({b.n, 3, b.s, 8}), b.number(0.5));
        Value* scores = b.matmul(query, b.permute(b.floats(query->shape), {0, 1, 3, 2}));
        Value* weights = on_weights(b, b.softmax(on_scores(b, scores), {3}));
        return b.matmul(weights, b.floats(query->shape));
      },
      options);
}

TEST(Attention, TakesScalesAndMasksInAnyOrder) {
  const Rewritten result = attend([](Net& b, Value* scores) {
    Value* biased = b.add(b.floats({3, b.s, b.s}), b.div(scores, b.number(4)));
    return b.sub(b.mul(biased, b.number(3)), b.floats({b.n, 1, 1, b.s}));
  });
  EXPECT_EQ(result.kernels, "pointwise attention");
  EXPECT_TRUE(result.has("attention<scale 0.375>"));
}

TEST(Attention, KeepsWhatFullyMaskedRowsGive) {
  for (const double fill : {kMinusInfinity, kLowest, -1e9, -1e4}) {
    const Step select = [=](Net& b, Value* scores) { return b.where(is_token(b), scores, b.number(fill)); };
    EXPECT_TRUE(attend(select).has("attention<scale 0.5>"));
    EXPECT_TRUE(attend(select, guarded).has("attention<scale 0.5 zeroing masked rows>"));
  }
}

TEST(Attention, IsCausalOnlyWhereNoResultChanges) {
  const auto masked = [](double fill, bool is_padded) {
    return attend(
        [=](Net& b, Value* scores) {
          Value* visible =
              is_padded ? b.apply(ScalarOp::bit_and, {is_token(b), is_earlier(b)}) : is_earlier(b);
          return b.add(scores, b.where(visible, b.number(0), b.number(fill)));
        },
        guarded);
  };
  EXPECT_EQ(masked(kLowest, false).kernels, "attention");
  EXPECT_TRUE(masked(kMinusInfinity, true).has("causal 0"));
  EXPECT_TRUE(masked(kMinusInfinity, true).has("float32[n,1,1,s] = pointwise"));
  EXPECT_FALSE(masked(kLowest, true).has("causal"));
  EXPECT_FALSE(masked(-2, false).has("causal"));
}

TEST(Attention, FindsTheOffsetOfATriangle) {
  EXPECT_TRUE(
      attend([](Net& b, Value* scores) {
        Value* is_later = b.apply(ScalarOp::less_equal, {b.reshape(b.iota(b.s), {b.s, 1}), b.iota(b.s)});
        return b.where(is_later, b.number(kMinusInfinity), scores);
      }).has("causal -1"));
  EXPECT_TRUE(attend([](Net& b, Value* scores) {
                Value* table = b.apply(ScalarOp::less_equal, {b.iota(9), b.reshape(b.iota(9), {9, 1})});
                return b.where(b.slice(b.slice(table, 0, 2, b.s), 1, 0, b.s), scores, b.number(kLowest));
              }).has("causal 2"));
}

TEST(Attention, DropsAMaskOfZeros) {
  const Step add_zeros = [](Net& b, Value* scores) {
    return b.add(scores, b.constant(Tensor::of({3, 1, 1}, std::vector<float>(3))));
  };
  EXPECT_TRUE(attend(add_zeros).has("attention<scale 0.5>(%0, %1, %2)"));
}

TEST(Attention, GroupsRepeatedHeadsOfAFlatBatch) {
  const Rewritten result = rewrite([](Net& b) {
    const auto flat = [&](Value* x) { return b.reshape(x, {b.n * 6, b.s, 4}); };
    const auto repeated = [&] {
      return flat(b.broadcast(b.floats({b.n, 2, 1, b.s, 4}), {b.n, 2, 3, b.s, 4}));
    };
    Value* query = flat(b.floats({b.n, 6, b.s, 4}));
    Value* weights = b.softmax(b.matmul(query, b.permute(repeated(), {0, 2, 1})), {2});
    return b.matmul(weights, repeated());
  });
  EXPECT_EQ(result.kernels, "attention");
}

TEST(Attention, SaysWhyItWasMissed) {
  const Step exported = [](Net& b, Value* weights) {
    b.output("weights", weights);
    return weights;
  };
  EXPECT_TRUE(attend(unchanged, exported).has("also read elsewhere"));
  EXPECT_TRUE(attend([](Net& b, Value* x) {
                return b.apply(ScalarOp::tanh, {x});
              }).has("no scaled and masked product"));
  EXPECT_TRUE(attend(unchanged, unchanged, {.max_attention_head = 4}).has("heads of this width"));
}

TEST(Attention, IsDecomposedForWideHeads) {
  const auto build = [](Net& b) {
    Value* query = b.floats({b.n, 4, 3, 8});
    Value* key = b.floats({b.n, 2, b.s, 8});
    Value* value = b.floats({b.n, 2, b.s, 6});
    Value* mask = b.where(is_token(b), b.number(0), b.number(kMinusInfinity));
    return b.attention(query, key, value, mask, {0.3, b.s - 3, true});
  };
  EXPECT_FALSE(rewrite(build, {.max_attention_head = 4}).has("attention<"));
}

}  // namespace
}  // namespace tenon::passes
