#include "ir/builder.h"

#include <gtest/gtest.h>

#include "ir/number.h"
#include "tenon/error.h"

namespace tenon::ir {
namespace {

constexpr DataType kFloat = DataType::float32;
constexpr DataType kLong = DataType::int64;

class Building : public testing::Test {
 protected:
  Value* floats(Shape shape) { return b.input("x", kFloat, std::move(shape)); }
  Value* longs(const Dims& values) { return b.constant(Tensor::of({std::ssize(values)}, values)); }

  std::vector<double> elements(const Value* value) const {
    const Tensor tensor = b.known_tensor(value).value_or(Tensor());
    std::vector<double> result(tensor.size());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      result[i] = convert(load(tensor, i), tensor.type(), DataType::float64).real;
    }
    return result;
  }

  bool meets_requirements(const Dims& values) const {
    return std::all_of(
        graph.requirements.begin(), graph.requirements.end(),
        [&](const Requirement& requirement) { return requirement.condition.evaluate(values) == 1; });
  }

  void TearDown() override { verify(graph); }

  Graph graph;
  Builder b{graph};
  const Extent n = b.new_symbol("n");
  const Extent s = b.new_symbol("s");
};

TEST_F(Building, MergesViews) {
  Value* x = floats({n, s, 6});
  EXPECT_EQ(b.reshape(b.reshape(x, {n * s, 6}), x->shape), x);
  EXPECT_EQ(b.permute(b.permute(x, {1, 2, 0}), {2, 0, 1}), x);
  EXPECT_EQ(b.slice(b.slice(x, 2, 5, 6, -1), 2, 5, 6, -1), x);
  EXPECT_TRUE(graph.requirements.empty());
}

TEST_F(Building, TakesTheSimplerOfTwoExtentsThatMustBeEqual) {
  EXPECT_EQ(b.apply(ScalarOp::add, {floats({min(s, 512)}), floats({s})})->shape, Shape{s});
  EXPECT_TRUE(meets_requirements({0, 512}));
  EXPECT_FALSE(meets_requirements({0, 513}));
}

TEST_F(Building, BroadcastsToAnExtentThatCannotBeOne) {
  EXPECT_EQ(b.apply(ScalarOp::add, {floats({s}), floats({4})})->shape, Shape{4});
  EXPECT_TRUE(meets_requirements({0, 1}));
  EXPECT_TRUE(meets_requirements({0, 4}));
  EXPECT_FALSE(meets_requirements({0, 2}));
}

TEST_F(Building, BroadcastsTwoSymbolsEitherWay) {
  Value* x = floats({n});
  Value* sum = b.apply(ScalarOp::add, {x, floats({s})});
  EXPECT_EQ(b.apply(ScalarOp::mul, {sum, x})->shape, sum->shape);
  for (const auto& [values, expected] : {std::pair(Dims{1, 5}, 5), {{5, 1}, 5}, {{5, 5}, 5}, {{1, 0}, 0}}) {
    EXPECT_TRUE(meets_requirements(values));
    EXPECT_EQ(sum->shape[0].evaluate(values), expected);
  }
  EXPECT_FALSE(meets_requirements({2, 3}));
}

TEST_F(Building, ASliceOfAPositionTableLeavesTheLength) {
  Value* positions = floats({max(min(n + s, 9) - min(n, 9), 0)});
  EXPECT_EQ(b.apply(ScalarOp::add, {positions, floats({s})})->shape, Shape{s});
  EXPECT_TRUE(meets_requirements({4, 5}));
  EXPECT_TRUE(meets_requirements({8, 5}));
  EXPECT_FALSE(meets_requirements({5, 5}));
  EXPECT_FALSE(meets_requirements({9, 1}));
}

TEST_F(Building, AWindowGivesNoNegativeExtent) {
  const Value* y = b.conv(floats({1, 1, s}), floats({1, 1, 10}), {{10}, {5}, {1}, {0}, {0}}, 1);
  EXPECT_EQ(y->shape[2].bounds().min, 0);
  EXPECT_EQ(y->shape[2].evaluate(Dims{0, 24}), 3);
  EXPECT_FALSE(meets_requirements({0, 4}));
}

TEST_F(Building, OneElementBroadcastsAgainstItsEmptyRest) {
  b.apply(ScalarOp::add, {floats({max(n - 1, 0)}), floats({n})});
  EXPECT_TRUE(meets_requirements({1, 1}));
  EXPECT_FALSE(meets_requirements({3, 1}));
}

TEST_F(Building, RefusesWhatCanNeverHold) {
  try {
    b.apply(ScalarOp::add, {floats({n, 3}), floats({4})});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::invalid_argument);
    EXPECT_STREQ(error.what(), "the shapes [n,3] and [4] cannot be broadcast together");
  }
  EXPECT_THROW(b.apply(ScalarOp::add, {floats({2}), longs({1, 2})}), Error);
  EXPECT_THROW(b.apply(ScalarOp::sqrt, {longs({1})}), Error);
  EXPECT_THROW(b.matmul(floats({2, 3}), floats({4, 2})), Error);
  EXPECT_THROW(b.reshape(floats({2, 3}), {7}), Error);
  EXPECT_THROW(b.permute(floats({2, 3}), {1, 1}), Error);
  EXPECT_THROW(b.concat({floats({2, 3}), floats({2})}, 0), Error);
  EXPECT_THROW(b.conv(floats({1, 3, 8}), floats({4, 2, 3}), {{3}, {1}, {1}, {0}, {0}}, 1), Error);
}

