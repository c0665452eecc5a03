#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "onnx/model.h"

namespace tenon::onnx {

/// What an input may be in any profile. Where a minimum equals its maximum, that number is a constant.
struct InputBounds {
  std::optional<Dims> min_shape;
  std::optional<Dims> max_shape;
  /// The row-major elements of an input whose values set shapes; else empty.
  std::vector<int64_t> min_values;
  std::vector<int64_t> max_values;
};

struct ImportOptions {
  std::map<std::string, InputBounds> inputs;  ///< An input left out takes any size.
  bool is_refittable = false;
  bool is_for_gpu = false;  ///< Chooses among a custom operator's kernels.
  /// A product of dequantised float8 tensors takes their codes, as one of 8-bit integers always does.
  bool multiplies_float8 = false;
  std::set<std::string> observed_tensors;
  std::set<std::string> pinned_nodes;  ///< Nodes that compute in float32 at any precision.
};

/// An activation that QuantizeLinear reads with one scale, held in an initializer.
struct QuantizedActivation {
  std::string tensor;
  std::string scale;
  DataType quantized_type = DataType::int8;
};

struct ImportedModel {
  ir::Graph graph;
  /// With `is_refittable`, the main graph's initializers that are not structure, in the model's order.
  /// Structure is what decides a shape, an axis or a branch, int64 and boolean tensors (indices and masks),
  /// and scalars other than Q/DQ scales.
  std::vector<std::string> refittable_weights;
  std::vector<QuantizedActivation> quantized_activations;
};

/// Errors name the node; all unknown operators are listed in one. A name in `options` that the model lacks is
/// `not_found`.
ImportedModel import_model(const Model& model, const ImportOptions& options = {});

struct NodeOutput {
  std::string node;
  int index = 0;
  std::string tensor;
  std::optional<DataType> type;    ///< Empty for a sequence, or if an unsupported node hides it.
  std::optional<ir::Shape> shape;  ///< Empty if the rank is unknown.
  bool is_shape_tensor = false;    ///< Its values decide a shape or an axis.
  bool is_execution_tensor = false;
  bool is_graph_output = false;
};

struct UnsupportedNode {
  std::string node;  ///< Empty if the problem lies with an input or output of the model.
  std::string op_type;
  std::string domain;
  std::string reason;
};

struct ModelReport {
  std::vector<NodeOutput> node_outputs;  ///< Of every node, in subgraphs too.
  std::vector<UnsupportedNode> unsupported;
};

/// Imports as much as it can, and reports what fails instead of throwing.
ModelReport describe_model(const Model& model, const ImportOptions& options = {});

}  // namespace tenon::onnx
