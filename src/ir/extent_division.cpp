#include <algorithm>
#include <numeric>

#include "ir/polynomial.h"

namespace tenon::ir {
namespace {

/// Nothing unless `divisor` divides the term.
std::optional<Term> divide(const Term& term, const Term& divisor) {
  const Monomial& all = term.factors;
  const Monomial& some = divisor.factors;
  if (__int128{term.coefficient} % divisor.coefficient != 0 ||
      !std::includes(all.begin(), all.end(), some.begin(), some.end(), precedes)) {
    return std::nullopt;
  }
  Term result{floor_quotient(term.coefficient, divisor.coefficient), {}};
  std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::back_inserter(result.factors),
                      precedes);
  return result;
}

/// Long division; nothing if it leaves a remainder.
std::optional<Extent> divide_exactly(Extent dividend, const Extent& divisor) {
  constexpr int kMaxSteps = 64;
  const Term leading = terms_of(divisor).at(0);
  Extent quotient;
  for (int step = 0; step < kMaxSteps; ++step) {
    if (dividend == 0) return quotient;
    const std::optional<Term> term = divide(terms_of(dividend).at(0), leading);
    if (!term) break;
    quotient = quotient + extent_of(*term);
    dividend = dividend - extent_of(*term) * divisor;
  }
  return std::nullopt;
}

/// The greatest term that divides every term of both.
Extent common_factor(const Extent& a, const Extent& b) {
  Monomial common = terms_of(b).at(0).factors;
  for (const Extent* extent : {&a, &b}) {
    for (const Term& term : terms_of(*extent)) {
      Monomial kept;
      std::set_intersection(common.begin(), common.end(), term.factors.begin(), term.factors.end(),
                            std::back_inserter(kept), precedes);
      common = std::move(kept);
    }
  }
  return extent_of({std::gcd(a.divisor(), b.divisor()), std::move(common)});
}

/// The quotient with common factors cancelled, if there are any.
std::optional<Extent> cancel(const Extent& a, const Extent& b) {
  const Extent common = common_factor(a, b);
  if (common == 1) return std::nullopt;
  const auto dividend = divide_exactly(a, common);
  const auto divisor = divide_exactly(b, common);
  return dividend && divisor ? std::optional(floor_div(*dividend, *divisor)) : std::nullopt;
}

/// For a dividend whose coefficients all lie between 0 and the divisor.
Extent divide_remainder(const Extent& dividend, int64_t divisor) {
  if (dividend.constant()) return 0;
  if (auto cancelled = cancel(dividend, divisor)) return *cancelled;
  // (x / c + y) / d is (x + c * y) / (c * d).
  for (const Term& term : terms_of(dividend)) {
    const Extent part = extent_of(term);
    const Atom* atom = sole_atom(part);
    if (!atom || atom->kind != Atom::Kind::quotient) continue;
    const int64_t inner = atom->right.constant().value_or(0);
    if (inner > 0 && inner < kHighest / divisor) {
      return floor_div(atom->left + (dividend - part) * inner, inner * divisor);
    }
  }
  const auto [low, high] = dividend.bounds();
  return make_atom(Atom::Kind::quotient, dividend, divisor,
                   {low == kLowest ? low : floor_quotient(low, divisor),
                    high == kHighest ? high : floor_quotient(high, divisor)});
}

Extent divide_by_constant(const Extent& dividend, int64_t divisor) {
  Polynomial whole = terms_of(dividend);
  Polynomial remainder = whole;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = floor_quotient(whole[i].coefficient, divisor);
    remainder[i].coefficient = saturate(remainder[i].coefficient - __int128{whole[i].coefficient} * divisor);
  }
  return Extent::Terms::sum(std::move(whole)) +
         divide_remainder(Extent::Terms::sum(std::move(remainder)), divisor);
}

}  // namespace

int64_t floor_quotient(int64_t dividend, int64_t divisor) {
  if (divisor == 0) return 0;
  if (divisor == -1) return saturate(-__int128{dividend});
  const bool rounds_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return dividend / divisor - (rounds_up ? 1 : 0);
}

Extent floor_div(const Extent& a, const Extent& b) {
  if (a == 0 || b == 0) return 0;
  if (b == 1) return a;
  if (const auto divisor = b.constant()) {
    if (const auto dividend = a.constant()) return floor_quotient(*dividend, *divisor);
    return *divisor < 0 ? floor_div(-a, -b) : divide_by_constant(a, *divisor);
  }
  if (auto quotient = divide_exactly(a, b)) return *quotient;
  if (auto cancelled = cancel(a, b)) return *cancelled;
  const bool is_natural = a.bounds().min >= 0 && b.bounds().min >= 0;
  return make_atom(Atom::Kind::quotient, a, b,
                   is_natural ? Range{0, a.bounds().max} : Range{kLowest, kHighest});
}

Extent ceil_div(const Extent& a, const Extent& b) {
  const bool is_by_positive_constant = b.constant() > 0 && !a.constant();
  return is_by_positive_constant ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Extent floor_mod(const Extent& a, const Extent& b) { return b == 0 ? 0 : a - floor_div(a, b) * b; }

}  // namespace tenon::ir
