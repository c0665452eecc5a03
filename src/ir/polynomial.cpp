#include "ir/polynomial.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/format.h"

namespace tenon::ir {
namespace {

constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxDegree = 12;
/// Evaluation and destruction recurse, so nesting must fit a small stack.
constexpr int kMaxDepth = 1000;

Digest digest_of(const std::vector<uint64_t>& words) {
  const XXH128_hash_t hash = XXH3_128bits(words.data(), words.size() * sizeof(uint64_t));
  return {hash.low64, hash.high64};
}

bool monomial_precedes(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), precedes);
}

Range add(Range a, Range b) {
  // Slices count back from the end by the most that int64_t holds, which outweighs even an unbounded extent.
  const bool is_unbounded = (a.max == kHighest || b.max == kHighest) && b.max > -kHighest;
  return {a.min == kLowest || b.min == kLowest ? kLowest : saturate(__int128{a.min} + b.min),
          is_unbounded ? kHighest : saturate(__int128{a.max} + b.max)};
}

Range multiply(Range a, Range b) {
  // One past the limit, so that an unbounded end stays so when it is negated.
  const auto upper = [](Range range) { return __int128{range.max} + (range.max == kHighest ? 1 : 0); };
  const auto [low, high] =
      std::minmax({__int128{a.min} * b.min, a.min * upper(b), upper(a) * b.min, upper(a) * upper(b)});
  return {saturate(low), saturate(high)};
}

Term multiply(const Term& a, const Term& b) {
  Term result{saturate(__int128{a.coefficient} * b.coefficient), {}};
  std::merge(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
             std::back_inserter(result.factors), precedes);
  const auto is_repeated_condition = [](const Factor& x, const Factor& y) {
    return x->digest == y->digest && x->bounds.min >= 0 && x->bounds.max <= 1;
  };
  result.factors.erase(std::unique(result.factors.begin(), result.factors.end(), is_repeated_condition),
                       result.factors.end());
  return result;
}

Polynomial grouped(const Extent& extent) {
  return terms_of(make_atom(Atom::Kind::group, extent, 0, extent.bounds()));
}

Extent extent_of(Atom atom) { return extent_of(Term{1, {std::make_shared<const Atom>(std::move(atom))}}); }

}  // namespace

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, kLowest, kHighest));
}

bool precedes(const Factor& a, const Factor& b) {
  return std::tie(a->kind, a->id, a->digest) < std::tie(b->kind, b->id, b->digest);
}

Extent Extent::Terms::sum(Polynomial terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return monomial_precedes(a.factors, b.factors); });
  Terms result{.bounds = {0, 0}};
  for (Term& term : terms) {
    if (result.terms.empty() || monomial_precedes(result.terms.back().factors, term.factors)) {
      result.terms.push_back(std::move(term));
    } else {
      int64_t& coefficient = result.terms.back().coefficient;
      coefficient = saturate(__int128{coefficient} + term.coefficient);
    }
  }
  std::erase_if(result.terms, [](const Term& term) { return term.coefficient == 0; });
  if (result.terms.empty()) return 0;
  if (result.terms[0].factors.empty()) return result.terms[0].coefficient;

  std::vector<uint64_t> words;
  for (const Term& term : result.terms) {
    Range bounds{term.coefficient, term.coefficient};
    words.insert(words.end(), {static_cast<uint64_t>(term.coefficient), term.factors.size()});
    for (const Factor& factor : term.factors) {
      bounds = multiply(bounds, factor->bounds);
      words.insert(words.end(), {factor->digest.first, factor->digest.second});
      result.size = saturate(__int128{result.size} + factor->size);
      result.depth = std::max(result.depth, factor->depth);
    }
    result.bounds = add(result.bounds, bounds);
  }
  result.digest = digest_of(words);
  Extent extent;
  extent.terms_ = std::make_shared<const Terms>(std::move(result));
  return extent;
}

