#pragma once

#include <functional>
#include <map>

#include "native/device.h"

namespace tenon::native {

/// The CPU's kernels behind a GPU's manners. The host cannot touch its memory, nothing runs until a wait, and
/// every launch is checked against the layout contract and the bounds of its allocations.
class DeferredDevice final : public Device {
 public:
  using Work = std::vector<std::function<void()>>;

  struct Counts {
    int compilations = 0;
    int binds = 0;
    int launches = 0;
    int sequence_runs = 0;
    int new_arguments = 0;
    int changing_sequences = 0;
    int waits = 0;
    int allocations = 0;
    int copies = 0;
    int records = 0;
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
  };

  DeferredDevice();

  const DeviceTraits& traits() const override { return traits_; }
  DeviceTraits& traits() { return traits_; }
  std::vector<std::shared_ptr<const Kernel>> compile(std::span<const KernelSpec> specs,
                                                     const CompileOptions& options,
                                                     KernelCache& cache) override;
  std::unique_ptr<Sequence> create_sequence(bool is_reused) override;
  void with_thread_limit(int threads, const std::function<void()>& work) override {
    thread_limit = threads;
    work();
  }
  std::unique_ptr<Sequence> create_changing_sequence() override;
  Memory allocate(int64_t bytes) override;
  Memory allocate_pinned(int64_t bytes) override { return cpu_->allocate_pinned(bytes); }
  bool can_access(const void* address) const override;
  void copy(void* to, const void* from, int64_t bytes, Stream stream) override;
  std::shared_ptr<void> create_stream() override { return std::make_shared<int>(); }
  void synchronize(Stream stream) override;
  bool is_capturing(Stream /*stream*/) const override { return capture != nullptr; }
  std::shared_ptr<void> create_event(bool is_timed) override;
  void record(Event event, Stream stream) override;
  void wait(Stream /*stream*/, Event /*event*/) override {}
  void synchronize_event(Event /*event*/) override { synchronize(nullptr); }
  bool has_fired(Event event) const override { return *static_cast<int*>(event) >= 0; }
  /// Each launch takes one millisecond.
  double elapsed_ms(Event start, Event stop) const override;
  void persist_in_cache(Stream stream, void* address, int64_t bytes) override;
  void push_range(const std::string& name) override;
  void pop_range() override { --open_ranges; }

  void submit(std::function<void()> work);
  /// The host's address for a range, which must lie in one live allocation if it is device memory.
  void* translated(const void* address, int64_t from = 0, int64_t to = 0) const;

  Counts counts;
  int finished_launches = 0;
  int thread_limit = 0;     ///< The last one set.
  Work* capture = nullptr;  ///< If set, work goes there instead of the queue.
  std::vector<std::vector<int64_t>> tuning_points;
  std::vector<int64_t> persisted_bytes;
  std::vector<std::string> ranges;
  int open_ranges = 0;

 private:
  void drain();

  std::shared_ptr<Device> cpu_;
  DeviceTraits traits_;
  Work queue_;
  std::map<uintptr_t, int64_t> allocations_;
};

}  // namespace tenon::native
