#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "onnx/scope.h"

namespace tenon::onnx {

class Importer;
struct ImportOptions;

/// One node as an operator's definition sees it. How an input is read tells the importer what it is for:
/// computing, deciding a shape, or only lending its shape or type.
class Call {
 public:
  Call(Importer& importer, Scope& scope, const Node& node, std::vector<Datum> inputs);

  const Node& node() const { return node_; }
  Region& region() const { return scope_.region; }
  ir::Builder& builder() const { return scope_.region.builder(); }
  const ImportOptions& options() const;
  /// The version of the node's domain.
  int64_t opset() const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has(int input) const;
  bool wants(int output) const { return output < output_count() && !node_.outputs[output].empty(); }

  // Inputs to compute with.
  Expr operator[](int input);
  Expr optional(int input) { return has(input) ? (*this)[input] : Expr(); }
  Exprs tensors(int first = 0);
  Exprs sequence(int input);
  Datum datum(int input);
  /// For an input of which only the type and shape matter.
  Expr peek(int input) const;

  // Inputs that decide shapes.
  Extents extents(int input) { return extents(peek(input), {input}); }
  Extent extent(int input);
  /// Extents that must not be negative.
  Extents sizes(int input);
  Extent size(int input);
  /// The values of `derived`, an integer tensor computed from the given inputs and from shapes.
  Extents extents(const Expr& derived, const std::vector<int>& inputs);
  /// One int64 between 0 and `most` that is computed from an input's data. Unlike extents(), it never makes
  /// that data a shape input.
  Extent count(const Expr& derived, int input, int64_t most = INT64_MAX);
  /// A list that older opsets keep in an attribute, and newer ones take as an input.
  std::optional<Extents> list(std::string_view attribute, int input);
  /// The input's values, if they are settled when building.
  std::optional<std::vector<double>> known(int input);
  /// Whether an input's integers are settled when building.
  bool is_fixed(int input) const;
  /// An integer that must be settled when building.
  int64_t fixed(int input);
  /// Notes that the values of a known tensor decided what was built.
  void mark_structure(const Datum& datum);

  // Attributes. Without a fallback they are required.
  bool has(std::string_view attribute) const { return find(attribute) != nullptr; }
  const Attribute* find(std::string_view attribute) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  int axis(int rank, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  Dims integers(std::string_view name, const std::optional<Dims>& fallback = {}) const;
  std::vector<float> reals(std::string_view name) const;
  std::string text(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// A string that must be one of `choices`, the first of which is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  Tensor tensor(std::string_view name) const;
  DataType type(std::string_view name, std::optional<DataType> fallback = {}) const;
  const Graph& graph(std::string_view name) const;

  /// The rank that the model states for an output.
  std::optional<int> declared_rank(int output) const;
  /// Imports a subgraph into `region`, which is this node's or lies inside it.
  std::vector<Datum> run(const Graph& graph, Region& region, std::vector<Datum> arguments);
  /// Adds a primitive as it is given.
  Exprs append(ir::Op op, const Exprs& inputs, std::vector<std::pair<DataType, Shape>> outputs) const;
  /// Adds a step that runs on the host.
  Exprs on_host(const Exprs& inputs, std::vector<std::pair<DataType, Shape>> outputs,
                std::function<std::vector<Tensor>(std::span<const Tensor>)> function) const;
  /// Rejects the model, or at run time the inputs, unless two shapes are equal.
  void require_shape(const Expr& tensor, const Shape& expected, std::string_view what) const;

  /// The Uses numbers of what was read to compute with.
  const std::vector<int>& sources() const { return sources_; }

 private:
  template <class T>
  T attribute(std::string_view name, std::string_view kind, const std::optional<T>& fallback) const;

  Importer& importer_;
  Scope& scope_;
  const Node& node_;
  std::vector<Datum> inputs_;
  std::vector<int> sources_;
};

/// The attribute, or what it refers to in the frame's function call; null if that is absent.
const Attribute* resolve_attribute(const Attribute& attribute, const Frame& frame);

}  // namespace tenon::onnx