Polynomial terms_of(const Extent& extent) {
  const std::optional<int64_t> constant = extent.constant();
  if (!constant) return Extent::Terms::of(extent)->terms;
  return *constant == 0 ? Polynomial{} : Polynomial{{*constant, {}}};
}

Extent extent_of(Term term) { return Extent::Terms::sum({std::move(term)}); }

Extent make_atom(Atom::Kind kind, const Extent& left, const Extent& right, Range bounds) {
  if (bounds.min == bounds.max) return bounds.min;
  Atom atom{.kind = kind, .left = left, .right = right, .bounds = bounds};
  std::vector<uint64_t> words{static_cast<uint64_t>(kind)};
  for (const Extent* operand : {&left, &right}) {
    const Extent::Terms* terms = Extent::Terms::of(*operand);
    words.insert(words.end(), {operand->hash(), terms ? terms->digest.second : 0});
    if (!terms) continue;
    atom.size = saturate(__int128{atom.size} + terms->size);
    atom.depth = std::max(atom.depth, terms->depth + 1);
  }
  if (atom.depth > kMaxDepth) {
    fail(Status::not_supported, "a shape expression is nested more than {} deep; fix the input shapes",
         kMaxDepth);
  }
  atom.digest = digest_of(words);
  return extent_of(std::move(atom));
}

const Atom* sole_atom(const Extent& extent) {
  const Extent::Terms* terms = Extent::Terms::of(extent);
  if (!terms || terms->terms.size() != 1) return nullptr;
  const Term& term = terms->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

Extent Extent::symbol(int id, std::string name, Range bounds) {
  return extent_of(
      Atom{.id = id, .name = std::move(name), .bounds = bounds, .digest = {static_cast<uint64_t>(id), 0}});
}

std::optional<int> Extent::symbol_id() const {
  const Atom* atom = sole_atom(*this);
  return atom && atom->kind == Atom::Kind::symbol ? std::optional(atom->id) : std::nullopt;
}

Range Extent::bounds() const { return terms_ ? terms_->bounds : Range{constant_, constant_}; }

uint64_t Extent::hash() const { return terms_ ? terms_->digest.first : static_cast<uint64_t>(constant_); }

int64_t Extent::divisor() const {
  int64_t common = 0;
  for (const Term& term : terms_of(*this)) {
    common = std::gcd(common, term.coefficient == kLowest ? kLowest / 2 : term.coefficient);
  }
  return common;
}

bool operator==(const Extent& a, const Extent& b) {
  if (a.terms_ && b.terms_) return a.terms_->digest == b.terms_->digest;
  return a.constant() == b.constant();
}

Extent operator+(const Extent& a, const Extent& b) {
  const auto x = a.constant();
  const auto y = b.constant();
  if (x && y) return saturate(__int128{*x} + *y);
  if (x == 0 || y == 0) return x ? b : a;
  Polynomial terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return Extent::Terms::sum(std::move(terms));
}

Extent operator-(const Extent& a) { return a * -1; }

Extent operator-(const Extent& a, const Extent& b) { return a == b ? 0 : a + -b; }

Extent operator*(const Extent& a, const Extent& b) {
  const auto x = a.constant();
  const auto y = b.constant();
  if (x && y) return saturate(__int128{*x} * *y);
  if (x == 0 || y == 0) return 0;
  if (x == 1 || y == 1) return x ? b : a;
  Polynomial left = terms_of(a);
  Polynomial right = terms_of(b);
  if (!x && !y &&
      (left.size() * right.size() > kMaxTerms ||
       left.at(0).factors.size() + right.at(0).factors.size() > kMaxDegree)) {
    if (!sole_atom(a)) left = grouped(a);
    if (!sole_atom(b)) right = grouped(b);
  }
  Polynomial terms;
  for (const Term& first : left) {
    for (const Term& second : right) terms.push_back(multiply(first, second));
  }
  return Extent::Terms::sum(std::move(terms));
}

}  // namespace tenon::ir
