#pragma once

#include <compare>
#include <utility>

#include "ir/extent.h"

/// The inside of an Extent, for the files that implement it.
namespace tenon::ir {

inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

/// A 128-bit hash that stands for a structure, so that comparing never walks shared subexpressions.
using Digest = std::pair<uint64_t, uint64_t>;

/// A factor that polynomial arithmetic does not look into.
struct Atom {
  enum class Kind : uint8_t {
    symbol,
    quotient,
    minimum,
    maximum,
    is_positive,
    is_zero,
    group,  ///< Just `left`, kept in brackets because multiplying it out would take too many terms.
  };

  Kind kind = Kind::symbol;
  int id = 0;
  std::string name;
  Extent left;
  Extent right;
  Range bounds;
  Digest digest;
  int64_t size = 1;  ///< Atoms when written out as a tree; saturates.
  int depth = 0;
};

using Factor = std::shared_ptr<const Atom>;
/// Sorted by `precedes`, with a power as repeats.
using Monomial = std::vector<Factor>;

struct Term {
  int64_t coefficient = 0;
  Monomial factors;
};

using Polynomial = std::vector<Term>;

struct Extent::Terms {
  Polynomial terms;  ///< In graded lexicographic order, so the constant is last.
  Range bounds;
  Digest digest;
  int64_t size = 0;
  int depth = 0;

  /// Null for a constant.
  static const Terms* of(const Extent& extent) { return extent.terms_.get(); }
  /// Sorts the terms and collects like ones.
  static Extent sum(Polynomial terms);
};

bool precedes(const Factor& a, const Factor& b);
/// The constant is a term with no factors, and 0 has no term.
Polynomial terms_of(const Extent& extent);
Extent extent_of(Term term);
Extent make_atom(Atom::Kind kind, const Extent& left, const Extent& right, Range bounds);
/// The atom, if the extent is exactly one.
const Atom* sole_atom(const Extent& extent);

int64_t saturate(__int128 value);
/// Rounds down. A zero divisor gives 0.
int64_t floor_quotient(int64_t dividend, int64_t divisor);

}  // namespace tenon::ir
