#include "cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "cpu/device.h"
#include "tenon/error.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kCostly = 1'000'000;

TEST(ThreadPool, ConcurrentCallersEachGetEveryItemOnce) {
  ThreadPool pool(4);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int64_t count = 0; count < 300; ++count) {
        std::vector<int> visits(count);
        std::atomic<int> inside[4] = {};
        pool.for_ranges(count, kCostly, [&](int64_t begin, int64_t end, int worker) {
          EXPECT_EQ(inside[worker]++, 0);
          for (int64_t i = begin; i < end; ++i) ++visits[i];
          --inside[worker];
        });
        EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), count);
      }
    });
  }
}

TEST(ThreadPool, SmallAndLimitedLoopsStayOnTheCaller) {
  ThreadPool pool(4);
  const auto caller = std::this_thread::get_id();
  const auto expect_whole = [&](int64_t begin, int64_t end, int /*worker*/) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(end - begin, 100);
  };
  pool.for_ranges(100, 1, expect_whole);
  ThreadPool::with_limit(1, [&] { pool.for_ranges(100, kCostly, expect_whole); });
}

TEST(CpuDevice, RefusesBadRequestsAndRecovers) {
  EXPECT_THROW(open_device(-1), Error);
  const auto device = open_device(0);
  EXPECT_THROW(device->allocate(int64_t{1} << 60), Error);
  for (const int64_t bytes : {1, 1 << 23}) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(device->allocate(bytes).get()) % 256, 0U);
  }
}

}  // namespace
}  // namespace tenon::cpu
