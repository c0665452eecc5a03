#pragma once

#include "onnx/model.h"
#include "tenon/network.h"

namespace tenon::api {

/// See Network::nodes().
std::vector<NodeInfo> describe_nodes(const onnx::Graph& graph);
/// See Network::subgraph(). All names exist.
onnx::Graph extract_subgraph(const onnx::Graph& graph, const NamedTensors& inputs,
                             const NamedTensors& weights, const std::vector<std::string>& outputs);

}  // namespace tenon::api
