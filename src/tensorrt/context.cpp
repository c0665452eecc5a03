#include "tensorrt/context.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "tensorrt/callbacks.h"
#include "tensorrt/engine.h"

namespace tenon::tensorrt {
namespace {

using line::kAlignment;

bool follows_data(const Dims& shape) { return std::ranges::count(shape, -1) > 0; }

/// TensorRT reads a shape input both when it works out shapes and when it enqueues, from aligned memory.
struct alignas(kAlignment) ShapeValues {
  std::array<int64_t, kMostShapeValues> wide;
  std::array<int32_t, kMostShapeValues> narrow;

  void* hold(const Dims& values, DataType type) {
    std::ranges::copy(values, wide.begin());
    std::ranges::copy(values, narrow.begin());
    return type == DataType::int64 ? static_cast<void*>(wide.data()) : narrow.data();
  }
};

class Context final : public backend::Context {
 public:
  explicit Context(Engine& engine)
      : engine_(engine),
        gpu_(*engine.gpu().device),
        tensors_(engine.io_tensors()),
        input_count_(std::ranges::count(tensors_, IoMode::input, &backend::IoTensor::mode)),
        placeholders_(gpu_.allocate(kAlignment * std::ssize(tensors_))),
        last_enqueue_(gpu_.create_event(false)),
        callbacks_(gpu_) {
    resolution_.output_shapes.resize(tensors_.size() - input_count_);
    call([&] { open(); });
  }

  ~Context() override {
    release_on(engine_.gpu(), [&] { context_.reset(); });
  }

  const backend::Resolution& set_shapes(int profile, std::span<const backend::InputShape> inputs) override {
    profile_ = profile;
    inputs_.assign(inputs.begin(), inputs.end());
    call([&] { apply_shapes(); });
    return resolution_;
  }

  void enqueue(const backend::Run& run) override {
    call([&] { launch(run); });
  }

  void check_faults() override {}
  std::vector<LayerTime> layer_times() override { return callbacks_.layer_times(); }
  void trim() override { callbacks_.trim(); }

 private:
  /// What has been set on `context_`, where setting it again has a cost or cannot be undone.
  struct Installed {
    bool has_shapes = false;
    bool has_profiler = false;
    bool has_listener = false;
    bool listens_to_unfused = false;
    int64_t persistent_cache_bytes = 0;
  };

  void call(const std::function<void()>& calls) {
    const Errors::Scope scope(errors_);
    engine_.gpu().as_current(calls);
  }

  /// Builds its message only on failure, so that an enqueue does not allocate.
  void check(bool has_succeeded, std::string_view doing, const backend::IoTensor& tensor) const {
    if (!has_succeeded)
      errors_.raise(format("{} {} '{}'", doing, tensor.mode, tensor.name), Status::invalid_argument);
  }

  void wait_for_last_enqueue() {
    if (has_enqueued_) gpu_.synchronize_event(last_enqueue_.get());
  }

  bool is_stale() const { return !context_ || generation_ != engine_.generation(); }

  void open() {
    wait_for_last_enqueue();
    // First, since an older plan's profile may serve only one context.
    context_.reset();
    generation_ = engine_.generation();
    std::unique_ptr<nv::IExecutionContext> context = engine_.open_context(errors_);
    errors_.check(context->setTemporaryStorageAllocator(&callbacks_), "take an allocator");
    context_ = std::move(context);
    installed_ = {};
  }

  void select_profile() {
    if (context_->getOptimizationProfile() == profile_) return;
    // The switch copies on a stream, which must be ordered with the enqueues before and after it.
    wait_for_last_enqueue();
    const std::shared_ptr<void> stream = gpu_.create_stream();
    errors_.check(context_->setOptimizationProfileAsync(profile_, static_cast<cudaStream_t>(stream.get())),
                  format("switch to profile {}", profile_), Status::invalid_state);
    gpu_.synchronize(stream.get());
  }

  void apply_shapes() {
    is_warm_ = false;
    if (is_stale()) open();
    select_profile();
    for (size_t index = 0; index < input_count_; ++index) {
      const backend::IoTensor& input = tensors_[index];
      const char* name = input.name.c_str();
      check(context_->setInputShape(name, line::to_nv(inputs_[index].dims)), "take the shape of", input);
      if (!input.is_shape_input) continue;
      check(context_->setTensorAddress(name, shape_values_[index].hold(inputs_[index].values, input.type)),
            "take the values of", input);
    }
    // inferShapes() writes to any output that it can compute, and the last enqueue's buffers may be gone.
    for (size_t index = input_count_; index < tensors_.size(); ++index)
      check(context_->setTensorAddress(tensors_[index].name.c_str(), nullptr), "unbind", tensors_[index]);
    errors_.check(context_->inferShapes(0, nullptr) == 0, "work out shapes from those of the inputs",
                  Status::invalid_argument);
    for (size_t index = input_count_; index < tensors_.size(); ++index) resolve_output(index);
    resolution_.memory_bytes = engine_.memory_bytes(profile_).value_or(0);
    installed_.has_shapes = true;
  }

  void resolve_output(size_t index) {
    const backend::IoTensor& output = tensors_[index];
    const char* name = output.name.c_str();
    Dims shape = line::from_nv(context_->getTensorShape(name)).value_or(Dims());
    check(shape.size() == output.shape.size(), "give the shape of", output);
    // An extent that once followed the data always does, whatever the last enqueue made of it.
    Dims& resolved = resolution_.output_shapes[index - input_count_];
    for (size_t axis = 0; axis < resolved.size(); ++axis) {
      if (resolved[axis] < 0) shape[axis] = -1;
    }
    resolved = std::move(shape);
    if (!follows_data(resolved)) return;
    if (output.format != TensorFormat::linear)
      fail(Status::not_supported, "the size of output '{}' follows the data, so it must be linear",
           output.name);
    check(context_->setOutputAllocator(name, &callbacks_), "take an allocator for", output);
  }

