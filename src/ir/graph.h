#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/ops.h"

namespace tenon::ir {

struct Node;

struct Value {
  DataType type = DataType::float32;
  Shape shape;
  Node* producer = nullptr;
  /// The ONNX tensors that hold these elements in this shape; for inspection and debug listeners.
  std::vector<std::string> names;
  /// Marked for debugging: it must survive fusion as a tensor that can be read.
  bool is_observed = false;

  int rank() const { return static_cast<int>(shape.size()); }
};

struct Node {
  Op op;
  std::vector<Value*> inputs;
  std::vector<std::unique_ptr<Value>> outputs;
  std::vector<std::string> origins;  ///< The ONNX nodes that it stands for.
  std::vector<std::string> notes;    ///< What `inspect` should say, such as why a pattern was missed.
  bool is_pinned_fp32 = false;
  /// If set, the rows of B sequences are packed together, and this int32 [B] says where each sequence ends.
  /// Attention then works within each. Any other kernel need not compute the rows after the last.
  Value* row_ends = nullptr;

  Value* output(size_t index = 0) const { return outputs[index].get(); }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

/// An input or output as its caller sees it.
struct Port {
  std::string name;
  DataType type = DataType::float32;
  Shape shape;
  /// The caller's buffer as a dense array. It differs from `type` and `shape` where the IR has no such type
  /// (4-bit and 8-bit floats are uint8 bytes) or the port has a vectorized format.
  Value* value = nullptr;
  /// For an input whose values set shapes: the symbol of each element. Its buffer is in host memory.
  std::vector<int> value_symbols;
};

/// Must hold in every run; checked as soon as its symbols have values.
struct Requirement {
  Extent condition;
  std::string origin;         ///< The ONNX node.
  std::string message;        ///< With one "{}" for each of `shapes`.
  std::vector<Shape> shapes;  ///< Shown with their values in that run.
};

struct Symbol {
  std::string name;
  Range bounds;
};

/// Nodes in an order that can run. A dynamic extent of an input is a bare symbol, which the input defines.
class Graph {
 public:
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Requirement> requirements;
  /// Indexed by symbol id, and shared with subgraphs.
  std::shared_ptr<std::vector<Symbol>> symbols = std::make_shared<std::vector<Symbol>>();
  /// A branch or a loop body. Its inputs are on the device, so they never become shape inputs.
  bool is_subgraph = false;
};

/// One line per node, for tests and debugging.
std::string to_string(const Graph& graph);
/// Throws unless every node follows its inputs and keeps its primitive's contract.
void verify(const Graph& graph);

}  // namespace tenon::ir
