#include "ir/extent.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tenon/error.h"

namespace tenon::ir {
namespace {

constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

class Extents : public testing::Test {
 protected:
  const Extent b = Extent::symbol(0, "b", {});
  const Extent s = Extent::symbol(1, "s", {});
  const Extent v = Extent::symbol(2, "v", {kLowest, kHighest});
};

TEST_F(Extents, HaveANormalForm) {
  EXPECT_EQ(to_string((s + b) * (s - b) + b * b - 1), "s*s-1");
  EXPECT_EQ(to_string(min(512, s) * 2), "2*min(s,512)");
  EXPECT_EQ(min(b, s), min(s, b));
  EXPECT_EQ(is_equal(2 * b, 2 * s), is_equal(s, b));
  EXPECT_EQ((s + 1 - 1).symbol_id(), 1);
  EXPECT_EQ(max(v, floor_div(b, 3)).symbols(), (std::vector{0, 2}));
  EXPECT_EQ((b * 12 + s * 18).divisor(), 6);
}

TEST_F(Extents, CancelFactors) {
  EXPECT_EQ(floor_div(b * 768, b * 64), 12);
  EXPECT_EQ(floor_div(b * s, b), s);
  EXPECT_EQ(floor_div(b * s * 3, b * 6), floor_div(s, 2));
  EXPECT_EQ(floor_div((b + 1) * (s + 2) * 5, s + 2), 5 * b + 5);
  EXPECT_EQ(floor_mod(s * 8 + 3, 4), 3);
}

TEST_F(Extents, MergeTheQuotientsOfStridedConvolutions) {
  Extent size = s;
  for (int layer = 0; layer < 5; ++layer) size = floor_div(size + 2 - 3, 2) + 1;
  EXPECT_EQ(size, ceil_div(s, 32));
}

TEST_F(Extents, DecideFromBounds) {
  EXPECT_EQ(select(is_equal(b * s, -1), 1, b * s), b * s);
  EXPECT_EQ(min(kHighest, b * s + 1), b * s + 1);
  EXPECT_EQ(max(s + kLowest, 0), 0);
  EXPECT_EQ(max(s - min(s, 5), 0), s - min(s, 5));
  EXPECT_EQ(min(floor_div(s, 2), s), floor_div(s, 2));
  EXPECT_EQ(is_less(floor_mod(v, 7), 7), 1);
  EXPECT_EQ(is_equal(min(s, 512), 1), is_equal(s, 1));
  EXPECT_EQ(select(is_less(b, s), b, s), min(b, s));
  EXPECT_FALSE(is_less(b, s).constant());
}

TEST_F(Extents, ReportOverflowAndPassEmptyTensors) {
  EXPECT_THROW((b * s).evaluate(Dims{int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_EQ(select(is_less(v, 0), kHighest, s).evaluate(Dims{0, 9, -1}), kHighest);
  EXPECT_EQ(floor_div(s, b).evaluate(Dims{0, 9}), 0);
}

TEST_F(Extents, DoNotGrowExponentially) {
  Extent shared = s;
  Extent power = floor_div(b + s, 100) + 1;
  int64_t expected = 11;
  for (int64_t step = 0; step < 100; ++step) {
    shared = floor_div(min(shared, b + step) + max(shared, v), 2);
    expected = (std::min(expected, 7 + step) + std::max<int64_t>(expected, 30)) / 2;
    power = power * power;
  }
  const Dims values{7, 11, 30};
  EXPECT_EQ(shared.evaluate(values), expected);
  EXPECT_EQ(power.evaluate(values), 1);
  EXPECT_LT(to_string(shared).size(), 10000);
}

TEST_F(Extents, AgreeWithIntegerArithmetic) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  const auto floor_of = [](int64_t x, int64_t y) { return std::llround(std::floor(double(x) / double(y))); };
  for (int trial = 0; trial < 3000; ++trial) {
    const Dims values{below(9), below(30), below(21) - 10};
    std::vector<std::pair<Extent, int64_t>> pool{{b, values[0]}, {s, values[1]}, {v, values[2]}};
    for (const int64_t constant : {below(5) + 1, below(13) - 4}) pool.emplace_back(constant, constant);
    for (int step = 0; step < 10; ++step) {
      const auto [x, i] = pool[below(pool.size())];
      const auto [y, j] = pool[below(pool.size())];
      const auto [z, k] = pool[below(pool.size())];
      std::pair<Extent, int64_t> next{x - y, i - j};
      switch (below(j == 0 ? 8 : 11)) {
        case 0: next = {x + y, i + j}; break;
        case 1: next = {x * y, i * j}; break;
        case 2: next = {min(x, y), std::min(i, j)}; break;
        case 3: next = {max(x, y), std::max(i, j)}; break;
        case 4: next = {is_less(x, y), i < j}; break;
        case 5: next = {select(is_equal(x, y), z, x), i == j ? k : i}; break;
        case 6: next = {select(is_less(x, y), z, y), i < j ? k : j}; break;
        case 8: next = {floor_div(x, y), floor_of(i, j)}; break;
        case 9: next = {ceil_div(x, y), -floor_of(-i, j)}; break;
        case 10: next = {floor_mod(x, y), i - floor_of(i, j) * j}; break;
        default: break;
      }
      const auto& [extent, expected] = next;
      ASSERT_EQ(extent.evaluate(values), expected) << to_string(extent) << " in trial " << trial;
      ASSERT_LE(extent.bounds().min, expected) << to_string(extent);
      ASSERT_GE(extent.bounds().max, expected) << to_string(extent);
      if (std::abs(expected) < 10000) pool.push_back(next);
    }
  }
}

}  // namespace
}  // namespace tenon::ir
