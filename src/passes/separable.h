#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace tenon::passes {

/// Per input, an axis; or nothing for an input that is needed whole.
using InputAxes = std::vector<std::optional<int>>;

/// Set if position i on this axis of the node's results follows only from position i on some axis of each
/// input, in the same way for every i. Such an axis can be cut, shuffled or repeated before the node as well
/// as after it.
std::optional<InputAxes> separable_along(const Node& node, int axis);

}  // namespace tenon::passes
