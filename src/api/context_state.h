#pragma once

#include <array>

#include "api/context_memory.h"
#include "api/listener_state.h"

namespace tenon::api {

inline constexpr const char* kBusyContext =
    "the context is inside one of its own callbacks, where it can only be read";

/// What is set on a context and only read by its enqueues.
struct ContextOptions {
  std::string name;
  Reporter reporter;
  TemporaryStorageAllocator temporary_allocator;
  Event input_consumed;
  int64_t persistent_cache_bytes = 0;
  Profiler profiler;
  bool enqueue_emits_profile = true;
  Verbosity nvtx = Verbosity::layer_names_only;
  bool debug_sync = false;
  std::map<std::string, bool, std::less<>> marked_tensors;
  bool listens_to_unfused = false;
  std::string non_finite_folder;
};

/// The state behind a Context, whose handles hold `mutex` around every call. Its methods are spread over the
/// context_*.cpp files, as the comments here say.
class ContextState final : private backend::Callbacks {
 public:
  ContextState(std::shared_ptr<EngineState> engine, const std::optional<RuntimeConfig>& config);
  ~ContextState();

  // Shapes and bindings: context_bind.cpp.
  void bind(size_t index, DataType type, const Dims& shape, const Buffer& buffer);
  void unbind(size_t index);
  void set_input_shape(size_t index, const Dims& shape);
  void set_output_allocator(size_t index, OutputAllocator allocator);
  void set_profile(int profile);
  /// Throws if the inputs' shapes contradict each other.
  const Dims& shape(size_t index);

  // Launching: context_enqueue.cpp.
  void enqueue(const Stream& stream);
  void synchronize();
  void report_to_profiler();
  std::vector<LayerCost> layer_costs() const;
  void set_listener(std::shared_ptr<ListenerState> listener);
  void trim();

  // The short way: context_run.cpp.
  NamedTensors run(const NamedTensors& inputs);

  // Key-value caches: context_cache.cpp.
  void bind_cache(size_t past, size_t present, int64_t capacity, std::optional<int> axis);
  void reset_caches();

  // context_snapshot.cpp.
  ExecutionContextDeploymentSnapshot snapshot();

  const std::shared_ptr<EngineState> engine;
  /// Recursive, so that a callback can take a snapshot.
  std::recursive_mutex mutex;
  bool is_enqueuing = false;
  std::atomic<bool> is_cancelled = false;  ///< Set without the mutex.
  ContextOptions options;
  WorkTracker work;
  ContextMemory memory;

 private:
  struct Slot {
    Buffer buffer;
    bool is_bound = false;
    bool has_shape = false;  ///< For inputs.
    bool is_cached = false;
    Status last_status = Status::ok;
    OutputAllocator allocator;
    Dims produced_shape;
    Buffer allocated;  ///< From the allocator, or from run() on the CPU.
    Buffer staged;     ///< run()'s memory on a GPU, for an output whose size follows the data.
  };

  struct Cache {
    size_t past = 0;
    size_t present = 0;
    int axis = 0;
    int64_t capacity = 0;
    bool is_shared = false;  ///< The back end appends in place, so only the first buffer is used.
    bool is_empty = true;
    std::array<Buffer, 2> buffers;
  };

  struct AddressRange {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    bool is_written = false;
    std::string_view subject;
  };

  /// run()'s memory on a GPU: all inputs and then all outputs, at the same offsets in both blocks.
  struct Staging {
    Stream stream;
    Buffer pinned;
    Buffer device;
    std::vector<int64_t> offsets;
  };

  const IoPort& port(size_t index) const { return engine->ports[index]; }
  bool is_input(size_t index) const { return index < engine->input_count; }
  bool has_listener() const { return listener_ && listener_->is_attached(listener_generation_); }

  // context_bind.cpp.
  void expect_uncached(size_t index) const;
  void check_type(size_t index, DataType type) const;
  void check_input_shape(size_t index, const Dims& shape) const;
  void accept_input_shape(size_t index, const Dims& shape);
  void read_shape_values(size_t index);
  void forget(size_t index);
  /// Null while an input lacks its shape or values.
  const backend::Resolution* resolve();

  // context_blockers.cpp.
  /// Every reason why an enqueue would be refused.
  std::vector<Error> find_blockers();
  void check_slot(size_t index, const backend::Resolution* resolution);
  void check_overlaps();

  // context_enqueue.cpp.
  void launch(const Stream& stream);
  void* memory_for_output(size_t index, const Dims& shape);
  void* allocate_output(size_t index, const Dims& shape) override;
  native::Memory allocate_temporary(int64_t bytes) override;
  bool listens_to(const std::string& name) const override;
  void on_tensor(const std::string& name, DataType type, const Dims& shape,
                 const std::function<Tensor()>& read) override;

  void check_cancelled() override;

  // context_finite_check.cpp.
  /// A dense copy of what is at the tensor's address in this enqueue.
  Tensor download(size_t index, const Dims& shape, const Stream& stream) const;
  NamedTensors download_inputs(const Stream& stream) const;
  void save_if_outputs_are_not_finite(const NamedTensors& inputs, const Stream& stream);

  // context_run.cpp.
  void take_inputs(const NamedTensors& inputs);
  void stage_on_device();
  NamedTensors collect_outputs();

  // context_cache.cpp.
  void shape_empty_caches();
  void check_cache(const Cache& cache, const Dims& after) const;
  void place_caches();
  void advance_caches();
  void remove_cache(size_t index);

  std::optional<RuntimeConfig> config_;
  std::unique_ptr<backend::Context> compiled_;
  int profile_ = 0;
  std::vector<Slot> slots_;
  std::vector<backend::InputShape> inputs_;
  std::vector<Cache> caches_;

  /// What the back end was last told, and its answer. Null if it has to be told again.
  std::vector<backend::InputShape> resolved_inputs_;
  const backend::Resolution* resolution_ = nullptr;
  /// Each slot's produced_shape is for the present inputs.
  bool has_results_ = false;
  bool has_layer_times_ = false;

  std::shared_ptr<ListenerState> listener_;
  int64_t listener_generation_ = 0;

  bool is_in_run_ = false;
  Staging staging_;

  // Kept only so that an enqueue does not allocate.
  std::vector<void*> addresses_;
  std::vector<AddressRange> ranges_;
};

}  // namespace tenon::api
