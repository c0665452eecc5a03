#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::native {

inline constexpr int64_t kBufferAlignment = 256;

constexpr int64_t aligned_size(int64_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

/// Refuses a size that no machine has, so that sums of sizes cannot overflow.
void check_addressable(int64_t bytes);

/// Memory that is needed from step `first` to step `last`, both included.
struct Interval {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  ///< Per interval, aligned.
  int64_t bytes = 0;
  int64_t live_bytes = 0;  ///< The most that is needed at one step, which no plan can go below.
};

/// Lets intervals that share no step share memory.
MemoryPlan plan_memory(std::span<const Interval> intervals);

}  // namespace tenon::native
