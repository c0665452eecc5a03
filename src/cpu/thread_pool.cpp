#include "cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace tenon::cpu {
namespace {

/// Less work than this does not pay for a hand-off and for moving its data between caches.
constexpr int64_t kChunkCycles = 12'000;
constexpr int64_t kChunksPerThread = 8;
/// Bridges the gaps between the layers of a model, but not those between requests.
constexpr std::chrono::microseconds kSpinTime(200);

constexpr uint32_t kOpen = 1;
constexpr uint32_t kOneInside = 2;

thread_local int thread_limit = 0;

/// False if the time ran out first.
template <class Condition>
bool spin_until(Condition condition) {
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (condition()) return true;
      __builtin_ia32_pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(std::max(threads, 1)) {}

ThreadPool::~ThreadPool() {
  is_stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::with_limit(int threads, const std::function<void()>& work) {
  struct Restore {
    int limit;
    ~Restore() { thread_limit = limit; }
  } const restore{std::exchange(thread_limit, threads)};
  work();
}

int64_t ThreadPool::chunk_count(int64_t count, int64_t cycles) const {
  if (size() == 1) return 1;
  const double worthwhile = static_cast<double>(count) * static_cast<double>(cycles) / kChunkCycles;
  const int64_t most =
      std::min(count, thread_limit > 0 && thread_limit < size() ? thread_limit : size() * kChunksPerThread);
  const int64_t chunks = worthwhile < static_cast<double>(most) ? static_cast<int64_t>(worthwhile) : most;
  return chunks > size() && chunks < count ? chunks - chunks % size() : chunks;
}

void ThreadPool::run(const Job& job) {
  const std::unique_lock lock(caller_, std::try_to_lock);
  if (!lock) return job.call(job.context, 0, job.count, 0);
  try {
    while (std::ssize(threads_) + 1 < size()) {
      threads_.emplace_back(&ThreadPool::serve, this, static_cast<int>(threads_.size()) + 1);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The process may start no more threads. The shares of the missing ones are taken over.
  }

  job_ = job;
  for (int worker = 0; worker < size(); ++worker) {
    shares_[worker].next.store((job.chunks * worker + size() - 1) / size(), std::memory_order_relaxed);
    shares_[worker].end = (job.chunks * (worker + 1) + size() - 1) / size();
  }
  attendance_.store(kOpen, std::memory_order_release);
  ++generation_;
  generation_.notify_all();
  work(0);
  attendance_ -= kOpen;
  if (spin_until([&] { return attendance_ == 0; })) return;
  while (attendance_ != 0) std::this_thread::yield();
}

void ThreadPool::work(int worker) {
  for (int distance = 0; distance < size(); ++distance) {
    Share& share = shares_[(worker + distance) % size()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t chunk = share.next.fetch_add(1, std::memory_order_relaxed);
      if (chunk >= share.end) break;
      job_.call(job_.context, job_.count * chunk / job_.chunks, job_.count * (chunk + 1) / job_.chunks,
                worker);
    }
  }
}

void ThreadPool::serve(int worker) {
  for (uint32_t seen = 0;;) {
    if (!spin_until([&] { return generation_ != seen; })) generation_.wait(seen);
    seen = generation_;
    if (is_stopping_) return;
    uint32_t attendance = attendance_;
    while ((attendance & kOpen) != 0 &&
           !attendance_.compare_exchange_weak(attendance, attendance + kOneInside)) {
    }
    if ((attendance & kOpen) == 0) continue;
    work(worker);
    attendance_ -= kOneInside;
  }
}

}  // namespace tenon::cpu
