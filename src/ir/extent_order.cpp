#include <algorithm>

#include "ir/polynomial.h"

namespace tenon::ir {
namespace {

using Kind = Atom::Kind;

bool is_extremum(const Atom& atom) { return atom.kind == Kind::minimum || atom.kind == Kind::maximum; }

/// Both of its cases must be bounded, so opening it loses nothing, and tells which case to pick in others.
bool splits_cases(const Term& term) {
  const Atom& atom = *term.factors[0];
  return is_extremum(atom) && (atom.kind == Kind::minimum) == (term.coefficient > 0);
}

/// The outermost term that is a multiple of one minimum, maximum or quotient by a constant.
const Term* term_to_open(const Polynomial& terms) {
  const Term* best = nullptr;
  for (const Term& term : terms) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors[0];
    const bool can_open = is_extremum(atom) || (atom.kind == Kind::quotient && atom.right.constant());
    const auto rank = [](const Term& x) { return std::pair(x.factors[0]->depth, splits_cases(x)); };
    if (can_open && (!best || rank(term) > rank(*best))) best = &term;
  }
  return best;
}

/// Tighter than bounds(), since opening atoms lets terms cancel: x - min(x, 5) is at least 0.
int64_t lower_bound(const Extent& extent, int& budget) {
  const int64_t plain = extent.bounds().min;
  const Extent::Terms* terms = Extent::Terms::of(extent);
  if (!terms || terms->size < 3) return plain;
  const Term* term = term_to_open(terms->terms);
  if (!term || --budget < 0) return plain;
  const Atom& atom = *term->factors[0];
  const int64_t weight = term->coefficient;
  const Extent rest = extent - extent_of(*term);
  if (is_extremum(atom)) {
    const int64_t first = lower_bound(rest + atom.left * weight, budget);
    const int64_t second = lower_bound(rest + atom.right * weight, budget);
    return std::max(plain, splits_cases(*term) ? std::min(first, second) : std::max(first, second));
  }
  const Extent worst_dividend = weight > 0 ? atom.left - (atom.right - 1) : atom.left;
  const int64_t scaled = lower_bound(rest * atom.right + worst_dividend * weight, budget);
  return scaled == kLowest ? plain : std::max(plain, ceil_div(scaled, atom.right).bounds().min);
}

int64_t lower_bound(const Extent& extent) {
  int budget = 12;
  return lower_bound(extent, budget);
}

bool is_at_most(const Extent& a, const Extent& b) {
  return a.bounds().max <= b.bounds().min || lower_bound(b - a) >= 0;
}

bool is_below(const Extent& a, const Extent& b) {
  return a.bounds().max < b.bounds().min || lower_bound(b - a) > 0;
}

Extent extremum(Kind kind, const Extent& a, const Extent& b) {
  const bool is_minimum = kind == Kind::minimum;
  if (is_at_most(a, b)) return is_minimum ? a : b;
  if (is_at_most(b, a)) return is_minimum ? b : a;
  // The order is canonical, with a constant on the right.
  if (a.constant() || (!b.constant() && b.hash() < a.hash())) return extremum(kind, b, a);
  const Atom* inner = sole_atom(a);
  if (inner && inner->kind == kind && inner->right.constant() && b.constant()) {
    return extremum(kind, inner->left, b);
  }
  const auto pick = [&](int64_t x, int64_t y) { return is_minimum ? std::min(x, y) : std::max(x, y); };
  return make_atom(kind, a, b, {pick(a.bounds().min, b.bounds().min), pick(a.bounds().max, b.bounds().max)});
}

/// `extent` without a clamp that cannot change how it compares with `other`.
const Extent& unclamped(const Extent& extent, const Extent& other) {
  const Atom* atom = sole_atom(extent);
  if (!atom || !is_extremum(*atom)) return extent;
  const bool is_idle =
      atom->kind == Kind::minimum ? is_below(other, atom->right) : is_below(atom->right, other);
  return is_idle ? unclamped(atom->left, other) : extent;
}

bool is_condition(const Extent& extent) { return extent.bounds().min >= 0 && extent.bounds().max <= 1; }

}  // namespace

Extent min(const Extent& a, const Extent& b) { return extremum(Kind::minimum, a, b); }

Extent max(const Extent& a, const Extent& b) { return extremum(Kind::maximum, a, b); }

Extent is_less(const Extent& a, const Extent& b) {
  if (is_below(a, b)) return 1;
  if (is_at_most(b, a)) return 0;
  const Extent difference = b - a;
  return is_condition(difference) ? difference : make_atom(Kind::is_positive, difference, 0, {0, 1});
}

Extent is_equal(const Extent& a, const Extent& b) {
  if (a == b) return 1;
  if (is_below(a, b) || is_below(b, a)) return 0;
  Extent difference = a.constant() ? unclamped(b, a) - a : unclamped(a, b) - b;
  if (const auto constant = difference.constant()) return *constant == 0 ? 1 : 0;
  if (terms_of(difference)[0].coefficient < 0) difference = -difference;
  difference = floor_div(difference, difference.divisor());
  if (is_condition(difference)) return 1 - difference;
  if (is_condition(-difference)) return 1 + difference;
  return make_atom(Kind::is_zero, difference, 0, {0, 1});
}

Extent select(const Extent& condition, const Extent& if_true, const Extent& if_false) {
  if (const auto constant = condition.constant()) return *constant != 0 ? if_true : if_false;
  if (if_true == if_false || condition == is_equal(if_true, if_false)) return if_false;
  if (1 - condition == is_equal(if_true, if_false)) return if_true;
  if (condition == is_less(if_true, if_false)) return min(if_true, if_false);
  if (condition == is_less(if_false, if_true)) return max(if_true, if_false);
  const Extent blend = condition * if_true + (1 - condition) * if_false;
  const Range bounds{std::min(if_true.bounds().min, if_false.bounds().min),
                     std::max(if_true.bounds().max, if_false.bounds().max)};
  // The terms of a blend forget that it is one of the two.
  const bool is_loose = blend.bounds().min < bounds.min || blend.bounds().max > bounds.max;
  return is_loose ? make_atom(Kind::group, blend, 0, bounds) : blend;
}

}  // namespace tenon::ir
