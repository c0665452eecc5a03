#pragma once

#include <functional>
#include <span>

#include "onnx/model.h"

namespace tenon::onnx {

/// Visits the nodes and those of their subgraphs, each with the graph that holds it (`graph` at first).
void for_each_node(std::span<const Node> nodes, const Graph* graph,
                   const std::function<void(const Node&, const Graph*)>& visit);

/// Its inputs, and the outer names that its subgraphs read.
std::vector<std::string_view> names_read_by(const Node& node);

/// The nodes in the given order, except that producers move ahead of their readers. ONNX asks for such an
/// order, but common conversion tools do not keep it.
std::vector<const Node*> in_running_order(std::span<const Node> nodes);

}  // namespace tenon::onnx
