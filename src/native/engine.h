#pragma once

#include "backend/backend.h"
#include "native/compiled_plan.h"
#include "onnx/import.h"

namespace tenon::native {

/// An imported model whose graph is ready to be scheduled.
struct PreparedModel {
  onnx::ImportedModel imported;
  std::map<std::string, Tensor> refittable;
};

class Engine final : public backend::Engine {
 public:
  /// Schedules, compiles and runs the weight program. There is at least one profile.
  Engine(std::shared_ptr<Device> device, PreparedModel model, const BuildOptions& options,
         KernelCache& cache);

  std::vector<backend::IoTensor> io_tensors() const override { return io_tensors_; }
  std::vector<LayerInfo> layers() const override;
  std::optional<int64_t> memory_bytes(int profile) const override { return profile_bytes_.at(profile); }
  std::unique_ptr<backend::Context> create_context() override;

  std::vector<std::string> weight_names() const override { return model_.refittable_weights; }
  std::vector<backend::RangedTensor> ranged_tensors() const override;
  Tensor read_weight(const std::string& name) const override { return weights_.read(name); }
  void refit(std::span<const backend::NamedWeight> weights, int max_threads) override;

  const CompiledPlan& compiled() const { return compiled_; }

 private:
  std::optional<int64_t> bytes_for(const Profile& profile) const;

  std::shared_ptr<Device> device_;
  onnx::ImportedModel model_;
  Plan plan_;
  Kernels kernels_;
  Weights weights_;
  CompiledPlan compiled_;
  std::vector<backend::IoTensor> io_tensors_;
  std::vector<std::optional<int64_t>> profile_bytes_;
};

}  // namespace tenon::native
