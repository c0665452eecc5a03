#pragma once

#include <unordered_set>

#include "passes/rewriter.h"

namespace tenon::passes {

/// Where a graph may use a 16-bit type in place of float32.
struct StoragePlan {
  /// Values that their producer stores in it; a view follows its input, and weights are cast where needed.
  std::unordered_set<const Value*> values;
  /// Products and attention that take their factors in it.
  std::unordered_set<const Node*> products;
};

/// 2 for a product, 3 for attention, else 0.
size_t factor_count(const Node& node);
/// How many leading inputs of a node that only moves or picks elements must have its output's type.
size_t carried_count(const Node& node);

/// A value is narrow if only narrow products read it, or if it is an activation (it follows from a product or
/// a gathered table) that cannot be expected to overflow and that nothing needs in float32.
StoragePlan plan_storage(Graph& graph, const Options& options);

}  // namespace tenon::passes
