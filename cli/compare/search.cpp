#include "compare/search.h"

#include <algorithm>
#include <numeric>

namespace tenon::cli {

std::optional<Subset> find_small_subset(size_t count, size_t centre, const Progress& progress,
                                        const std::function<bool(const std::vector<size_t>&)>& holds) {
  constexpr size_t kMostTrials = 200;
  std::map<std::vector<size_t>, bool> tried;
  const auto attempt = [&](const std::vector<size_t>& members) {
    if (progress) progress("trial builds", tried.size(), kMostTrials);
    const auto [entry, is_new] = tried.try_emplace(members);
    if (is_new) entry->second = !members.empty() && holds(members);
    return entry->second;
  };

  std::vector<size_t> members;
  for (size_t reach = 1; members.empty() || !attempt(members); reach *= 2) {
    if (members.size() == count) return std::nullopt;
    const size_t first = centre - std::min(centre, reach);
    members.resize(std::min(count, centre + reach + 1) - first);
    std::iota(members.begin(), members.end(), first);
  }

  for (size_t run = (members.size() + 1) / 2;; run = (run + 1) / 2) {
    const size_t size_before = members.size();
    for (size_t start = 0; start < members.size();) {
      if (tried.size() >= kMostTrials) return Subset{members, false};
      std::vector<size_t> rest = members;
      rest.erase(rest.begin() + start, rest.begin() + std::min(start + run, rest.size()));
      if (attempt(rest)) {
        members = std::move(rest);
      } else {
        start += run;
      }
    }
    if (run == 1 && members.size() == size_before) return Subset{members};
  }
}

}  // namespace tenon::cli
