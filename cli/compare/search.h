#pragma once

#include <optional>

#include "tenon/build_options.h"

namespace tenon::cli {

struct Subset {
  std::vector<size_t> members;  ///< Ascending.
  bool is_minimal = true;       ///< No single member can go. False if the trials ran out first.
};

/// A small subset of 0..count-1 that `holds`, or nothing if not even all of them do. Each trial is a build,
/// so it widens a window around `centre` until that holds, and then drops ever smaller runs of members.
std::optional<Subset> find_small_subset(size_t count, size_t centre, const Progress& progress,
                                        const std::function<bool(const std::vector<size_t>&)>& holds);

}  // namespace tenon::cli
