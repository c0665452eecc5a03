#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tenon/layer_output.h"

namespace tenon {
namespace onnx {
struct Model;
}

using Attribute =
    std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<float>, Tensor>;

/// An ONNX node. An empty input name leaves an optional input out.
struct Node {
  std::string op_type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  std::string name;
};

/// A node of the main graph.
struct NodeInfo {
  std::string name;
  std::string op_type;
  std::vector<std::string> inputs;  ///< With the outer tensors that its branches or body read.
  std::vector<std::string> outputs;
  std::vector<std::string> inner_nodes;  ///< The names of those in its branches or body.
};

/// An input or output, as the model declares it.
struct TensorInfo {
  std::string name;
  std::optional<DataType> type;
  std::optional<Dims> shape;  ///< -1 where dynamic; empty if the rank is unknown.
};

/// An ONNX model that can be inspected, edited and built. It is a value: editing it changes neither its
/// copies nor the engines built from it.
class TENON_API Network {
 public:
  /// An empty network, whose nodes follow this version of ONNX's operator set.
  explicit Network(int opset = 21);
  /// External weights are looked for beside the file.
  static Network from_onnx(const std::string& path);
  static Network from_onnx_bytes(std::span<const std::byte> bytes);

  /// An extent of -1 is dynamic. Dynamic axes that `axis_names` names alike always have equal extents.
  Network& add_input(const std::string& name, DataType type, const Dims& shape,
                     const std::vector<std::string>& axis_names = {});
  /// Copies the values.
  Network& add_weight(const std::string& name, const Tensor& values);
  /// Its inputs must exist, and its outputs must not.
  Network& add_node(const Node& node);
  Network& mark_output(const std::string& tensor_name);
  Network& unmark_output(const std::string& tensor_name);
  void save_onnx(const std::string& path) const;

  /// The nodes that compute `outputs`, going back no further than the tensors given here. Those that are
  /// needed become inputs of the same type and shape, or weights.
  Network subgraph(const NamedTensors& inputs, const NamedTensors& weights,
                   const std::vector<std::string>& outputs) const;

  /// Each comes after those that it reads from.
  std::vector<NodeInfo> nodes() const;
  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  /// Every node that a build would refuse, found without building. With no back end, the native parser
  /// answers.
  std::vector<UnsupportedNode> unsupported_nodes(std::optional<Backend> backend = {}) const;
  /// Empty if there is no such node or output.
  std::optional<OnnxLayerOutputTensorMetadata> layer_output(std::string_view layer_name, int output_index = 0,
                                                            std::optional<Backend> backend = {}) const;
  /// Every output of every node, in the model's order.
  std::vector<OnnxLayerOutputTensorMetadata> layer_outputs(std::optional<Backend> backend = {}) const;

  /// For the library's own use.
  std::shared_ptr<const onnx::Model> model() const;

 private:
  struct State;
  explicit Network(onnx::Model model);
  State& edit();

  std::shared_ptr<State> state_;
};

}  // namespace tenon
