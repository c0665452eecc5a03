#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace tenon::ir {

using Values = std::vector<Value*>;

/// Appends nodes to a graph. It checks types, infers shapes, adds broadcasts and records requirements; what
/// can never hold is an `invalid_argument` error at once. Views that change nothing are dropped and views of
/// views are merged. Operations on small known tensors are folded, so shape arithmetic leaves no live node.
/// Axes are never negative.
class Builder {
 public:
  explicit Builder(Graph& graph);

  Graph& graph() { return graph_; }
  /// The ONNX node that the following nodes and requirements stand for.
  void set_origin(std::string name, bool is_pinned_fp32 = false);

  Extent new_symbol(std::string name, Range bounds = {});
  void require(const Extent& condition, std::string message, std::vector<Shape> shapes = {});
  /// Appends a node as given, with no check or folding.
  Node* append(Op op, Values inputs, std::vector<std::pair<DataType, Shape>> outputs);

  /// Appends a node with one output and no check, or folds it.
  Value* emit(Op op, Values inputs, DataType type, Shape shape);
  /// Records no more requirements: for rewrites of a graph that already has them.
  void trust_shapes();

  /// Adds a port to the graph.
  Value* input(std::string name, DataType type, Shape shape);
  void output(std::string name, Value* value);

  Value* constant(Tensor value, std::string weight_name = {}, bool is_refittable = false);
  /// A rank-0 constant of any type.
  Value* scalar(DataType type, double value);
  Value* iota(const Extent& length);
  /// An int64 tensor of the given extents.
  Value* from_extents(std::vector<Extent> elements, const Dims& shape);

  /// The row-major elements of a small integer or boolean tensor, if they follow from constants and symbols.
  std::optional<std::vector<Extent>> known_extents(const Value* value) const;
  /// The elements, if they follow from constants that cannot be refitted.
  std::optional<Tensor> known_tensor(const Value* value) const;
  /// known_extents() if it can; else fresh symbols that get their values at run time. Graph inputs that
  /// decide them become shape inputs; anything else is read back with ReadExtents. The size must be constant.
  std::vector<Extent> extents_of(Value* value);

  Value* reshape(Value* x, Shape shape);
  Value* permute(Value* x, Axes order);
  /// NumPy's one-way broadcast, which may add leading axes.
  Value* broadcast(Value* x, const Shape& shape);
  /// The shape that both broadcast to.
  Shape broadcast_shape(const Shape& a, const Shape& b);
  /// `count` elements along one axis. The caller keeps them inside the input.
  Value* slice(Value* x, int axis, const Extent& start, const Extent& count, const Extent& step = 1);
  Value* slice(Value* x, Slice op, Shape shape);
  Value* concat(Values parts, int axis);

  /// One scalar operation, with NumPy's broadcasting.
  Value* apply(ScalarOp op, Values operands);
  Value* cast(Value* x, DataType type);

  /// The indices are broadcast to `shape`, which is the output's.
  Value* gather(Value* data, Values indices, Axes sources, const Shape& shape);
  /// The indices are broadcast to the shape of the updates.
  Value* scatter(Value* data, Value* updates, Values indices, Scatter op);
  Value* reduce(Value* x, Reduction kind, Axes axes);
  Value* arg_reduce(Value* x, ArgReduce op);
  Value* scan(Value* x, Scan op);
  Value* softmax(Value* x, Softmax op);
  /// With no tail: scale and bias are applied afterwards and fused later.
  Value* norm(Value* x, int axis_count, double epsilon, bool centered);
  /// NumPy's matmul. 8-bit integer factors give int32.
  Value* matmul(Value* a, Value* b);
  Value* conv(Value* x, Value* filter, Window window, int64_t groups);
  Value* conv_transpose(Value* x, Value* filter, Window window, int64_t groups, const Shape& spatial_extents);
  Value* pool(Value* x, Pool op, const Shape& spatial_extents);
  /// `mask` may be null; it is broadcast.
  Value* attention(Value* query, Value* key, Value* value, Value* mask, Attention op);

 private:
  struct State;

  /// `x` under extents that a requirement makes equal to its own.
  Value* relabel(Value* x, const Shape& shape);
  Extent broadcast_extent(const Extent& a, const Extent& b, Extent& condition);
  /// `data` and `indices` checked against each other, with the indices broadcast to `shape`.
  Values indexing(Value* data, Values indices, const Axes& sources, const Shape& shape);

  Graph& graph_;
  std::shared_ptr<State> state_;
};

}  // namespace tenon::ir
