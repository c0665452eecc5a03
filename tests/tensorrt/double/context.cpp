#include "engine.h"

namespace tenon::rig {
namespace {

constexpr uint64_t kAllocationAlignment = 512;

bool is_aligned(const void* address, uint64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

void write(void* address, const EngineTensorBinding& port, const Tensor& values) {
  const TensorView packed = port.pack(values);
  if (packed.buffer.byte_size > 0)
    std::memcpy(on_host(address, packed.buffer.byte_size).data(), packed.buffer.data,
                packed.buffer.byte_size);
}

/// What an enqueue reads from its context, copied when it is made.
struct Job {
  std::map<std::string, void*> addresses;
  std::map<std::string, Dims> shapes;
  std::map<std::string, Dims> output_shapes;
  NamedTensors host_inputs;
  void* memory = nullptr;
  int64_t memory_bytes = 0;
};

class FakeContext final : public Object<nv::IExecutionContext, api::StubVExecutionContext> {
 public:
  explicit FakeContext(FakeEngine& engine)
      : Object(&engine),
        engine_(engine),
        inference_(engine.cpu.create_context()),
        runner_(engine.cpu.create_context()) {}
  ~FakeContext() override {
    require_gpu();
    require(in_flight_ == 0, "a context outlives its work");
  }

  void setErrorRecorder(nv::IErrorRecorder* recorder) noexcept override { report_to(recorder); }
  int32_t getOptimizationProfile() const noexcept override { return profile_; }
  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t /*stream*/) noexcept override {
    require_gpu();
    require(in_flight_ == 0, "a switch of profile is ordered after the last enqueue");
    profile_ = profile;
    job_.shapes.clear();
    is_switching_ = true;
    submit([this] { is_switching_ = false; });
    return true;
  }

  bool setInputShape(const char* name, const nv::Dims& dims) noexcept override {
    const Dims& shape = job_.shapes[name] = shape_of(dims);
    const Profile& profile = engine_.blueprint.options.profiles.at(profile_);
    const auto range = profile.shapes.find(name);
    return range == profile.shapes.end() ||
           require(std::ranges::equal(range->second.min, shape, std::less_equal()) &&
                       std::ranges::equal(shape, range->second.max, std::less_equal()),
                   "a shape lies within the profile");
  }
  bool setTensorAddress(const char* name, void* address) noexcept override {
    job_.addresses[name] = address;
    return require(is_aligned(address, 256), "an address is aligned to 256 bytes") &&
           require(address == nullptr || is_on_device(address) != engine_.isShapeInferenceIO(name),
                   "a tensor lies where the engine says");
  }
  int32_t inferShapes(int32_t /*size*/, const char** /*names*/) noexcept override {
    try {
      for (const std::string& name : engine_.names) {
        const EngineTensorBinding port = engine_.port(name);
        if (port.io_mode == IoMode::output) {
          require(job_.addresses[name] == nullptr, "inferShapes() is given no stale output to write to");
        } else if (port.is_shape_inference_io) {
          inference_.bind(port.name, host_input(name));
        } else {
          inference_.set_input_shape(port.name, job_.shapes.at(name));
        }
      }
      for (const std::string& name : engine_.names)
        job_.output_shapes[name] = inference_.shape(engine_.port(name).name);
      return 0;
    } catch (const Error& error) {
      refuse(error.what());
      return -1;
    }
  }
  nv::Dims getTensorShape(const char* name) const noexcept override {
    return dims_of(job_.output_shapes.at(name));
  }

  bool setOutputAllocator(const char* name, nv::IOutputAllocator* allocator) noexcept override {
    allocators_[name] = allocator;
    return true;
  }
  bool setTemporaryStorageAllocator(nv::IGpuAllocator* allocator) noexcept override {
    temporary_allocator_ = allocator;
    return true;
  }
#if LEVEL >= 1001
  void setDeviceMemoryV2(void* memory, int64_t bytes) noexcept override {
    require(bytes >= engine_.memory_bytes(profile_), "the activation memory covers the profile");
#else
  void setDeviceMemory(void* memory) noexcept override {
#endif
    require(is_aligned(memory, 256), "the activation memory is aligned");
    job_.memory = memory;
    job_.memory_bytes = engine_.memory_bytes(profile_);
  }

  void setProfiler(nv::IProfiler* profiler) noexcept override {
    require(profiler != nullptr, "a profiler is not null");
    profiler_ = profiler;
  }
  bool setInputConsumedEvent(cudaEvent_t event) noexcept override {
    input_consumed_ = event;
    return true;
  }
  void setPersistentCacheLimit(size_t bytes) noexcept override { persistent_bytes_ = bytes; }
  bool setNvtxVerbosity(nv::ProfilingVerbosity verbosity) noexcept override {
    verbosity_ = static_cast<Verbosity>(verbosity);
    return require(verbosity_ != Verbosity::detailed || engine_.blueprint.is_detailed,
                   "NVTX is no more verbose than the plan");
  }
#if LEVEL >= 1000
  bool setDebugListener(nv::IDebugListener* listener) noexcept override {
    listener_ = listener;
    return require(listener != nullptr, "a listener is not null");
  }
  bool setTensorDebugState(const char* name, bool is_on) noexcept override {
    debug_states_[name] = is_on;
    return require(engine_.isDebugTensor(name), "only a marked tensor has a debug state");
  }
#endif
#if LEVEL >= 1012
  bool setUnfusedTensorsDebugState(bool is_on) noexcept override {
    gives_unfused_ = is_on;
    return engine_.blueprint.marks_unfused || refuse("no unfused tensor is marked");
  }
#endif

  bool enqueueV3(cudaStream_t stream) noexcept override {
    require_gpu();
    require(LEVEL >= 1000 || refits_ == engine_.refits, "on 8.6, no context is used after a refit");
    require(!is_switching_, "an enqueue is ordered after a switch of profile");
    require(!engine_.lacks_weights, "a stripped engine is refitted before it runs");
    if (is_failing("enqueue") || !check_addresses()) return false;
    state().enqueue_settings = {"nvtx " + std::string(to_string(verbosity_)),
                                "persist " + std::to_string(persistent_bytes_)};
    const bool listens =
        gives_unfused_ || std::ranges::any_of(debug_states_, [](const auto& state) { return state.second; });
    if (profiler_ != nullptr || listens || !allocators_.empty()) {
      require(!is_capturing(), "a captured enqueue does not wait");
      wait();
      if (!run_now(stream)) return false;
    } else {
      run_later();
    }
    if (input_consumed_ != nullptr) record(input_consumed_);
    return true;
  }

 private:
  Tensor host_input(const std::string& name) const {
    return Tensor(engine_.port(name).data_type, job_.shapes.at(name), job_.addresses.at(name), nullptr)
        .clone();
  }

  bool check_addresses() {
    std::set<void*> written;
    for (const std::string& name : engine_.names) {
      const bool follows_data = std::ranges::count(job_.output_shapes.at(name), -1) > 0;
      void* address = job_.addresses[name];
      if (!require(follows_data ? allocators_.contains(name) : address != nullptr,
                   "each tensor has an address or an allocator"))
        return false;
      if (engine_.isShapeInferenceIO(name.c_str())) job_.host_inputs[name] = host_input(name);
      if (address != nullptr)
        require(written.insert(address).second, "each tensor has an address of its own");
    }
    return require(job_.memory != nullptr, "the activation memory is set");
  }

  /// Writes the outputs that have an address, and gives all of them.
  NamedTensors compute(const Job& job) {
    std::ranges::fill(on_host(job.memory, job.memory_bytes), std::byte{0xff});
    NamedTensors inputs;
    for (const auto& [name, shape] : job.shapes) {
      const EngineTensorBinding port = engine_.port(name);
      inputs[port.name] =
          port.is_shape_inference_io
              ? job.host_inputs.at(name)
              : port.unpack(shape, on_host(job.addresses.at(name), port.estimate_byte_size(shape)));
    }
    NamedTensors results = runner_.run(inputs);
    for (const auto& [name, address] : job.addresses) {
      const EngineTensorBinding port = engine_.port(name);
      if (port.io_mode == IoMode::output && address != nullptr) write(address, port, results.at(port.name));
    }
    return results;
  }

  void run_later() {
    const int count = is_capturing() ? 0 : 1;
    in_flight_ += count;
    engine_.enqueues_in_flight += count;
    submit([this, job = job_, count] {
      compute(job);
      in_flight_ -= count;
      engine_.enqueues_in_flight -= count;
    });
  }

  bool run_now(cudaStream_t stream) {
    const NamedTensors results = compute(job_);
    for (const auto& [name, allocator] : allocators_) {
      if (!allocate_output(name, *allocator, results.at(engine_.port(name).name), stream))
        return refuse("no memory");
    }
    for (const auto& [name, is_on] : debug_states_) {
      if (is_on) tell_listener(name, results.at(name), stream);
    }
    if (gives_unfused_) tell_listener("unfused", Tensor::of<float>({1}, {7}), stream);
    for (int layer = 0; profiler_ != nullptr && layer < engine_.getNbLayers(); ++layer)
      profiler_->reportLayerTime(("layer " + std::to_string(layer)).c_str(), 1);
    return true;
  }

  /// Asks for more than the output needs and only then tells its shape, as TensorRT does.
  bool allocate_output(const std::string& name, nv::IOutputAllocator& allocator, const Tensor& values,
                       [[maybe_unused]] cudaStream_t stream) {
    void* temporary = temporary_allocator_->allocate(1000, kAllocationAlignment, 0);
    if (temporary == nullptr) return false;
    on_host(temporary, 1000);
    temporary_allocator_->deallocate(temporary);
    const uint64_t bytes = values.byte_size() + 100;
#if LEVEL >= 1000
    void* address =
        allocator.reallocateOutputAsync(name.c_str(), nullptr, bytes, kAllocationAlignment, stream);
#else
    void* address = allocator.reallocateOutput(name.c_str(), nullptr, bytes, kAllocationAlignment);
#endif
    if (address == nullptr) return false;
    require(is_aligned(address, kAllocationAlignment) && is_aligned(temporary, kAllocationAlignment),
            "an allocator aligns as it is asked to");
    std::ranges::fill(on_host(address, static_cast<int64_t>(bytes)), std::byte{0xff});
    write(address, engine_.port(name), values);
    allocator.notifyShape(name.c_str(), dims_of(values.shape()));
    return true;
  }

  /// The values arrive only in stream order.
  void tell_listener(const std::string& name, const Tensor& values, cudaStream_t stream) {
    const std::shared_ptr<void> memory = allocate(values.byte_size());
    submit([&] { std::ranges::copy(values.bytes(), on_host(memory.get(), values.byte_size()).begin()); });
    listener_->processDebugTensor(memory.get(), nv::TensorLocation::kDEVICE,
                                  static_cast<nv::DataType>(values.type()), dims_of(values.shape()),
                                  name.c_str(), stream);
    wait();
  }

  FakeEngine& engine_;
  const int refits_ = engine_.refits;
  Context inference_;
  Context runner_;
  Job job_;
  int profile_ = 0;
  bool is_switching_ = false;
  int in_flight_ = 0;

  std::map<std::string, nv::IOutputAllocator*> allocators_;
  nv::IGpuAllocator* temporary_allocator_ = nullptr;
  nv::IProfiler* profiler_ = nullptr;
  tensorrt::line::DebugListener* listener_ = nullptr;
  std::map<std::string, bool> debug_states_;
  bool gives_unfused_ = false;
  cudaEvent_t input_consumed_ = nullptr;
  size_t persistent_bytes_ = 0;
  Verbosity verbosity_ = Verbosity::none;
};

}  // namespace

nv::IExecutionContext* FakeEngine::create_context() {
  require_gpu();
  return new FakeContext(*this);
}

}  // namespace tenon::rig
