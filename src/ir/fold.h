#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph.h"

/// Evaluation of small tensors while a graph is built. Larger constants are left to the weight program.
namespace tenon::ir {

inline constexpr int64_t kMaxFoldedElements = 4096;
inline constexpr int64_t kMaxSymbolicElements = 64;

/// The extents, if they are constant and hold at most `limit` elements.
std::optional<Dims> small_dims(const Shape& shape, int64_t limit);

/// The elements of a constant that cannot be refitted, of an iota, or of a small broadcast of either.
std::optional<Tensor> known_tensor(const Value* value);
/// The node's result, if it is small and all its inputs are known.
std::optional<Tensor> fold_constant(const Node& node);

/// One element of one of a node's inputs.
struct ElementSource {
  size_t input = 0;
  int64_t index = 0;
};

/// Where each output element comes from, if the node only moves elements of constant shapes to a small one.
std::optional<std::vector<ElementSource>> element_sources(const Node& node);
/// For each element of a Reduce's input, the output element that it goes into.
std::vector<int64_t> reduction_targets(const Dims& input, const Dims& output);
/// The operation that combines two elements.
ScalarOp combining_op(Reduction kind);

struct SymbolicElements {
  std::vector<Extent> elements;
  /// The elements are right if this is 1: no extent on the way outgrows a 32-bit type.
  Extent condition = 1;
};

/// The elements of an integer or boolean value as extents. It looks through floating nodes where they are
/// exact, and through other nodes only if `is_deep`. `input_elements` answers for graph inputs.
std::optional<SymbolicElements> fold_symbolic(
    const Value* value, bool is_deep,
    const std::function<std::optional<std::vector<Extent>>(const Value*)>& input_elements);

}  // namespace tenon::ir
