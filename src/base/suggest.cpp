#include "base/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace tenon {
namespace {

bool are_alike(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

/// The insertions, deletions, replacements and swaps of neighbours that turn one into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (are_alike(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && are_alike(a[i - 1], b[j - 2]) && are_alike(a[i - 2], b[j - 1]))
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  constexpr size_t kMostEdits = 4;
  size_t limit = std::min(typed.size() / 3, kMostEdits) + 1;
  std::string text;
  for (const std::string& name : names) {
    if (name.size() >= typed.size() + limit || typed.size() >= name.size() + limit) continue;
    if (const size_t distance = edit_distance(typed, name); distance < limit) {
      limit = distance;
      text = " (did you mean '" + name + "'?)";
    }
  }
  return text;
}

}  // namespace tenon
