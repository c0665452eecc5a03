#pragma once

#include "backend/load.h"
#include "tensorrt/common/prepare_model.h"
#include "tensorrt/errors.h"

namespace tenon::tensorrt {

/// A model after TensorRT's parser, and the builder that it belongs to. Use it within an Errors::Scope.
class ParsedNetwork {
 public:
  /// A model that the parser refuses is no failure yet. `model` and `errors` must outlive this.
  ParsedNetwork(const PreparedModel& model, Precision precision, Errors& errors);

  /// Throws the parser's complaints, if it has any.
  void expect_parsed() const;
  backend::ParseReport report() const;

  nv::IBuilder& builder() const { return *builder_; }
  nv::INetworkDefinition& network() const { return *network_; }
  /// Null if the parser made no tensor of this name.
  nv::ITensor* find(const std::string& name) const;

 private:
  void index_tensors();
  void trade_names(const std::string& original, const std::string& stand_in);
  std::vector<UnsupportedNode> complaints() const;
  OnnxLayerOutputTensorMetadata describe(const onnx::Node& node, int index) const;

  const onnx::Graph& graph_;
  Errors& errors_;
  std::unique_ptr<nv::IBuilder> builder_;
  std::unique_ptr<nv::INetworkDefinition> network_;
  std::unique_ptr<nvonnxparser::IParser> parser_;  ///< It owns the network's weights.
  bool is_parsed_ = false;
  std::map<std::string, nv::ITensor*> tensors_;
};

}  // namespace tenon::tensorrt
