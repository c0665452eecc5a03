#pragma once

#include "backend/tensorrt.h"
#include "tensorrt/common/prepare_model.h"
#include "tensorrt/errors.h"

namespace tenon::tensorrt {

/// A loaded plan.
class Engine final : public backend::Engine {
 public:
  /// `source` is what the plan was built from, if that is known. A plan that TensorRT refuses is
  /// `invalid_argument`.
  Engine(std::string_view plan, const PreparedModel* source, const BuildOptions& options, backend::Gpu gpu);
  ~Engine() override;

  std::vector<backend::IoTensor> io_tensors() const override { return tensors_; }
  std::vector<LayerInfo> layers() const override { return layers_; }
  std::optional<int64_t> memory_bytes(int profile) const override { return memory_bytes_[profile]; }
  std::unique_ptr<backend::Context> create_context() override;
  std::optional<std::string> why_not(backend::Feature feature) const override;
  std::string plan() const override;
  /// For an engine with no model: everything in the result but the engine.
  backend::LoadedPlan describe() const;

  // engine_refit.cpp.
  std::vector<std::string> weight_names() const override;
  std::vector<backend::RangedTensor> ranged_tensors() const override;
  Tensor read_weight(const std::string& name) const override;
  void refit(std::span<const backend::NamedWeight> weights, int max_threads) override;

  // For its contexts.
  const backend::Gpu& gpu() const { return gpu_; }
  const std::vector<std::string>& debug_tensors() const { return debug_tensors_; }
  /// Changes whenever the contexts that are open can no longer be used.
  int generation() const { return generation_; }
  /// The context reports to `errors`.
  std::unique_ptr<nv::IExecutionContext> open_context(Errors& errors);
  /// A context cannot be more verbose than its plan.
  nv::ProfilingVerbosity limited(Verbosity verbosity) const;

 private:
  /// Runs calls on the engine with its GPU current, one thread at a time.
  void call(const std::function<void()>& calls, const Logger* logger = nullptr) const;
  backend::IoTensor read_tensor(const char* name) const;
  void read_tensors(const PreparedModel* source);
  void read_layers();
  Profile read_profile(int number) const;

  // engine_refit.cpp.
  void find_weights();
  /// Gives TensorRT all of `values`. `has_begun` is set once the engine may have changed.
  void apply(const NamedTensors& values, int max_threads, bool& has_begun);

  const backend::Gpu gpu_;
  mutable std::mutex mutex_;
  mutable Errors errors_;
  std::unique_ptr<nv::IRuntime> runtime_;
  std::unique_ptr<nv::ICudaEngine> engine_;

  std::optional<onnx::Model> model_;
  std::vector<std::string> debug_tensors_;
  std::vector<backend::IoTensor> tensors_;
  std::vector<LayerInfo> layers_;
  std::vector<int64_t> memory_bytes_;
  nv::ProfilingVerbosity verbosity_ = nv::ProfilingVerbosity::kNONE;

  /// The refittable weights, for their types and shapes.
  std::vector<onnx::Initializer> weights_;
  /// The present values, where known: TensorRT gives none back.
  NamedTensors values_;
  bool was_stripped_ = false;
  bool is_refitted_ = false;
  std::atomic<int> generation_ = 0;
};

/// Runs a destructor's calls with the GPU current, and without if it has failed for good.
void release_on(const backend::Gpu& gpu, const std::function<void()>& release) noexcept;

}  // namespace tenon::tensorrt
