#pragma once

#include "object.h"

namespace tenon::rig {

struct TensorFacts {
  std::string onnx_name;
  DataType type = DataType::float32;
  Dims shape;
  bool is_input = false;
  bool is_output = false;
  bool is_shape_tensor = false;
};

class FakeTensor final : public Object<nv::ITensor, api::StubVTensor> {
 public:
  FakeTensor(TensorFacts facts, std::set<std::string>& names)
      : facts(std::move(facts)), name(this->facts.onnx_name), names_(names) {
    names.insert(name);
  }

  void setName(const char* given) noexcept override {
    names_.erase(name);
    require(names_.insert(name = given).second, "each tensor has a name of its own");
  }
  const char* getName() const noexcept override { return name.c_str(); }
  nv::Dims getDimensions() const noexcept override { return dims_of(facts.shape); }
  nv::DataType getType() const noexcept override { return static_cast<nv::DataType>(facts.type); }
  bool isNetworkInput() const noexcept override { return facts.is_input; }
  bool isNetworkOutput() const noexcept override { return facts.is_output; }
  bool isShapeTensor() const noexcept override { return facts.is_shape_tensor; }
  bool isExecutionTensor() const noexcept override { return !facts.is_shape_tensor; }
  nv::TensorFormats getAllowedFormats() const noexcept override { return formats; }
  void setAllowedFormats(nv::TensorFormats allowed) noexcept override {
    require(facts.is_input || facts.is_output, "only inputs and outputs have formats");
    formats = allowed;
  }
#ifndef TRT_MAJOR_RTX
  nv::TensorLocation getLocation() const noexcept override { return nv::TensorLocation::kDEVICE; }
#endif

  const TensorFacts facts;
  std::string name;
  nv::TensorFormats formats = 1;

 private:
  std::set<std::string>& names_;
};

/// One for each output of a node.
class FakeLayer final : public nv::ILayer, public api::StubVLayer {
 public:
  FakeLayer(std::string node, int index, FakeTensor& output)
      : node(std::move(node)), index(index), output(output) {
    mLayer = this;
  }

  nv::LayerType getType() const noexcept override { return nv::LayerType::kIDENTITY; }
  const char* getName() const noexcept override { return node.c_str(); }
  const char* getMetadata() const noexcept override { return ""; }
  int32_t getNbOutputs() const noexcept override { return 1; }
  nv::ITensor* getOutput(int32_t /*index*/) const noexcept override { return &output; }
#if LEVEL < 1100
  void setPrecision(nv::DataType /*type*/) noexcept override { is_pinned = true; }
  void setOutputType(int32_t /*index*/, nv::DataType /*type*/) noexcept override {}
#endif

  const std::string node;
  const int index;
  FakeTensor& output;
  bool is_pinned = false;
};

class FakeNetwork final : public Object<nv::INetworkDefinition, api::StubVNetworkDefinition> {
 public:
  FakeNetwork(const Alive& builder, nv::NetworkDefinitionCreationFlags flags)
      : Object(&builder), flags(flags) {}

  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs.size()); }
  nv::ITensor* getInput(int32_t index) const noexcept override { return inputs.at(index); }
  int32_t getNbLayers() const noexcept override { return static_cast<int32_t>(layers.size()); }
  nv::ILayer* getLayer(int32_t index) const noexcept override { return &layers.at(index); }
  void setName(const char* name) noexcept override { blueprint.options.name = name; }
#if LEVEL >= 1000
  bool markDebug(nv::ITensor& tensor) noexcept override {
    blueprint.options.mark_debug.emplace_back(tensor.getName());
    return true;
  }
#endif
#if LEVEL >= 1012
  bool markUnfusedTensorsAsDebugTensors() noexcept override { return blueprint.marks_unfused = true; }
#endif

  const nv::NetworkDefinitionCreationFlags flags;
  Blueprint blueprint;
  std::set<std::string> names;
  std::deque<FakeTensor> tensors;
  std::vector<FakeTensor*> inputs;
  mutable std::deque<FakeLayer> layers;
  bool has_weights = false;
};

}  // namespace tenon::rig
