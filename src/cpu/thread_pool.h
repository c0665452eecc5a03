#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tenon::cpu {

/// Shares loops between the calling thread and its own. It serves one caller at a time: while it is busy,
/// others run their loops alone. A caller never waits for a thread to wake up, because it takes over
/// unclaimed work.
class ThreadPool {
 public:
  /// `threads` includes the caller. The others start with the first loop that is worth sharing.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Runs `work` so that no loop that it starts on this thread uses more than `threads`; 0 is no limit.
  static void with_limit(int threads, const std::function<void()>& work);

  int size() const { return static_cast<int>(shares_.size()); }

  /// Calls `body(begin, end, worker)` on ranges that cover 0 to `count`. No two calls at once have the same
  /// `worker`, which is below size(). `cycles` is a rough cost of one item. The body must not throw.
  template <class Body>
  void for_ranges(int64_t count, int64_t cycles, const Body& body) {
    if (count <= 0) return;
    const int64_t chunks = chunk_count(count, cycles);
    if (chunks <= 1) return body(int64_t{0}, count, 0);
    run({count, chunks, &body, [](const void* context, int64_t begin, int64_t end, int worker) {
           (*static_cast<const Body*>(context))(begin, end, worker);
         }});
  }

 private:
  struct Job {
    int64_t count = 0;
    int64_t chunks = 0;
    const void* context = nullptr;
    void (*call)(const void* context, int64_t begin, int64_t end, int worker) = nullptr;
  };
  /// The chunks that one thread does first. It gets the same part of every loop, which its cache likes.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  int64_t chunk_count(int64_t count, int64_t cycles) const;
  void run(const Job& job);
  void work(int worker);
  void serve(int worker);

  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  std::mutex caller_;
  Job job_;
  /// Counts jobs; idle threads watch it.
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> is_stopping_ = false;
  /// Bit 0 says that threads may still join the job, and the other bits count those inside it.
  alignas(64) std::atomic<uint32_t> attendance_ = 0;
};

}  // namespace tenon::cpu
