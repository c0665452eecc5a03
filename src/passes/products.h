#pragma once

#include <optional>

#include "passes/views.h"

/// Editing a MatMul, Conv or ConvTranspose together with its epilogue.
namespace tenon::passes {

struct Product {
  explicit Product(const Node& node);
  /// The op with its epilogue, and its inputs in order.
  std::pair<Op, Values> assemble() const;
  Value* build(Builder& builder) const;

  /// The output axis that the bias runs along.
  int channel_axis() const;
  /// Moves the residual into the tail, where it may have any type and layout.
  void demote_residual();

  Op op;
  Value* left;
  Value* right;
  Value* bias = nullptr;
  Value* residual = nullptr;
  Program tail;
  Values extras;
  DataType type;
  Shape shape;
};

/// A tail that adds its one float32 extra.
Program addition_tail();

/// The chain from a floating product with no residual or tail to this input of `user`, if it only rearranges
/// and nothing else reads it.
std::optional<ViewChain> open_product(const Rewriter& rewriter, const Node& user, size_t input);

}  // namespace tenon::passes
