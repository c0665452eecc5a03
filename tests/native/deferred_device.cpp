#include "native/deferred_device.h"

#include <gtest/gtest.h>

#include <cstring>
#include <utility>

#include "base/format.h"
#include "cpu/device.h"
#include "native/layout_check.h"

namespace tenon::native {
namespace {

/// With it an address is not canonical, so that touching it crashes.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 56;

class DeferredLaunch final : public Launch {
 public:
  DeferredLaunch(DeferredDevice& device, std::shared_ptr<Launch> launch,
                 std::vector<ConcreteOperand> operands)
      : device_(device), launch_(std::move(launch)), operands_(std::move(operands)) {}

  int64_t scratch_bytes() const override { return launch_->scratch_bytes(); }
  void run(const Arguments& arguments, Stream /*stream*/) override {
    ++device_.counts.launches;
    device_.submit([&device = device_, launch = launch_, operands = operands_, arguments] {
      Arguments host = arguments;
      for (size_t i = 0; i < operands.size(); ++i) {
        const auto [from, to] = byte_range(operands[i]);
        EXPECT_TRUE(from == to || device.can_access(arguments.operands[i]))
            << "a kernel was given host memory";
        host.operands[i] = device.translated(arguments.operands[i], from, to);
      }
      host.row_ends = static_cast<int32_t*>(device.translated(arguments.row_ends));
      host.scratch = device.translated(arguments.scratch, 0, launch->scratch_bytes());
      launch->run(host, nullptr);
      ++device.finished_launches;
    });
  }

 private:
  DeferredDevice& device_;
  std::shared_ptr<Launch> launch_;
  std::vector<ConcreteOperand> operands_;
};

class DeferredKernel final : public Kernel {
 public:
  DeferredKernel(DeferredDevice& device, std::shared_ptr<const Kernel> kernel, KernelSpec spec)
      : device_(device), kernel_(std::move(kernel)), spec_(std::move(spec)) {}

  std::unique_ptr<Launch> bind(ir::SymbolValues symbols) const override {
    ++device_.counts.binds;
    std::vector<ConcreteOperand> operands = concrete_operands(spec_, symbols);
    expect_layout_contract(spec_, operands, device_.traits().takes_strided_products);
    for (const Packing& packing : packings())
      operands[packing.input] = {DataType::uint8, {packing.bytes}, {1}};
    return std::make_unique<DeferredLaunch>(device_, kernel_->bind(symbols), std::move(operands));
  }
  std::string tactic() const override { return kernel_->tactic(); }
  std::vector<Packing> packings() const override { return kernel_->packings(); }
  void pack(size_t input, const void* source, void* packed, Stream /*stream*/) const override {
    device_.submit(
        [=, this] { kernel_->pack(input, device_.translated(source), device_.translated(packed), nullptr); });
  }

 private:
  DeferredDevice& device_;
  std::shared_ptr<const Kernel> kernel_;
  KernelSpec spec_;
};

/// Like a CUDA graph, it keeps the arguments that it has unless it is told of new ones.
class DeferredSequence final : public Sequence {
 public:
  explicit DeferredSequence(DeferredDevice& device) : device_(device) {}

  void run(std::span<const Call> calls, bool has_new_arguments, Stream stream) override {
    ++device_.counts.sequence_runs;
    if (has_new_arguments) {
      ++device_.counts.new_arguments;
      calls_.assign(calls.begin(), calls.end());
    }
    ASSERT_EQ(calls.size(), calls_.size());
    for (const Call& call : calls_) call.launch->run(call.arguments, stream);
  }

 private:
  DeferredDevice& device_;
  std::vector<Call> calls_;
};

}  // namespace

DeferredDevice::DeferredDevice() : cpu_(cpu::open_device(1)), traits_(cpu_->traits()) {
  traits_.is_host = false;
  traits_.packs_weights = false;
  traits_.takes_strided_products = true;
}

std::vector<std::shared_ptr<const Kernel>> DeferredDevice::compile(std::span<const KernelSpec> specs,
                                                                   const CompileOptions& options,
                                                                   KernelCache& cache) {
  ++counts.compilations;
  tuning_points = options.tuning_points;
  std::vector<std::shared_ptr<const Kernel>> kernels = cpu_->compile(specs, options, cache);
  for (size_t i = 0; i < specs.size(); ++i)
    kernels[i] = std::make_shared<DeferredKernel>(*this, kernels[i], specs[i]);
  return kernels;
}

std::unique_ptr<Sequence> DeferredDevice::create_sequence(bool /*is_reused*/) {
  return std::make_unique<DeferredSequence>(*this);
}

std::unique_ptr<Sequence> DeferredDevice::create_changing_sequence() {
  ++counts.changing_sequences;
  return create_sequence(true);
}

Memory DeferredDevice::allocate(int64_t bytes) {
  ++counts.allocations;
  counts.bytes += bytes;
  counts.peak_bytes = std::max(counts.peak_bytes, counts.bytes);
  Memory memory = cpu_->allocate(bytes + 1);
  std::memset(memory.get(), 0xff, bytes);
  const uintptr_t address = reinterpret_cast<uintptr_t>(memory.get()) | kDeviceBit;
  allocations_[address] = bytes;
  return {reinterpret_cast<void*>(address), [this, memory, address, bytes](void*) {
            EXPECT_EQ(capture, nullptr) << "memory was freed during a capture";
            drain();
            allocations_.erase(address);
            counts.bytes -= bytes;
          }};
}

bool DeferredDevice::can_access(const void* address) const {
  return (reinterpret_cast<uintptr_t>(address) & kDeviceBit) != 0;
}

void* DeferredDevice::translated(const void* address, int64_t from, int64_t to) const {
  const auto number = reinterpret_cast<uintptr_t>(address);
  if (can_access(address) && from != to) {
    auto found = allocations_.upper_bound(number + from);
    const bool has_start = found != allocations_.begin();
    if (has_start) --found;
    if (!has_start || number + to > found->first + found->second) {
      fail(Status::runtime_error, "an access of {} bytes lies outside every allocation", to - from);
    }
  }
  return reinterpret_cast<void*>(number & ~kDeviceBit);
}

void DeferredDevice::copy(void* to, const void* from, int64_t bytes, Stream /*stream*/) {
  ++counts.copies;
  submit([=, this] { std::memcpy(translated(to, 0, bytes), translated(from, 0, bytes), bytes); });
}

void DeferredDevice::submit(std::function<void()> work) {
  (capture ? *capture : queue_).push_back(std::move(work));
}

void DeferredDevice::drain() {
  for (const std::function<void()>& work : std::exchange(queue_, {})) work();
}

void DeferredDevice::synchronize(Stream /*stream*/) {
  EXPECT_EQ(capture, nullptr) << "a wait during a capture";
  ++counts.waits;
  drain();
}

std::shared_ptr<void> DeferredDevice::create_event(bool /*is_timed*/) { return std::make_shared<int>(-1); }

void DeferredDevice::record(Event event, Stream /*stream*/) {
  ++counts.records;
  *static_cast<int*>(event) = -1;
  submit([=, this] { *static_cast<int*>(event) = finished_launches; });
}

double DeferredDevice::elapsed_ms(Event start, Event stop) const {
  return *static_cast<int*>(stop) - *static_cast<int*>(start);
}

void DeferredDevice::persist_in_cache(Stream /*stream*/, void* address, int64_t bytes) {
  translated(address, 0, bytes);
  persisted_bytes.push_back(bytes);
}

void DeferredDevice::push_range(const std::string& name) {
  ranges.push_back(name);
  ++open_ranges;
}

}  // namespace tenon::native
