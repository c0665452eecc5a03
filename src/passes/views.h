#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "passes/rewriter.h"

/// Reasoning about chains of views, and building them in a normal form: broadcasts last, and reshapes before
/// permutations wherever strides can express that.
namespace tenon::passes {

/// offset + strides . coordinates: where a view's elements lie, or the values of an index tensor.
struct Affine {
  Extent offset;
  Shape strides;
};

/// The same elements through one more view; nothing if strides cannot express it.
std::optional<Affine> through_view(const Affine& input, const Node& view);
/// Whether the views that lead to `value` need no copy of a dense tensor.
bool is_strided(const Value* value);

/// A value as views of a base, innermost first.
struct ViewChain {
  Value* base = nullptr;
  std::vector<const Node*> views;

  template <class Kind>
  bool has() const {
    return std::any_of(views.begin(), views.end(), [](const Node* view) { return view->as<Kind>(); });
  }
  /// Whether the views only rearrange the base's elements.
  bool is_invertible() const { return !has<Broadcast>() && !has<Slice>(); }
};

/// A long chain is cut short, and its base is then a view.
ViewChain chain_of(Value* value);
/// The input of a Broadcast, or else the value itself.
Value* unbroadcast(Value* value);
/// The value that `x` holds the rows of: itself, or what reshapes that keep the last axis made it from.
Value* rows_of(Value* x);
/// Whether `user` alone reads the chain, and through it alone reads the base.
bool is_private(const Rewriter& rewriter, const ViewChain& chain, const Node& user);

/// The axis of a view's input that is this axis of its output, element for element.
std::optional<int> axis_before(const Node& view, int axis);

Value* reshaped(Builder& builder, Value* x, const Shape& shape);
Value* permuted(Builder& builder, Value* x, const Axes& order);
Value* sliced(Builder& builder, Value* x, const Slice& slice, const Shape& shape);
/// The chain's views applied to `x`, which has the base's shape.
Value* replay(Builder& builder, const ViewChain& chain, Value* x);
/// The inverse of an invertible chain applied to `x`, which has the shape that the chain ends in.
Value* rewind(Builder& builder, const ViewChain& chain, Value* x);

Axes identity_order(int rank);
Axes inverse(const Axes& order);
/// `x` with its last two axes exchanged.
Value* transposed(Builder& builder, Value* x);

}  // namespace tenon::passes
