#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenon/tensor.h"

/// An ONNX model as plain values. Copies share tensors' elements and subgraphs.
namespace tenon::onnx {

struct Graph;

struct Dimension {
  int64_t extent = -1;  ///< Negative if dynamic.
  std::string name;     ///< Dynamic extents with one name are equal.

  bool operator==(const Dimension&) const = default;
};

struct ValueInfo {
  std::string name;
  std::optional<DataType> type;                 ///< Empty if undeclared, or if `other_type` is set.
  std::optional<std::vector<Dimension>> shape;  ///< Empty if the rank is unknown.
  /// What it is instead of a numeric or boolean tensor, such as "a sequence".
  std::string other_type;
};

/// Inside a function, stands for an attribute of the calling node.
struct AttributeReference {
  std::string name;
};

/// monostate is a value that no supported operator reads, such as a tensor of strings.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, Tensor, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, std::shared_ptr<const Graph>,
                               AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;  ///< After reading, never empty, and unique in the model.
  std::string op_type;
  std::string domain;  ///< Empty for the standard one.
  std::string overload;
  std::vector<std::string> inputs;  ///< An empty name skips an optional input or output.
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct Initializer {
  std::string name;
  Tensor value;  ///< May lie in a read-only mapping: replace it, never write to it.
  /// Only its type and shape were stored, and `value` holds zeros.
  bool is_stripped = false;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  /// Initializers of a type that Tensor cannot hold; using one is an error.
  std::vector<ValueInfo> unreadable_initializers;
  /// After reading, the main graph's inputs leave out those that are initializers: they are weights.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_info;
};

/// The version of each operator set, by domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

/// The newest version of the standard operator set that is understood.
inline constexpr int64_t kNewestOpset = 26;

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Node> nodes;
  Opsets opsets;
};

struct Model {
  int64_t ir_version = 10;
  Opsets opsets;
  std::string producer_name;
  std::string producer_version;
  std::map<std::string, std::string> metadata;
  Graph graph;
  std::vector<Function> functions;
};

/// The type with the number that ONNX gives it, if Tenon has it.
std::optional<DataType> data_type_from_onnx(int64_t number);
int onnx_number(DataType type);

}  // namespace tenon::onnx
