#include "native/memory_plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/format.h"

namespace tenon::native {
namespace {

int64_t largest_live_set(std::span<const Interval> intervals) {
  std::vector<int64_t> changes;
  for (const Interval& interval : intervals) {
    changes.resize(std::max<size_t>(changes.size(), interval.last + 2));
    changes[interval.first] += aligned_size(interval.bytes);
    changes[interval.last + 1] -= aligned_size(interval.bytes);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes.empty() ? 0 : std::ranges::max(changes);
}

/// Gives each interval in turn the tightest gap among those placed before it.
MemoryPlan pack(std::span<const Interval> intervals, const std::vector<size_t>& order) {
  struct Placed {
    int64_t begin;
    int64_t end;
    int first;
    int last;
  };
  MemoryPlan plan{std::vector<int64_t>(intervals.size())};
  std::vector<Placed> placed;  // By offset.
  for (const size_t index : order) {
    const Interval& interval = intervals[index];
    const int64_t bytes = aligned_size(interval.bytes);
    int64_t top = 0;
    int64_t offset = -1;
    int64_t tightest = std::numeric_limits<int64_t>::max();
    for (const Placed& other : placed) {
      if (other.last < interval.first || interval.last < other.first) continue;
      if (const int64_t gap = other.begin - top; gap >= bytes && gap < tightest) {
        offset = top;
        tightest = gap;
      }
      top = std::max(top, other.end);
    }
    if (offset < 0) offset = top;
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::begin),
                  {offset, offset + bytes, interval.first, interval.last});
  }
  return plan;
}

/// The free ranges of an arena that grows at its top.
class FreeList {
 public:
  int64_t take(int64_t bytes) {
    const auto tightest = by_size_.lower_bound({bytes, 0});
    if (tightest == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *tightest;
    remove(offset);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      if (const auto [start, size] = *std::prev(after); start + size == offset) {
        offset = start;
        bytes += remove(start);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add(offset, bytes);
    }
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
};

/// Allocates and frees step by step: less tight than pack(), which takes quadratic time.
MemoryPlan pack_in_time(std::span<const Interval> intervals, std::vector<size_t> order) {
  std::ranges::stable_sort(order, {}, [&](size_t i) { return intervals[i].first; });
  MemoryPlan plan{std::vector<int64_t>(intervals.size())};
  FreeList free_list;
  std::multimap<int, size_t> by_last_step;
  for (const size_t index : order) {
    while (!by_last_step.empty() && by_last_step.begin()->first < intervals[index].first) {
      const size_t dead = by_last_step.extract(by_last_step.begin()).mapped();
      free_list.give_back(plan.offsets[dead], aligned_size(intervals[dead].bytes));
    }
    const int64_t bytes = aligned_size(intervals[index].bytes);
    plan.offsets[index] = free_list.take(bytes);
    plan.bytes = std::max(plan.bytes, plan.offsets[index] + bytes);
    by_last_step.emplace(intervals[index].last, index);
  }
  return plan;
}

}  // namespace

void check_addressable(int64_t bytes) {
  constexpr int64_t kAddressable = int64_t{1} << 48;
  if (bytes < 0 || bytes > kAddressable) {
    fail(Status::out_of_memory, "a tensor would take {} bytes; use smaller shapes", bytes);
  }
}

MemoryPlan plan_memory(std::span<const Interval> intervals) {
  std::vector<size_t> order;
  for (size_t i = 0; i < intervals.size(); ++i) {
    check_addressable(intervals[i].bytes);
    if (intervals[i].bytes > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return intervals[i].bytes; });
  const int64_t live_bytes = largest_live_set(intervals);

  // Largest first is nearly always tight. Where it is not, whatever ended up too high moves to the front.
  constexpr int kAttempts = 24;
  const int64_t good_enough = live_bytes + live_bytes / 10;
  constexpr size_t kMostPacked = 4096;
  const bool is_huge = order.size() > kMostPacked;
  MemoryPlan plan = is_huge ? pack_in_time(intervals, order) : pack(intervals, order);
  MemoryPlan best = plan;
  for (int attempt = 0; !is_huge && attempt < kAttempts && best.bytes > good_enough; ++attempt) {
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t i) { return plan.offsets[i] + intervals[i].bytes > good_enough; });
    plan = pack(intervals, order);
    if (plan.bytes < best.bytes) best = plan;
  }
  best.live_bytes = live_bytes;
  return best;
}

}  // namespace tenon::native
