#include "cpu/device.h"

#include <cpuid.h>
#include <oneapi/dnnl/dnnl.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "base/format.h"
#include "base/os.h"
#include "cpu/kernels.h"
#include "cpu/vector/kernels.h"
#include "cpu/view.h"

namespace tenon::cpu {
namespace {

using native::Event;
using native::Stream;
using Clock = std::chrono::steady_clock;
/// Work is done when its call returns, so an event only remembers when it was recorded.
using Moment = std::atomic<Clock::time_point>;

constexpr int kMaxThreads = 1024;
constexpr int64_t kPagedBytes = int64_t{256} * 1024;

std::string processor_name() {
  unsigned words[13] = {};
  for (unsigned leaf = 0; leaf < 3; ++leaf) {
    unsigned* const part = words + 4 * leaf;
    __get_cpuid(0x80000002 + leaf, part, part + 1, part + 2, part + 3);
  }
  const std::string name = reinterpret_cast<const char*>(words);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

class InOrder final : public native::Sequence {
 public:
  void run(std::span<const native::Call> calls, bool /*has_new_arguments*/, Stream stream) override {
    for (const native::Call& call : calls) call.launch->run(call.arguments, stream);
  }
};

class CpuDevice final : public native::Device {
 public:
  explicit CpuDevice(int threads) : pool_(std::make_shared<ThreadPool>(threads)) {
    const dnnl_version_t& version = *dnnl_version();
    const std::string library = format("{}.{}.{}", version.major, version.minor, version.patch);
    traits_.name = processor_name();
    traits_.cache_key = format("cpu {} oneDNN {}", vector_kernels().name, library);
    traits_.versions = {{"oneDNN", library}, {"instruction set", vector_kernels().name}};
    traits_.max_attention_head = 1024;
    traits_.packs_rows = true;
    traits_.has_float8 = true;
    traits_.takes_strided_products = true;
  }

  const native::DeviceTraits& traits() const override { return traits_; }

  std::vector<std::shared_ptr<const native::Kernel>> compile(std::span<const native::KernelSpec> specs,
                                                             const native::CompileOptions& options,
                                                             native::KernelCache& /*cache*/) override {
    std::vector<std::shared_ptr<const native::Kernel>> kernels;
    for (const native::KernelSpec& spec : specs) {
      kernels.push_back(compile_kernel(spec, options.tuning_points[0], pool_));
      if (options.progress) options.progress("choosing kernels", kernels.size(), specs.size());
    }
    return kernels;
  }

  std::unique_ptr<native::Sequence> create_sequence(bool /*is_reused*/) override {
    return std::make_unique<InOrder>();
  }

  void with_thread_limit(int threads, const std::function<void()>& work) override {
    ThreadPool::with_limit(threads, work);
  }

  native::Memory allocate(int64_t bytes) override {
    if (bytes >= kPagedBytes) return os::allocate_pages(bytes);
    void* const memory = std::aligned_alloc(256, round_up(bytes + 1, 256));
    if (memory == nullptr) fail(Status::out_of_memory, "cannot allocate {} bytes of host memory", bytes);
    return {memory, std::free};
  }
  native::Memory allocate_pinned(int64_t bytes) override { return allocate(bytes); }
  bool can_access(const void* /*address*/) const override { return true; }
  void copy(void* to, const void* from, int64_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }

  std::shared_ptr<void> create_stream() override { return std::make_shared<char>(); }
  void synchronize(Stream /*stream*/) override {}
  bool is_capturing(Stream /*stream*/) const override { return false; }

  std::shared_ptr<void> create_event(bool /*is_timed*/) override { return std::make_shared<Moment>(); }
  void record(Event event, Stream /*stream*/) override { *static_cast<Moment*>(event) = Clock::now(); }
  void wait(Stream /*stream*/, Event /*event*/) override {}
  void synchronize_event(Event /*event*/) override {}
  bool has_fired(Event /*event*/) const override { return true; }
  double elapsed_ms(Event start, Event stop) const override {
    const auto elapsed = static_cast<Moment*>(stop)->load() - static_cast<Moment*>(start)->load();
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

  void persist_in_cache(Stream /*stream*/, void* /*address*/, int64_t bytes) override {
    if (bytes != 0) fail(Status::not_supported, "the CPU has no persisting cache: leave its limit at 0");
  }
  void push_range(const std::string& /*name*/) override {}
  void pop_range() override {}

 private:
  std::shared_ptr<ThreadPool> pool_;
  native::DeviceTraits traits_;
};

}  // namespace

std::shared_ptr<native::Device> open_device(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(Status::invalid_argument, "threads: expected 1 to {}, or 0 for all usable processors, found {}",
         kMaxThreads, threads);
  }
  return std::make_shared<CpuDevice>(threads > 0 ? threads : os::usable_cpu_count());
}

}  // namespace tenon::cpu
