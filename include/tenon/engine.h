#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/binding.h"
#include "tenon/build_options.h"
#include "tenon/context.h"
#include "tenon/network.h"
#include "tenon/refitter.h"
#include "tenon/timing_cache.h"

namespace tenon {
namespace api {
class EngineState;
}

struct LoadOptions {
  /// The one that the engine was built for, if empty.
  std::optional<Backend> backend;
  int device = 0;
  /// CPU threads; if empty, as at build.
  std::optional<int> threads;
  /// For `tensorrt`: the plugin libraries that the engine needs.
  std::vector<std::string> plugins;
  /// For a TensorRT plan, which does not list them: the tensors that its build marked for debugging.
  std::vector<std::string> debug_tensors;
  Progress progress;
  Logger logger;
  std::optional<ErrorRecorder> error_recorder;
};

/// Builds a plain TensorRT plan, as any program that uses TensorRT can load. TensorRT for RTX needs no GPU
/// for this.
TENON_API void build_plan(const Network& network, const BuildOptions& options, const std::string& path);

/// A model compiled for one device. Copies share it, and so may any number of threads.
class TENON_API Engine {
 public:
  /// An engine file or a TensorRT plan. Either holds GPU code: trust it as you would a program.
  static Engine load(const std::string& path, const LoadOptions& options = {});
  /// Whether the file is meant as an engine, as opposed to a model. It may still be damaged.
  static bool is_engine_file(const std::string& path);
  /// Replaces the file in one step, or leaves it as it was.
  void save(const std::string& path) const;

  Context create_context(const std::optional<RuntimeConfig>& config = {}) const;
  Refitter create_refitter() const;

  const Device& device() const;
  Backend backend() const { return device().backend(); }
  /// Whether it was loaded from a TensorRT plan. Then save() writes one, and precision() says nothing.
  bool is_plan() const;
  Precision precision() const;
  bool is_refittable() const;
  std::string name() const;
  void set_name(std::string name);
  /// The model's own metadata and the user's.
  const Metadata& metadata() const;
  /// At least one: an engine built with none has one that allows any size.
  const std::vector<Profile>& profiles() const;
  const std::vector<LayerInfo>& layers() const;
  /// The tensors that were marked for a debug listener.
  const std::vector<std::string>& debug_tensors() const;
  /// The activation memory that covers a profile; empty if it leaves an input's size free.
  std::optional<int64_t> device_memory_size(int profile = 0) const;

  /// Inputs come first, then outputs, each in the model's order.
  std::vector<EngineTensorBinding> bindings(int profile = 0) const;
  EngineTensorBinding binding(int index, int profile = 0) const;
  EngineTensorBinding binding(std::string_view name, int profile = 0) const;

  /// Seeded inputs that the model accepts: indices in range and masks of ones. An input that `shapes` leaves
  /// out gets the profile's opt shape.
  NamedTensors generate_inputs(const std::map<std::string, Dims>& shapes = {}, int profile = 0) const;

  /// Also for contexts and refitters that are created afterwards.
  void set_logger(Logger logger);
  void set_error_recorder(std::optional<ErrorRecorder> recorder);

 private:
  friend Engine build(const Network& network, const BuildOptions& options, const TimingCache& cache);
  explicit Engine(std::shared_ptr<api::EngineState> state) : state_(std::move(state)) {}

  std::shared_ptr<api::EngineState> state_;
};

/// The native back ends reuse what `cache` holds, and add what it lacks.
TENON_API Engine build(const Network& network, const BuildOptions& options = {},
                       const TimingCache& cache = {});

}  // namespace tenon
