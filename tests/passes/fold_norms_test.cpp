#include "passes/rewrite_check.h"

namespace tenon::passes {
namespace {

constexpr Options kFolding{.storage_type = DataType::float16, .folds_norms = true};

Value* layer_norm(Net& b, Value* x, bool centered = true) {
  Value* scaled = b.mul(b.norm(x, 1, 1e-5, centered), b.weight({32}));
  return centered ? b.add(scaled, b.weight({32})) : scaled;
}

Value* feed_forward(Net& b, Value* x) {
  Value* rows = b.reshape(x, {b.n * b.s, 32});
  return b.reshape(b.linear(b.apply(ScalarOp::gelu, {b.linear(rows, 16)}), 32), x->shape);
}

Value* embedded(Net& b) { return b.linear(b.floats({b.n, b.s, 8}), 32); }

TEST(FoldNorms, BeforeOrAfterTheResidual) {
  for (const bool centered : {true, false}) {
    for (const bool is_after : {true, false}) {
      const auto build = [=](Net& b) {
        Value* x = embedded(b);
        for (int layer = 0; layer < 2; ++layer) {
          Value* normal = layer_norm(b, x, centered);
          x = b.add(feed_forward(b, normal), is_after ? normal : x);
        }
        return x;
      };
      const Rewritten result = rewrite(build, kFolding);
      EXPECT_FALSE(result.has("norm<")) << result.text;
      EXPECT_TRUE(result.has("storing moments"));
    }
  }
}

TEST(FoldNorms, IntoAFactorAndAnExtraOfOneProduct) {
  const auto build = [](Net& b) {
    Value* x = embedded(b);
    Value* normal = layer_norm(b, x);
    return b.mul(b.apply(ScalarOp::tanh, {b.add(b.linear(normal, 32), x)}), normal);
  };
  EXPECT_FALSE(rewrite(build, kFolding).has("norm<"));
}

TEST(FoldNorms, FollowARefit) {
  const auto build = [](Net& b) {
    int count = 0;
    const auto refittable = [&](const Dims& dims) {
      return b.constant(b.known_tensor(b.weight(dims)).value_or(Tensor()), std::to_string(++count), true);
    };
    Value* normal = b.add(b.mul(b.norm(embedded(b), 1, 1e-5, true), refittable({32})), refittable({32}));
    return b.add(b.add(b.matmul(normal, refittable({32, 32})), refittable({32})), normal);
  };
  EXPECT_FALSE(rewrite(build, kFolding).has("norm<"));
}

TEST(FoldNorms, BearALargeMeanAndAnOutlierChannel) {
  for (const auto& [mean, outlier] : {std::pair(20.0F, 20.0F), {0.0F, 3000.0F}}) {
    std::vector<float> shift(32, mean);
    shift[5] = outlier;
    const auto build = [&](Net& b) {
      return b.linear(layer_norm(b, b.add(embedded(b), b.constant(Tensor::of({32}, shift)))), 8);
    };
    EXPECT_FALSE(rewrite(build, kFolding).has("norm<"));
  }
}

TEST(FoldNorms, NotWhereTheResultIsNeeded) {
  const auto kept = [](const std::function<void(Net&, Value*)>& also) {
    const auto build = [&](Net& b) {
      Value* normal = layer_norm(b, embedded(b));
      also(b, normal);
      return b.linear(normal, 8);
    };
    return rewrite(build, kFolding).has("norm<");
  };
  EXPECT_FALSE(kept([](Net& /*b*/, Value* /*x*/) {}));
  EXPECT_TRUE(kept([](Net& /*b*/, Value* x) { x->is_observed = true; }));
  EXPECT_TRUE(kept([](Net& b, Value* x) { b.output("also", x); }));
  EXPECT_TRUE(kept([](Net& b, Value* x) { b.output("also", b.reduce(x, Reduction::max, {1})); }));
}

}  // namespace
}  // namespace tenon::passes
