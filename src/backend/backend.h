#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "native/device.h"
#include "tenon/build_options.h"
#include "tenon/layer.h"
#include "tenon/tensor_view.h"

namespace tenon::onnx {
struct Model;
}

/// What a back end implements. The API above it has already checked names, types, ranks, fixed extents,
/// profile ranges, buffer sizes, alignment and overlap. It also orders all calls on a context and its work
/// across streams, owns the activation memory, and waits for work in flight before a refit, a trim or a
/// destruction.
namespace tenon::backend {

/// An input or output. Everywhere, inputs are numbered first and then outputs, each in the model's order.
struct IoTensor {
  std::string name;
  DataType type = DataType::float32;  ///< As the caller holds it, after BuildOptions::io_formats.
  IoMode mode = IoMode::input;
  Dims shape;                   ///< Logical, whatever the format; -1 where dynamic.
  bool is_shape_input = false;  ///< Its values set a shape. It is bound in host memory.
  TensorFormat format = TensorFormat::linear;
};

struct InputShape {
  Dims dims;
  Dims values;  ///< The elements of a shape input.

  bool operator==(const InputShape&) const = default;
};

/// What follows from the inputs' shapes.
struct Resolution {
  std::vector<Dims> output_shapes;  ///< -1 where an extent follows the data.
  int64_t memory_bytes = 0;         ///< What Run::memory must hold.
  /// The most bytes of tensors and scratch that are alive at once, below which no plan can go.
  std::optional<int64_t> live_bytes;
};

/// The API's side of an enqueue, called on the enqueuing thread. The first two may throw to fail the enqueue.
class Callbacks {
 public:
  /// Where to write an output that had a -1 in its Resolution. Called once for each, also if it is empty.
  virtual void* allocate_output(size_t io_index, const Dims& shape) = 0;
  /// Memory whose size is known only during the run, aligned to 256 bytes. It may be kept until trim().
  virtual native::Memory allocate_temporary(int64_t bytes) = 0;
  /// With Run::has_listener: asked for every ONNX name of every tensor that exists after fusion.
  virtual bool listens_to(const std::string& name) const = 0;
  /// `read` waits, and gives a dense host copy.
  virtual void on_tensor(const std::string& name, DataType type, const Dims& shape,
                         const std::function<Tensor()>& read) = 0;
  /// Asked once per iteration of a loop. It throws to end the enqueue.
  virtual void check_cancelled() {}

 protected:
  ~Callbacks() = default;
};

struct Run {
  /// One per I/O tensor. Null for an output that allocate_output() will give, and possibly for an empty
  /// tensor.
  std::span<void* const> addresses;
  void* memory = nullptr;  ///< Aligned to 256 bytes. It keeps nothing from one run to the next.
  native::Stream stream = nullptr;
  bool is_capturing = false;  ///< The caller is capturing `stream`.
  Callbacks* callbacks = nullptr;
  /// If set, to be recorded once the inputs have been read; at the latest, at the end.
  native::Event input_consumed = nullptr;
  int64_t persistent_cache_bytes = 0;  ///< How much of `memory` to keep in L2.
  /// The API opens a range around the enqueue. The back end opens one per layer whenever it launches layers
  /// one by one, which `detailed` makes it do.
  Verbosity nvtx = Verbosity::none;
  bool has_listener = false;
  bool listens_to_unfused = false;
  bool times_layers = false;
  bool syncs_layers = false;  ///< Wait after each layer, and name the one that failed.
};

class Context {
 public:
  virtual ~Context() = default;

  /// Chooses the shapes of the enqueues that follow; called only when they change. Launches nothing. Shapes
  /// that contradict each other are `invalid_argument`. The result lives until the next set_shapes() or
  /// trim().
  virtual const Resolution& set_shapes(int profile, std::span<const InputShape> inputs) = 0;
  /// Repeating one must not allocate.
  virtual void enqueue(const Run& run) = 0;
  /// Throws a fault that finished work has left, once. Does not wait; called before every enqueue and after
  /// waits.
  virtual void check_faults() = 0;
  /// Of the last enqueue that had `times_layers`, which has finished.
  virtual std::vector<LayerTime> layer_times() = 0;
  /// One per layer, at the present shapes; empty if the back end cannot tell.
  virtual std::vector<LayerCost> layer_costs() const { return {}; }
  /// Drops cached shapes, except captured ones, and temporary memory. set_shapes() comes before the next
  /// enqueue.
  virtual void trim() = 0;

  /// Offers to pass one buffer for both tensors from now on, laid out as if `axis` had the extent `capacity`,
  /// so that a step only appends. If declined, the API alternates between two dense buffers. A capacity
  /// of 0 ends the sharing.
  virtual bool share_cache(size_t /*past*/, size_t /*present*/, int /*axis*/, int64_t /*capacity*/) {
    return false;
  }
};

struct NamedWeight {
  std::string name;
  TensorView values;  ///< Dense, of the initializer's type and shape, in host or device memory.
};

/// An activation whose dynamic range is set by refitting the weight `scale`.
struct RangedTensor {
  std::string name;
  std::string scale;
  DataType quantized_type = DataType::int8;
};

/// What a context can do on the native back ends, and perhaps not on another.
enum class Feature { debug_listener, unfused_tensors, debug_sync };

/// Thread-safe, but for refit(), during which the API makes no enqueue and reads no weight. Outlives its
/// contexts.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::vector<IoTensor> io_tensors() const = 0;
  virtual std::vector<LayerInfo> layers() const = 0;
  /// Resolution::memory_bytes at the profile's largest shapes; empty if it leaves a size free.
  virtual std::optional<int64_t> memory_bytes(int profile) const = 0;
  virtual std::unique_ptr<Context> create_context() = 0;
  /// Empty if its contexts have the feature.
  virtual std::optional<std::string> why_not(Feature /*feature*/) const { return std::nullopt; }
  /// Of an engine that was loaded from a TensorRT plan: that plan, with the present weights.
  virtual std::string plan() const { return {}; }

  /// The initializers that refit() can replace. Empty unless BuildOptions::refittable.
  virtual std::vector<std::string> weight_names() const = 0;
  virtual std::vector<RangedTensor> ranged_tensors() const = 0;
  /// The present values of one of them, in host memory that a later refit does not change.
  virtual Tensor read_weight(const std::string& name) const = 0;
  /// Complete on return, and keeps no pointer into `weights`.
  virtual void refit(std::span<const NamedWeight> weights, int max_threads) = 0;
};

/// One back end on one device. Outlives its engines.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// As in "native" or "tensorrt10".
  virtual std::string line() const = 0;
  /// For memory, streams and events.
  virtual native::Device& device() const = 0;
  /// The device's, with the back end's own versions and alignment.
  virtual const native::DeviceTraits& traits() const { return device().traits(); }
  /// Loading is building with the saved `cache`: what it holds is reused and what it lacks is added. It is
  /// empty unless it was made by this release under the same DeviceTraits::cache_key. There is at least one
  /// profile.
  virtual std::unique_ptr<Engine> build(std::shared_ptr<const onnx::Model> model, const BuildOptions& options,
                                        native::KernelCache& cache) = 0;
};

}  // namespace tenon::backend