  bool is_sized_by_data(size_t index) const {
    return index >= input_count_ && follows_data(resolution_.output_shapes[index - input_count_]);
  }

  void check_capturable() const {
    if (std::ranges::any_of(resolution_.output_shapes, follows_data))
      fail(Status::not_supported,
           "the size of an output follows the data, so the enqueue cannot be captured");
    if (!is_warm_ || is_stale() || installed_.has_profiler) {
      fail(Status::invalid_state,
           "TensorRT finishes its set-up in the first enqueue at new shapes; enqueue once before capturing");
    }
  }

  void bind(const backend::Run& run) {
    for (size_t index = 0; index < tensors_.size(); ++index) {
      const backend::IoTensor& tensor = tensors_[index];
      if (tensor.is_shape_input) continue;
      void* address = run.addresses[index];
      // Even an empty tensor needs an address, and one of its own.
      const Dims& shape =
          index < input_count_ ? inputs_[index].dims : resolution_.output_shapes[index - input_count_];
      if (std::ranges::count(shape, 0) > 0)
        address = static_cast<std::byte*>(placeholders_.get()) + index * kAlignment;
      check(context_->setTensorAddress(tensor.name.c_str(), is_sized_by_data(index) ? nullptr : address),
            "bind", tensor);
    }
    line::set_memory(*context_, run.memory, resolution_.memory_bytes);
  }

  void set_observers(const backend::Run& run) {
    if (run.times_layers && !std::exchange(installed_.has_profiler, true)) context_->setProfiler(&callbacks_);
    const bool listens_to_unfused = run.has_listener && run.listens_to_unfused;
    if (run.has_listener && !installed_.has_listener) {
      errors_.check(line::set_listener(*context_, callbacks_), "take a debug listener");
      installed_.has_listener = true;
    }
    if (!installed_.has_listener) return;
    for (const std::string& name : engine_.debug_tensors()) {
      errors_.check(line::set_debug_state(*context_, name.c_str(), run.callbacks->listens_to(name)),
                    "switch a debug tensor");
    }
    if (listens_to_unfused != installed_.listens_to_unfused) {
      errors_.check(line::set_unfused_debug_state(*context_, listens_to_unfused),
                    "switch the unfused tensors, which the plan's build must have marked",
                    Status::not_supported);
      installed_.listens_to_unfused = listens_to_unfused;
    }
  }

  void set_options(const backend::Run& run) {
    errors_.check(context_->setInputConsumedEvent(static_cast<cudaEvent_t>(run.input_consumed)),
                  "take the event");
    errors_.check(context_->setNvtxVerbosity(engine_.limited(run.nvtx)), "set the NVTX verbosity");
    if (std::exchange(installed_.persistent_cache_bytes, run.persistent_cache_bytes) !=
        run.persistent_cache_bytes)
      context_->setPersistentCacheLimit(run.persistent_cache_bytes);
  }

  /// Moves the outputs that follow the data to where the caller wants them, now that their sizes are known.
  void deliver_outputs(const backend::Run& run) {
    for (size_t index = input_count_; index < tensors_.size(); ++index) {
      if (!is_sized_by_data(index)) continue;
      const EnqueueCallbacks::Output& output = callbacks_.output(tensors_[index].name);
      if (!output.shape) errors_.raise(format("give the shape of output '{}'", tensors_[index].name));
      const int64_t bytes = byte_size(tensors_[index].type, element_count(*output.shape));
      void* destination = run.callbacks->allocate_output(index, *output.shape);
      if (bytes > 0) gpu_.copy(destination, output.block.address, bytes, run.stream);
    }
  }

  void launch(const backend::Run& run) {
    if (run.is_capturing) check_capturable();
    // The headers give no way to take a profiler off, and with one every enqueue waits.
    if (installed_.has_profiler && !run.times_layers) open();
    if (is_stale() || !installed_.has_shapes) apply_shapes();
    bind(run);
    set_observers(run);
    set_options(run);
    callbacks_.begin(*run.callbacks);
    const bool has_launched = context_->enqueueV3(static_cast<cudaStream_t>(run.stream));
    if (!run.is_capturing) {
      gpu_.record(last_enqueue_.get(), run.stream);
      has_enqueued_ = true;
    }
    callbacks_.finish();
    errors_.check(has_launched, "enqueue");
    is_warm_ = true;
    deliver_outputs(run);
  }

  Engine& engine_;
  native::Device& gpu_;
  const std::vector<backend::IoTensor> tensors_;
  const size_t input_count_;
  const native::Memory placeholders_;
  const std::shared_ptr<void> last_enqueue_;
  bool has_enqueued_ = false;

  int profile_ = 0;
  std::vector<backend::InputShape> inputs_;
  std::map<size_t, ShapeValues> shape_values_;
  backend::Resolution resolution_;
  /// There has been an enqueue at these shapes.
  bool is_warm_ = false;

  Errors errors_;
  EnqueueCallbacks callbacks_;
  Installed installed_;
  int generation_ = 0;
  std::unique_ptr<nv::IExecutionContext> context_;
};

}  // namespace

std::unique_ptr<backend::Context> create_context(Engine& engine) { return std::make_unique<Context>(engine); }

}  // namespace tenon::tensorrt
