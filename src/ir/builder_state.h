#pragma once

#include <map>
#include <set>
#include <utility>

#include "ir/builder.h"

namespace tenon::ir {

struct Builder::State {
  std::string origin;
  bool is_pinned_fp32 = false;
  bool trusts_shapes = false;
  /// Hashes of the conditions required so far.
  std::set<uint64_t> required;
  /// Hashes of pairs of extents, where the first is already required to broadcast to the second.
  std::set<std::pair<uint64_t, uint64_t>> broadcasts;
  std::map<const Value*, std::vector<Extent>> read_back;
};

/// An `invalid_argument` error unless `x` has this axis.
void check_axis(const Value* x, int axis);
/// An `invalid_argument` error unless both have one type.
void check_same_type(std::string_view operation, const Value* a, const Value* b);

}  // namespace tenon::ir
