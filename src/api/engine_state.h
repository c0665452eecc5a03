#pragma once

#include <set>

#include "api/finite_check.h"
#include "api/reporter.h"
#include "api/timing_cache_state.h"
#include "api/weight_gate.h"
#include "api/work_tracker.h"
#include "backend/backend.h"
#include "onnx/model.h"
#include "tenon/binding.h"

namespace tenon::backend {
struct PlanFile;
}

namespace tenon::api {

/// Checks the options against the model, and fills in what they imply.
BuildOptions completed(BuildOptions options, const onnx::Model& model);

/// What contexts need to know of an input or output.
struct IoPort {
  EngineTensorBinding binding;  ///< Without a profile.
  std::string subject;          ///< As in "input 'x'".
  int64_t alignment = 1;
  std::optional<int64_t> fixed_bytes;  ///< If its shape is static.
  /// By profile; null where it sets no range.
  std::vector<const ShapeRange*> shape_ranges;
  std::vector<const ShapeRange*> value_ranges;
};

/// What an Engine's handles, contexts and refitters share. The public members never change after
/// construction, but for the last three.
class EngineState {
 public:
  /// A build has `timings`. A load has its file's `cache`, used if `cache_key` is this release's and
  /// device's.
  EngineState(std::shared_ptr<const onnx::Model> model, BuildOptions options, TimingCacheState* timings,
              const std::string& cache_key = {}, native::KernelCache cache = {});
  /// Of `options`, only the device, the plugins, the marked tensors and the reporting count.
  EngineState(const backend::PlanFile& file, BuildOptions options);

  void save(const std::string& path);
  /// Waits for all work in flight.
  void refit(std::span<const backend::NamedWeight> weights, int max_threads);

  size_t index_of(std::string_view name) const;
  void check_profile(int profile) const;
  /// `not_supported`, if the back end lacks the feature.
  void expect(backend::Feature feature) const;
  native::Device& native_device() const { return device.runtime().device(); }

  std::string name() const;
  void set_name(std::string name);
  Reporter reporter() const;
  void set_logger(Logger logger);
  void set_error_recorder(std::optional<ErrorRecorder> recorder);

  /// Gives the context its number.
  int add_context(WorkTracker* work);
  void remove_context(WorkTracker* work);

  std::shared_ptr<const onnx::Model> model;
  BuildOptions options;
  Device device;
  std::string line;
  std::unique_ptr<backend::Engine> compiled;
  std::vector<IoPort> ports;
  size_t input_count = 0;
  std::vector<LayerInfo> layers;
  std::vector<std::optional<int64_t>> profile_memory;
  Metadata metadata;
  std::vector<std::string> weight_names;
  /// Set if it came from a TensorRT plan: what the file held in front of it. `model` then has no nodes.
  std::optional<std::string> plan_prefix;

  /// Stripped, and not yet refitted.
  std::atomic<bool> lacks_weights = false;
  WeightGate gate;
  FiniteCheck finite_check{device};

 private:
  std::string cache_key() const;
  void describe_compiled();
  void add_port(const backend::IoTensor& tensor);

  native::KernelCache cache_;
  std::map<std::string, size_t, std::less<>> port_indices_;

  mutable std::mutex mutex_;
  std::string name_;
  Reporter reporter_;
  std::mutex contexts_mutex_;
  std::set<WorkTracker*> contexts_;
  int contexts_created_ = 0;
};

inline bool is_known(const Dims& shape) {
  for (const int64_t extent : shape) {
    if (extent < 0) return false;
  }
  return true;
}

}  // namespace tenon::api
