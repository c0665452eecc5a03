#include "passes/rewrite_check.h"

namespace tenon::passes {
namespace {

constexpr Options kHalf{DataType::float16};

TEST(Storage, NarrowsBetweenPorts) {
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    const Rewritten result = rewrite(
        [](Net& b) {
          return b.linear(b.linear(b.floats({b.n, 4}), 6), 5);
        },
        {type});
    EXPECT_EQ(result.kernels, "pointwise matmul matmul");
    EXPECT_TRUE(result.has(std::string(to_string(type)) + "[n,6] = matmul<+bias>"));
    EXPECT_TRUE(result.has("float32[6] = constant"));
    EXPECT_TRUE(result.has("float32[n,5] = matmul<+bias>"));
  }
}

TEST(Storage, ReadsAnInputThatIsAlreadyNarrow) {
  const auto build = [](Net& b) {
    return b.linear(b.cast(b.input("x", DataType::float16, {b.n, 4}), DataType::float32), 6);
  };
  EXPECT_EQ(rewrite(build, kHalf).kernels, "matmul");
}

TEST(Storage, MovesAResidualOfAnotherTypeIntoTheTail) {
  const auto build = [](Net& b) {
    Value* hidden = b.linear(b.floats({b.n, 4}), 4);
    return b.add(b.linear(hidden, 4), hidden);
  };
  EXPECT_TRUE(rewrite(build).has("matmul<+bias +residual>"));
  EXPECT_TRUE(rewrite(build, kHalf).has("matmul<+bias then add(x0, x1)>"));
}

TEST(Storage, KeepsSumsAndMaskedValuesWide) {
  const auto pooled = [](Net& b) {
    Value* loud = b.mul(b.linear(b.floats({b.n, 3000, 2}), 2), b.number(100));
    Value* length = b.apply(ScalarOp::sqrt, {b.reduce(b.mul(loud, loud), Reduction::sum, {1})});
    return b.linear(b.div(loud, length), 2);
  };
  EXPECT_TRUE(rewrite(pooled, kHalf).has("float32[n,1,2] = reduce"));
  const auto masked = [](Net& b) {
    Value* hidden = b.where(b.flags({b.n, 1}), b.linear(b.floats({b.n, 4}), 4), b.number(-1e9));
    return b.reduce(hidden, Reduction::max, {1});
  };
  EXPECT_TRUE(rewrite(masked, kHalf).has("float32[n,4] = matmul"));
}

TEST(Storage, KeepsPositionAnglesWide) {
  const auto build = [](Net& b) {
    Value* positions = b.cast(b.add(b.reshape(b.iota(b.s * 2), {b.s, 2}), b.scalar(DataType::int64, 30001)),
                              DataType::float32);
    Value* angles = b.matmul(positions, b.weight({2, 4}));
    return b.linear(b.mul(b.apply(ScalarOp::sin, {angles}), b.floats({b.s, 4})), 3);
  };
  EXPECT_FALSE(rewrite(build, kHalf).has("float16[s,2]"));
}

TEST(Storage, ComputesPinnedNodesFromAndToFloat32) {
  const auto build = [](Net& b) {
    Value* x = b.linear(b.floats({b.n, 4}), 5);
    b.set_origin("pinned", true);
    x = b.matmul(b.matmul(x, b.mul(b.weight({5, 6}), b.number(1e6))),
                 b.mul(b.weight({6, 7}), b.number(1e-6)));
    b.set_origin("free");
    return b.linear(x, 3);
  };
  const Rewritten result = rewrite(build, kHalf);
  for (const char* line :
       {"float32[n,5] = matmul", "float32[n,6] = matmul", "float32[n,7] = matmul", "float16[7,3]"}) {
    EXPECT_TRUE(result.has(line)) << result.text;
  }
}

/// Self-attention whose keys are also an output, after the caller's earlier ones if `has_past`.
Value* attend_and_export_keys(Net& b, bool has_past) {
  Value* x = b.floats({b.n, 1, b.s, 4});
  Value* query = b.linear(x, 8);
  Value* key = b.linear(x, 8);
  if (has_past) key = b.concat({b.floats({b.n, 1, 3, 8}), key}, 2);
  b.output("present", key);
  return b.linear(b.attention(query, key, key, nullptr, {0.1}), 2);
}

TEST(Storage, CopiesNoKeysOnlyToNarrowThem) {
  const Rewritten first = rewrite([](Net& b) { return attend_and_export_keys(b, false); }, kHalf);
  EXPECT_EQ(first.kernels, "pointwise matmul attention matmul pointwise");
  const Rewritten later = rewrite([](Net& b) { return attend_and_export_keys(b, true); }, kHalf);
  EXPECT_EQ(later.kernels, "pointwise matmul copy copy attention matmul");
}

}  // namespace
}  // namespace tenon::passes
