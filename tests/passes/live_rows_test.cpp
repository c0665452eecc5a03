#include "passes/rewrite_check.h"

// Batches whose first sequence is all padding, and whose second has holes anywhere.
namespace tenon::passes {
namespace {

constexpr double kMasked = std::numeric_limits<float>::lowest();
constexpr Options kPacking{.packs_rows = true};
constexpr const char* kSkips = "skips padding";

/// Gives the model's output, from the encoder's and from its mask of [n, s, 1].
using Head = std::function<Value*(Net&, Value* hidden, Value* is_token)>;

Value* layer(Net& b, Value* x, Value* mask, const ir::Attention& op) {
  const auto heads = [&] { return b.permute(b.reshape(b.linear(x, 32), {b.n, b.s, 2, 16}), {0, 2, 1, 3}); };
  const auto normal = [&](Value* y) { return b.mul(b.norm(y, 1, 1e-5, true), b.weight({32})); };
  Value* mixed = b.attention(heads(), heads(), heads(), mask, op);
  x = normal(b.add(x, b.linear(b.reshape(b.permute(mixed, {0, 2, 1, 3}), x->shape), 32)));
  return normal(b.add(x, b.linear(b.apply(ScalarOp::tanh, {b.linear(x, 16)}), 32)));
}

Rewritten encode(const Head& head, const Options& options = kPacking, double fill = kMasked,
                 const ir::Attention& op = {.scale = 0.02}) {
  return rewrite(
      [&](Net& b) {
        Value* ids = b.cast(b.flags({b.n, b.s, 1}), DataType::int64);
        Value* x = b.add(b.gather(b.weight({2, 32}), {ids}, {-1, 2}, {b.n, b.s, 32}),
                         b.slice(b.weight({9, 32}), 0, 0, b.s));
        Value* is_token = b.flags({b.n, b.s});
        Value* mask = b.where(b.reshape(is_token, {b.n, 1, 1, b.s}), b.number(0), b.number(fill));
        x = layer(b, layer(b, x, mask, op), mask, op);
        return head(b, x, b.reshape(is_token, {b.n, b.s, 1}));
      },
      options);
}

Value* weighted_mean(Net& b, Value* hidden, Value* is_token) {
  Value* weights = b.cast(is_token, DataType::float32);
  return b.div(b.reduce(b.mul(hidden, weights), Reduction::sum, {1}), b.reduce(weights, Reduction::sum, {1}));
}

Value* first_row(Net& b, Value* hidden, Value* /*is_token*/) { return b.linear(b.slice(hidden, 1, 0, 1), 8); }
Value* last_row(Net& b, Value* hidden, Value* /*is_token*/) { return b.slice(hidden, 1, b.s - 1, 1); }

TEST(LiveRows, PoolingGivesTheSameWithAnyFill) {
  const Head largest = [](Net& b, Value* hidden, Value* is_token) {
    return b.reduce(b.where(is_token, hidden, b.number(-9)), Reduction::max, {1});
  };
  const Head by_other_weights = [](Net& b, Value* hidden, Value* /*is_token*/) {
    return b.mul(hidden, b.apply(ScalarOp::relu, {b.floats({b.n, b.s, 1})}));
  };
  for (const Head& head : {Head(weighted_mean), Head(first_row), Head(last_row), largest, by_other_weights}) {
    for (const double fill : {kMasked, -std::numeric_limits<double>::infinity(), -2.0}) {
      EXPECT_TRUE(encode(head, kPacking, fill).has(kSkips)) << fill;
    }
  }
}

TEST(LiveRows, WorkWithFoldedNorms) {
  const Options options{.storage_type = DataType::float16, .folds_norms = true, .packs_rows = true};
  for (const Head& head : {Head(weighted_mean), Head(first_row)}) {
    const Rewritten result = encode(head, options);
    EXPECT_TRUE(result.has(kSkips) && result.has("storing moments")) << result.text;
  }
}

TEST(LiveRows, AreAllRowsIfAnOutputCouldTell) {
  const Head everything = [](Net& /*b*/, Value* hidden, Value* /*is_token*/) { return hidden; };
  const Head plain_mean = [](Net& b, Value* hidden, Value* /*is_token*/) {
    return b.reduce(hidden, Reduction::mean, {1});
  };
  const Head shifted = [](Net& b, Value* hidden, Value* is_token) {
    return b.mul(hidden, b.add(b.cast(is_token, DataType::float32), b.floats(hidden->shape)));
  };
  const Head observed = [](Net& b, Value* hidden, Value* is_token) {
    hidden->is_observed = true;
    return weighted_mean(b, hidden, is_token);
  };
  for (const Head& head : {everything, plain_mean, shifted, observed}) EXPECT_FALSE(encode(head).has(kSkips));
  EXPECT_FALSE(encode(weighted_mean, kPacking, kMasked, {.scale = 0.02, .causal_offset = 0}).has(kSkips));
}

TEST(PickEarly, LeavesOneRowOfTheLastLayer) {
  for (const ir::Attention& op : {ir::Attention{0.02}, ir::Attention{0.02, 0}}) {
    for (const Head& head : {Head(first_row), Head(last_row)}) {
      const Rewritten result = encode(head, {}, kMasked, op);
      EXPECT_TRUE(result.has("float32[n,2,1,16] = attention")) << result.text;
      EXPECT_EQ(result.kernels.find("copy"), std::string::npos) << result.kernels;
    }
  }
}

TEST(ShuffleAsGather, RollsAndWindowsAreOneKernel) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.linear(b.floats({b.n, 4, 6, 3}), 8);
    for (const int axis : {1, 2})
      x = b.concat({b.slice(x, axis, 1, x->shape[axis] - 1), b.slice(x, axis, 0, 1)}, axis);
    x = b.reshape(b.permute(b.reshape(x, {b.n, 2, 2, 2, 3, 8}), {0, 1, 3, 2, 4, 5}), {b.n * 4, 6, 8});
    return b.linear(b.concat({b.slice(x, 1, 1, 3, 2), b.slice(x, 1, 0, 3, 2)}, 2), 8);
  });
  EXPECT_TRUE(result.has("float32[24*n,3] = gather")) << result.text;
  EXPECT_FALSE(result.has("float32[n,4,6,8] = concat")) << result.text;
}

TEST(ShuffleAsGather, LeavesWindowsNoKernelOfTheirOwnButOneGather) {
  const Rewritten result = rewrite([](Net& b) {
    const auto swapped = [&](Value* x, const Shape& shape) {
      return b.reshape(b.permute(b.reshape(x, {b.n, 2, 2, 2, 2, 8}), {0, 1, 3, 2, 4, 5}), shape);
    };
    Value* x = b.floats({b.n, 16, 8});
    Value* windows = swapped(b.mul(b.norm(x, 1, 1e-5, true), b.weight({8})), {b.n * 4, 4, 8});
    return b.add(x, swapped(b.linear(b.softmax(windows, {1}), 8), x->shape));
  });
  EXPECT_EQ(result.kernels, "norm softmax iota copy gather matmul") << result.text;
  EXPECT_TRUE(result.has("+residual"));
}

TEST(DistributeMatMul, MergesProductsWithAndWithoutAPositionTable) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, 3, 8});
    Value* placed = b.add(x, b.weight({3, 8}));
    return b.mul(b.linear(x, 8), b.mul(b.linear(placed, 8), b.linear(placed, 8)));
  });
  EXPECT_EQ(result.kernels, "matmul pointwise") << result.text;
}

}  // namespace
}  // namespace tenon::passes
