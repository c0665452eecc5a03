#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tenon/context_snapshot.h"
#include "tenon/debug_listener.h"
#include "tenon/device.h"
#include "tenon/layer.h"
#include "tenon/logging.h"

namespace tenon {
namespace api {
class ContextState;
}

struct RuntimeConfig {
  AllocationStrategy allocation_strategy = AllocationStrategy::static_;
  /// Bounds the device memory that the context allocates. A call that would pass it fails with
  /// `out_of_memory`.
  std::optional<int64_t> memory_limit;
};

/// Gives an output's memory at each enqueue, once its shape is known.
using OutputAllocator = std::function<Buffer(const Dims& shape, int64_t bytes)>;
/// Gives device memory, aligned to 256 bytes. Its owner is released when the context is done with it.
using TemporaryStorageAllocator = std::function<Buffer(int64_t bytes)>;
using Profiler = std::function<void(std::span<const LayerTime> layers)>;

/// One line of execution of an engine, with its own shapes, bindings and activation memory. Copies share it.
/// Calls from several threads take turns, and work on several streams runs in the order of its enqueues.
class TENON_API Context {
 public:
  /// Copies the inputs in, runs, waits and gives the outputs, all row-major. Afterwards only caches are
  /// bound.
  NamedTensors run(const NamedTensors& inputs);

  /// Sets an input's shape and memory, or an output's memory; an output's shape follows from the inputs, so
  /// the view's is not read. If it is refused, the tensor is left unbound.
  void bind(std::string_view name, const TensorView& view);
  void bind(std::string_view name, const Tensor& tensor);
  void unbind(std::string_view name);
  /// Sets the shape alone, so that output shapes can be asked before there is memory.
  void set_input_shape(std::string_view name, const Dims& shape);
  /// -1 where the inputs do not decide an extent; after an enqueue, the shape that it gave.
  Dims shape(std::string_view name) const;
  /// The bytes that the tensor takes at its present shape; an error while an extent is unknown.
  int64_t byte_size(std::string_view name) const;

  /// Checks everything, then launches. On CUDA it does not wait, and joins a capture of `stream`.
  void enqueue(const Stream& stream = {});
  /// Waits for the work in flight, and throws any fault that it met.
  void synchronize();
  /// From any thread: makes a run or enqueue that is inside one of the model's loops fail.
  void cancel();

  /// Keeps output `present` on the device as the next step's input `past`, starting empty. The cache grows
  /// along `axis` (by default the last dynamic one) up to `capacity`.
  void bind_cache(std::string_view past, std::string_view present, int64_t capacity,
                  std::optional<int> axis = {});
  /// Empties every cache.
  void reset_cache();

  /// Inputs whose shapes the profile does not allow become unbound.
  void set_profile(int index);
  /// For `user_managed`. Contexts that never run at the same time may share a buffer.
  void set_device_memory(const Buffer& memory);
  /// The device memory that the context itself holds now.
  int64_t allocated_bytes() const;
  /// Gives back cached shapes and memory that grew on demand.
  void trim();

  /// An empty callback or event removes the one that was set.
  void set_output_allocator(std::string_view name, OutputAllocator allocator);
  void set_temporary_storage_allocator(TemporaryStorageAllocator allocator);
  /// Fires once an enqueue's inputs may be overwritten.
  void set_input_consumed_event(const Event& event);
  /// Keeps this many bytes of activations in the GPU's L2 cache.
  void set_persistent_cache_limit(int64_t bytes);

  void set_profiler(Profiler profiler);
  /// If on (the default), an enqueue waits and calls the profiler. If off, report_to_profiler() does.
  void set_enqueue_emits_profile(bool emits);
  void report_to_profiler();
  /// One for each of Engine::layers(), as of the last enqueue; empty on a back end that cannot tell.
  std::vector<LayerCost> layer_costs() const;
  void set_nvtx_verbosity(Verbosity verbosity);
  /// Waits after each layer, so that a fault names its layer.
  void set_debug_sync(bool is_on);

  void set_debug_listener(const std::optional<DebugListener>& listener);
  /// Switches a tensor that was marked at build. All start on.
  void set_tensor_debug_state(std::string_view name, bool is_on);
  /// Also sends the listener every tensor that survives fusion.
  void set_unfused_tensors_debug_state(bool is_on);

  /// Makes each enqueue wait and look at its outputs. The first that gives NaN or infinity saves its inputs
  /// in `folder` for `tenon compare`, logs a warning and ends the check. An empty name ends it too.
  void save_inputs_if_not_finite(std::string folder);

  void set_name(std::string name);
  void set_logger(Logger logger);
  void set_error_recorder(std::optional<ErrorRecorder> recorder);

  ExecutionContextDeploymentSnapshot deployment_snapshot() const;

 private:
  friend class Engine;
  explicit Context(std::shared_ptr<api::ContextState> state) : state_(std::move(state)) {}

  std::shared_ptr<api::ContextState> state_;
};

}  // namespace tenon
