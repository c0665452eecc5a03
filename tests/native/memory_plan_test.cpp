#include "native/memory_plan.h"

#include <random>

#include "native/harness.h"

namespace tenon::native {
namespace {

/// Like a network's: mostly short lives and a few sizes, with some long skips.
std::vector<Interval> random_intervals(std::mt19937& random, int steps) {
  std::vector<Interval> intervals;
  for (int step = 0; step < steps; ++step) {
    const int life = static_cast<int>(random() % 8 == 0 ? random() % 60 : random() % 3);
    const auto bytes = static_cast<int64_t>(random() % 9) * 1000 << random() % 4;
    intervals.push_back({bytes, step, step + life});
  }
  return intervals;
}

TEST(MemoryPlan, NeverOverlapsLiveBuffersAndStaysNearTheLiveSet) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const bool is_huge = trial == 0;  // Planned in another way, and less tightly.
    const std::vector<Interval> intervals =
        random_intervals(random, is_huge ? 5000 : 1 + static_cast<int>(random() % 120));
    const MemoryPlan plan = plan_memory(intervals);
    int64_t most_alive = 0;
    for (size_t i = 0; i < intervals.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % 256, 0);
      ASSERT_LE(plan.offsets[i] + intervals[i].bytes, plan.bytes);
      int64_t alive = 0;
      for (size_t j = i < 60 ? 0 : i - 60; j <= i; ++j) {
        if (intervals[j].last < intervals[i].first) continue;
        alive += aligned_size(intervals[j].bytes);
        const int64_t end =
            std::min(plan.offsets[i] + intervals[i].bytes, plan.offsets[j] + intervals[j].bytes);
        ASSERT_TRUE(i == j || end <= std::max(plan.offsets[i], plan.offsets[j])) << "trial " << trial;
      }
      most_alive = std::max(most_alive, alive);
    }
    ASSERT_EQ(plan.live_bytes, most_alive);
    ASSERT_LE(plan.bytes, most_alive + most_alive / (is_huge ? 2 : 4)) << "trial " << trial;
  }
}

TEST(MemoryPlan, RefusesSizesThatCouldOverflow) {
  const std::vector<Interval> intervals(4, {int64_t{1} << 62});
  expect_error(Status::out_of_memory, {"4611686018427387904"}, [&] { plan_memory(intervals); });
}

}  // namespace
}  // namespace tenon::native
