#include "ir/extent.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/format.h"
#include "ir/polynomial.h"

namespace tenon::ir {
namespace {

using Kind = Atom::Kind;

/// Atoms above this size are evaluated once and printed in short, since sharing makes trees exponential.
constexpr int64_t kLargeAtom = 64;

class Evaluator {
 public:
  explicit Evaluator(SymbolValues values) : values_(values) {}

  int64_t evaluate(const Extent& extent) {
    const Extent::Terms* terms = Extent::Terms::of(extent);
    if (!terms) return extent.bounds().min;
    __int128 sum = 0;
    bool overflows = false;
    for (const Term& term : terms->terms) {
      __int128 value = term.coefficient;
      for (const Factor& factor : term.factors)
        overflows |= __builtin_mul_overflow(value, evaluate(*factor), &value);
      overflows |= __builtin_add_overflow(sum, value, &sum);
    }
    if (overflows || sum != static_cast<int64_t>(sum)) {
      fail(Status::invalid_argument, "the extent {} does not fit in 64 bits", extent);
    }
    return static_cast<int64_t>(sum);
  }

 private:
  int64_t evaluate(const Atom& atom) {
    if (atom.size <= kLargeAtom) return compute(atom);
    if (const auto found = large_.find(&atom); found != large_.end()) return found->second;
    return large_[&atom] = compute(atom);
  }

  int64_t compute(const Atom& atom) {
    switch (atom.kind) {
      case Kind::symbol:
        if (static_cast<size_t>(atom.id) < values_.size()) return values_[atom.id];
        fail(Status::invalid_state, "the extent '{}' has no value yet", atom.name);
      case Kind::quotient: return floor_quotient(evaluate(atom.left), evaluate(atom.right));
      case Kind::minimum: return std::min(evaluate(atom.left), evaluate(atom.right));
      case Kind::maximum: return std::max(evaluate(atom.left), evaluate(atom.right));
      case Kind::is_positive: return evaluate(atom.left) > 0 ? 1 : 0;
      case Kind::is_zero: return evaluate(atom.left) == 0 ? 1 : 0;
      case Kind::group: break;
    }
    return evaluate(atom.left);
  }

  SymbolValues values_;
  std::unordered_map<const Atom*, int64_t> large_;
};

void collect_symbols(const Extent& extent, std::unordered_set<const Atom*>& seen, std::vector<int>& ids) {
  const Extent::Terms* terms = Extent::Terms::of(extent);
  if (!terms) return;
  for (const Term& term : terms->terms) {
    for (const Factor& factor : term.factors) {
      if (factor->kind == Kind::symbol) {
        ids.push_back(factor->id);
      } else if (seen.insert(factor.get()).second) {
        collect_symbols(factor->left, seen, ids);
        collect_symbols(factor->right, seen, ids);
      }
    }
  }
}

std::string bracketed(const Extent& extent) {
  return extent.constant() || sole_atom(extent) ? to_string(extent) : format("({})", extent);
}

std::string text_of(const Atom& atom) {
  if (atom.size > kLargeAtom) return format("<{:x}>", atom.digest.first);
  switch (atom.kind) {
    case Kind::symbol: return atom.name;
    case Kind::quotient: return format("({}/{})", bracketed(atom.left), bracketed(atom.right));
    case Kind::minimum: return format("min({},{})", atom.left, atom.right);
    case Kind::maximum: return format("max({},{})", atom.left, atom.right);
    case Kind::is_positive: return format("({}>0)", atom.left);
    case Kind::is_zero: return format("({}==0)", atom.left);
    case Kind::group: break;
  }
  return bracketed(atom.left);
}

}  // namespace

int64_t Extent::evaluate(SymbolValues values) const {
  return terms_ ? Evaluator(values).evaluate(*this) : constant_;
}

std::vector<int> Extent::symbols() const {
  std::unordered_set<const Atom*> seen;
  std::vector<int> ids;
  collect_symbols(*this, seen, ids);
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

std::string to_string(const Extent& extent) {
  if (const auto constant = extent.constant()) return std::to_string(*constant);
  std::string text;
  for (const Term& term : terms_of(extent)) {
    std::vector<std::string> parts;
    const bool is_unit = !term.factors.empty() && (term.coefficient == 1 || term.coefficient == -1);
    if (!is_unit) parts.push_back(std::to_string(term.coefficient));
    for (const Factor& factor : term.factors) parts.push_back(text_of(*factor));
    if (term.coefficient > 0 && !text.empty()) text += '+';
    if (term.coefficient < 0 && is_unit) text += '-';
    text += join(parts, "*");
  }
  return text;
}

Shape shape_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

Extent product(std::span<const Extent> extents) {
  Extent result = 1;
  for (const Extent& extent : extents) result = result * extent;
  return result;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Dims evaluate(const Shape& shape, SymbolValues values) {
  Dims dims;
  dims.reserve(shape.size());
  for (const Extent& extent : shape) dims.push_back(extent.evaluate(values));
  return dims;
}

std::optional<Dims> constant_dims(const Shape& shape) {
  Dims dims;
  for (const Extent& extent : shape) {
    const auto constant = extent.constant();
    if (!constant) return std::nullopt;
    dims.push_back(*constant);
  }
  return dims;
}

std::string to_string(const Shape& shape) { return format("[{}]", join(shape, ",")); }

}  // namespace tenon::ir
