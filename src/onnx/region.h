#pragma once

#include <functional>
#include <unordered_map>

#include "onnx/expr.h"

namespace tenon::onnx {

/// An IR graph under construction: the main one, a branch, or the body of a loop.
class Region {
 public:
  Region() = default;
  /// A graph inside `outer`, whose tensors it can use.
  explicit Region(Region* outer);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  ir::Builder& builder() { return builder_; }
  void set_origin(const std::string& node, bool is_pinned_fp32);

  bool is_pinned_fp32() const { return is_pinned_fp32_; }

  /// Adds an input. All come before those that adopt() adds.
  Expr parameter(DataType type, const Shape& shape);
  /// A tensor of this region or of one around it, as a tensor of this one.
  Expr adopt(const Expr& tensor);
  void add_result(const Expr& tensor);
  /// The tensors of the outer region that this one reads.
  const ir::Values& captured() const { return captured_; }
  /// The graph, whose last inputs are `captured`: all of captured(), and maybe more.
  std::shared_ptr<ir::Graph> finish(const ir::Values& captured);

 private:
  ir::Value* copy_or_capture(ir::Value* outer);
  size_t port_for(ir::Value* outer);

  Region* outer_ = nullptr;
  std::shared_ptr<ir::Graph> graph_ = std::make_shared<ir::Graph>();
  ir::Builder builder_{*graph_};
  std::string origin_;
  bool is_pinned_fp32_ = false;
  std::unordered_map<const ir::Value*, ir::Value*> adopted_;
  std::unordered_map<const ir::Value*, size_t> ports_;
  ir::Values captured_;
};

/// What one pass through a loop's body gives.
struct Iteration {
  Expr condition;
  Exprs carried;
  Exprs rows;
};

/// Builds the body in a region from the iteration number, the condition and the carried values. It is called
/// again if a carried shape turns out to change.
using LoopBody =
    std::function<Iteration(Region&, const Expr& number, const Expr& condition, const Exprs& carried)>;

/// Gives the last carried values, then the stacked rows. `limit` and `condition` may be absent.
Exprs add_loop(Region& region, const Expr& limit, const Expr& condition, const Exprs& initial,
               const LoopBody& body);
/// Joins two finished branches, whose results agree in number, type and rank.
Exprs add_if(Region& region, const Expr& condition, Region& then_branch, const Exprs& then_results,
             Region& else_branch, const Exprs& else_results);

/// The value of a one-element condition, if it is settled when building.
std::optional<bool> known_truth(const Expr& condition);

}  // namespace tenon::onnx