TEST_F(Building, FollowsNumPysMatmul) {
  EXPECT_EQ(b.matmul(floats({n, 1, 2, 3}), floats({5, 3, 4}))->shape, (Shape{n, 5, 2, 4}));
  EXPECT_EQ(b.matmul(floats({3}), floats({n, 3, 4}))->shape, (Shape{n, 4}));
  EXPECT_EQ(b.matmul(floats({n, 3}), floats({3}))->shape, Shape{n});
  EXPECT_EQ(b.matmul(floats({3}), floats({3}))->shape, Shape{});
}

TEST_F(Building, FoldsShapeArithmetic) {
  Value* shape = b.concat({b.from_extents({n, s}, {2}), longs({-1})}, 0);
  Value* is_free = b.apply(ScalarOp::equal, {shape, b.scalar(kLong, -1)});
  Value* fixed = b.apply(ScalarOp::select, {is_free, b.scalar(kLong, 8), shape});
  EXPECT_EQ(b.known_extents(b.gather(fixed, {longs({-1, 0})}, {-1}, {2})), (Shape{8, n}));
  EXPECT_EQ(b.known_extents(b.cast(b.reduce(fixed, Reduction::product, {0}), DataType::int32)),
            Shape{8 * n * s});
  EXPECT_FALSE(meets_requirements({1 << 20, 1 << 20}));
}

TEST_F(Building, KeepsExtentsSymbolicThroughExactFloats) {
  Value* size = b.cast(b.from_extents({s}, {1}), kFloat);
  const auto rounded = [&](ScalarOp rounding, ScalarOp op, double constant) {
    return b.known_extents(
        b.cast(b.apply(rounding, {b.apply(op, {size, b.scalar(kFloat, constant)})}), kLong));
  };
  EXPECT_EQ(rounded(ScalarOp::floor, ScalarOp::mul, 1.5), Shape{floor_div(3 * s, 2)});
  EXPECT_EQ(rounded(ScalarOp::ceil, ScalarOp::div, 7), Shape{ceil_div(s, 7)});
  EXPECT_FALSE(rounded(ScalarOp::floor, ScalarOp::mul, 0.3));
  EXPECT_FALSE(meets_requirements({0, 1 << 25}));
}

TEST_F(Building, FoldsAsKernelsCompute) {
  using Numbers = std::vector<double>;
  Value* bytes = b.cast(longs({100, -128}), DataType::int8);
  EXPECT_EQ(elements(b.apply(ScalarOp::add, {bytes, bytes})), (Numbers{-56, 0}));
  EXPECT_EQ(elements(b.apply(ScalarOp::div, {longs({-7, 7}), longs({2, 0})})), (Numbers{-3, 0}));
  EXPECT_EQ(elements(b.cast(b.scalar(kFloat, 300), DataType::uint8)), Numbers{255});
  EXPECT_EQ(elements(b.cast(longs({2049}), DataType::float16)), Numbers{2048});
  Value* grid = b.reshape(b.cast(b.iota(6), kFloat), {2, 3});
  EXPECT_EQ(elements(b.slice(b.permute(grid, {1, 0}), 0, 2, 2, -2)), (Numbers{2, 5, 0, 3}));
  EXPECT_EQ(elements(b.reduce(grid, Reduction::mean, {1})), (Numbers{1, 4}));
}

TEST_F(Building, LeavesRefittableAndLargeConstantsAndBadIndices) {
  EXPECT_FALSE(b.known_tensor(b.apply(ScalarOp::neg, {b.constant(Tensor::of<float>({1}, {2}), "w", true)})));
  EXPECT_FALSE(b.known_tensor(b.apply(ScalarOp::neg, {longs(Dims(5000, 1))})));
  EXPECT_FALSE(b.known_tensor(b.gather(longs({1, 2}), {longs({2})}, {-1}, {1})));
}

TEST_F(Building, MakesShapeInputsOrReadsBack) {
  Value* count = b.input("count", DataType::int32, {});
  const Shape doubled = b.extents_of(b.apply(ScalarOp::add, {b.cast(count, kLong), b.cast(count, kLong)}));
  EXPECT_EQ(graph.inputs[0].value_symbols, std::vector{2});
  EXPECT_EQ(doubled.at(0).evaluate(Dims{0, 0, -3}), -6);

  Value* offset = b.input("offset", kLong, {1});
  Value* measured = b.apply(ScalarOp::add, {offset, b.arg_reduce(floats({n}), {})});
  EXPECT_EQ(b.extents_of(measured).at(0).symbol_id(), 3);
  EXPECT_TRUE(graph.inputs[1].value_symbols.empty());
  EXPECT_TRUE(graph.nodes.back()->as<ReadExtents>());
}

TEST_F(Building, VerificationFindsABrokenContract) {
  b.append(Pointwise{copy_program(kFloat)}, {floats({n})}, {{kFloat, {s}}});
  EXPECT_THROW(verify(graph), Error);
  graph.nodes.pop_back();
}

}  // namespace
}  // namespace tenon::ir
