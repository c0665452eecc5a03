#pragma once

#include "passes/rewriter.h"

/// norm(x) W is (x W') / deviation + beta W, where W' is gamma W less its column means. So the product that
/// makes x stores each row's moments, and the products that read the Norm finish it in their tails.
namespace tenon::passes {

/// A Norm's tail as gamma * x + beta, by their inputs of the Norm; null where there is none.
struct Gain {
  Value* gamma = nullptr;
  Value* beta = nullptr;
};

/// What a reader needs to stand in for the Norm.
struct FoldedNorm {
  const Node* norm = nullptr;
  Gain gain;
};

/// Makes a MatMul read the Norm's input and its moments in place of its result.
void read_folded_norm(Builder& builder, Node& reader, const FoldedNorm& fold);

}  // namespace tenon::passes
