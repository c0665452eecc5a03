#include "tensorrt/network.h"

#include <algorithm>

#include "base/format.h"
#include "onnx/walk.h"
#include "onnx/write.h"
#include "tensorrt/library.h"

namespace tenon::tensorrt {

ParsedNetwork::ParsedNetwork(const PreparedModel& model, Precision precision, Errors& errors)
    : graph_(model.model.graph),
      errors_(errors),
      builder_(library::create_builder(errors)),
      network_(errors.own(builder_->createNetworkV2(line::network_flags(precision)), "create a network")),
      parser_(library::create_parser(*network_, errors)) {
  const std::string bytes = onnx::serialize_model(model.model);
  is_parsed_ = parser_->parse(bytes.data(), bytes.size());
  index_tensors();
  if (!is_parsed_) return;
  for (const auto& [original, stand_in] : model.stand_ins) trade_names(original, stand_in);
}

void ParsedNetwork::index_tensors() {
  const auto add = [&](nv::ITensor* tensor) {
    if (tensor != nullptr && tensor->getName() != nullptr) tensors_[tensor->getName()] = tensor;
  };
  for (int32_t index = 0; index < network_->getNbInputs(); ++index) add(network_->getInput(index));
  for (int32_t index = 0; index < network_->getNbLayers(); ++index) {
    const nv::ILayer& layer = *network_->getLayer(index);
    for (int32_t output = 0; output < layer.getNbOutputs(); ++output) add(layer.getOutput(output));
  }
}

nv::ITensor* ParsedNetwork::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() ? found->second : nullptr;
}

void ParsedNetwork::trade_names(const std::string& original, const std::string& stand_in) {
  nv::ITensor* edge = find(stand_in);
  if (edge == nullptr) errors_.raise(format("give '{}' another type", original), Status::not_supported);
  // Two tensors must never have one name, even for a moment.
  if (nv::ITensor* inner = find(original)) inner->setName((stand_in + "/as_declared").c_str());
  edge->setName(original.c_str());
  tensors_[original] = edge;
}

std::vector<UnsupportedNode> ParsedNetwork::complaints() const {
  std::vector<UnsupportedNode> complaints;
  if (is_parsed_) return complaints;
  for (int index = 0; index < parser_->getNbErrors(); ++index) {
    const nvonnxparser::IParserError& error = *parser_->getError(index);
    UnsupportedNode complaint{.name = line::node_name(error), .reason = error.desc()};
    if (complaint.name.empty() && error.node() >= 0 && error.node() < std::ssize(graph_.nodes))
      complaint.name = graph_.nodes[error.node()].name;
    onnx::for_each_node(graph_.nodes, &graph_, [&](const onnx::Node& node, const onnx::Graph*) {
      if (node.name == complaint.name)
        complaint.op_type = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
    });
    complaints.push_back(std::move(complaint));
  }
  if (complaints.empty()) errors_.raise("parse the model");
  return complaints;
}

void ParsedNetwork::expect_parsed() const {
  if (is_parsed_) return;
  std::vector<std::string> reasons;
  for (const UnsupportedNode& node : complaints()) {
    reasons.push_back(node.name.empty() ? node.reason
                                        : format("node '{}' ({}): {}", node.name, node.op_type, node.reason));
  }
  // Its codes do not tell a faulty model from one that it cannot take: an unknown operator is "invalid".
  fail(Status::not_supported, "TensorRT's parser refused the model: {}", join(reasons, "; "));
}

OnnxLayerOutputTensorMetadata ParsedNetwork::describe(const onnx::Node& node, int index) const {
  OnnxLayerOutputTensorMetadata metadata{.line = line::name(),
                                         .layer_name = node.name,
                                         .output_index = index,
                                         .tensor_name = node.outputs[index]};
  const nv::ITensor* tensor = line::node_output(*parser_, node.name, index);
  if (tensor == nullptr) tensor = find(metadata.tensor_name);
  if (tensor == nullptr) {
    metadata.diagnostics.emplace_back(
        is_parsed_ ? "every field but the names: TensorRT's parser made a constant or no tensor of it"
                   : "every field but the names: TensorRT's parser refused the model");
    return metadata;
  }
  metadata.data_type = static_cast<DataType>(tensor->getType());
  metadata.shape = line::from_nv(tensor->getDimensions());
  metadata.allowed_formats = tensor->getAllowedFormats();
  metadata.is_network_input = tensor->isNetworkInput();
  metadata.is_network_output = tensor->isNetworkOutput();
  if (!metadata.shape) metadata.diagnostics.emplace_back("shape: the rank is unknown");
  if (is_parsed_) {
    metadata.is_shape_tensor = tensor->isShapeTensor();
    metadata.is_execution_tensor = tensor->isExecutionTensor();
  } else {
    metadata.diagnostics.emplace_back("is_shape_tensor, is_execution_tensor: the network is unfinished");
  }
  const std::optional<Location> location = line::location_of(*tensor);
  const bool is_only_shape = metadata.is_shape_tensor && !metadata.is_execution_tensor;
  metadata.location = location.value_or(is_only_shape ? Location::host : Location::device);
  if (!location)
    metadata.diagnostics.emplace_back("location: not reported, so it follows from the tensor's use");
  return metadata;
}

backend::ParseReport ParsedNetwork::report() const {
  backend::ParseReport report{.unsupported_nodes = complaints()};
  onnx::for_each_node(graph_.nodes, &graph_, [&](const onnx::Node& node, const onnx::Graph*) {
    for (int index = 0; index < std::ssize(node.outputs); ++index) {
      if (!node.outputs[index].empty()) report.layer_outputs.push_back(describe(node, index));
    }
  });
  return report;
}

}  // namespace tenon::tensorrt
