#pragma once

#include <map>
#include <optional>
#include <unordered_set>

#include "passes/rewriter.h"

/// In a padded batch, a row is dead if attention hides it as a key and no result depends on it.
namespace tenon::passes {

/// The axes of a tensor that count sequences and positions in them.
struct RowAxes {
  int batch = 0;
  int position = 1;

  auto operator<=>(const RowAxes&) const = default;
};

struct LiveRows {
  Value* key_mask = nullptr;  ///< [B, 1, 1, S], added to the scores of every attention in `region`.
  /// Rows are live if one of these, each of B * S elements, is not zero there.
  Values weights;
  Shape positions;  ///< And at these positions.
  /// Nodes that work row by row or sequence by sequence, and of whose results only live rows matter.
  std::unordered_map<const Node*, RowAxes> region;
  /// The inputs, by node and index, of which only live rows matter: inside the region and at its exits.
  std::map<std::pair<const Node*, size_t>, RowAxes> reads;
};

/// Nothing unless the region has attention. The mask and the weights follow from no node of the region.
///
/// Two things are taken for granted: dead rows would have been finite, so that zero times them is zero, and
/// scores differ by much less than the 10,000 or more that hides a key.
std::optional<LiveRows> find_live_rows(const Graph& graph);

}  // namespace tenon::passes
