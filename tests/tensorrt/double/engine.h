#pragma once

#include "object.h"

namespace tenon::rig {

class FakeEngine final : public Object<nv::ICudaEngine, api::StubVCudaEngine> {
 public:
  FakeEngine(const Alive& runtime, Blueprint source);
  ~FakeEngine() override { require_gpu(); }

  /// By the engine's name.
  EngineTensorBinding port(const std::string& name) const { return cpu.binding(blueprint.ports.at(name)); }
  int64_t memory_bytes(int profile) const { return int64_t{4096} * (profile + 1); }

  int32_t getNbIOTensors() const noexcept override { return static_cast<int32_t>(names.size()); }
  const char* getIOTensorName(int32_t index) const noexcept override { return names.at(index).c_str(); }
  nv::Dims getTensorShape(const char* name) const noexcept override {
    return dims_of(port(name).engine_shape);
  }
  nv::DataType getTensorDataType(const char* name) const noexcept override {
    return static_cast<nv::DataType>(port(name).data_type);
  }
  nv::TensorIOMode getTensorIOMode(const char* name) const noexcept override {
    return static_cast<nv::TensorIOMode>(port(name).io_mode);
  }
  nv::TensorFormat getTensorFormatV2(const char* name, int32_t /*profile*/) const noexcept override {
    return static_cast<nv::TensorFormat>(port(name).format);
  }
  bool isShapeInferenceIO(const char* name) const noexcept override {
    return port(name).is_shape_inference_io;
  }
  nv::TensorLocation getTensorLocation(const char* name) const noexcept override {
    return isShapeInferenceIO(name) ? nv::TensorLocation::kHOST : nv::TensorLocation::kDEVICE;
  }

  const char* getName() const noexcept override { return blueprint.options.name.c_str(); }
  bool isRefittable() const noexcept override { return blueprint.options.refittable; }
  int32_t getNbLayers() const noexcept override { return static_cast<int32_t>(cpu.layers().size()); }
  nv::ProfilingVerbosity getProfilingVerbosity() const noexcept override {
    return blueprint.is_detailed ? nv::ProfilingVerbosity::kDETAILED
                                 : nv::ProfilingVerbosity::kLAYER_NAMES_ONLY;
  }
  nv::IEngineInspector* createEngineInspector() const noexcept override;
  nv::IHostMemory* serialize() const noexcept override { return plan_of(blueprint); }

  int32_t getNbOptimizationProfiles() const noexcept override {
    return static_cast<int32_t>(blueprint.options.profiles.size());
  }
  nv::Dims getProfileShape(const char* name, int32_t profile,
                           nv::OptProfileSelector bound) const noexcept override {
    require(port(name).io_mode == IoMode::input, "only inputs have profile shapes");
    return dims_of(bound_of(blueprint.options.profiles.at(profile).shapes.at(name), bound));
  }
#if LEVEL >= 1011
  const int64_t* getProfileTensorValuesV2(const char* name, int32_t profile,
                                          nv::OptProfileSelector bound) const noexcept override {
    return bound_of(blueprint.options.profiles.at(profile).values.at(name), bound).data();
  }
#elif LEVEL >= 1000
  const int32_t* getProfileTensorValues(const char* name, int32_t profile,
                                        nv::OptProfileSelector bound) const noexcept override {
    return narrow_values(name, profile, bound);
  }
#else
  int32_t getBindingIndex(const char* name) const noexcept override {
    return static_cast<int32_t>(std::ranges::find(names, name) - names.begin());
  }
  const int32_t* getProfileShapeValues(int32_t profile, int32_t index,
                                       nv::OptProfileSelector bound) const noexcept override {
    return narrow_values(names.at(index), profile, bound);
  }
#endif

#if LEVEL >= 1001
  int64_t getDeviceMemorySizeForProfileV2(int32_t profile) const noexcept override {
    return memory_bytes(profile);
  }
#else
  size_t getDeviceMemorySize() const noexcept override {
    return memory_bytes(getNbOptimizationProfiles() - 1);
  }
#endif
#if LEVEL >= 1000
  nv::IExecutionContext* createExecutionContext(
      nv::ExecutionContextAllocationStrategy strategy) noexcept override {
    require(strategy == nv::ExecutionContextAllocationStrategy::kUSER_MANAGED,
            "the API owns the activations");
    return create_context();
  }
  bool isDebugTensor(const char* name) const noexcept override {
    return std::ranges::count(blueprint.options.mark_debug, name) > 0;
  }
  nv::ISerializationConfig* createSerializationConfig() noexcept override;
  nv::IHostMemory* serializeWithConfig(nv::ISerializationConfig& config) const noexcept override;
#else
  nv::IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept override {
    return create_context();
  }
#endif

  Blueprint blueprint;
  /// It also gives the marked tensors as outputs.
  Engine cpu;
  /// In an order that is not the model's, since TensorRT promises none.
  std::vector<std::string> names;
  bool lacks_weights;
  int enqueues_in_flight = 0;
  int refits = 0;

 private:
  nv::IExecutionContext* create_context();
  const int32_t* narrow_values(const std::string& name, int profile, nv::OptProfileSelector bound) const {
    const Dims& values = bound_of(blueprint.options.profiles.at(profile).values.at(name), bound);
    return narrowed_.emplace_back(values.begin(), values.end()).data();
  }

  mutable std::deque<std::vector<int32_t>> narrowed_;
};

}  // namespace tenon::rig
