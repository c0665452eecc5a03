#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/tensor.h"

namespace tenon::ir {

/// Inclusive bounds. The limits of int64_t stand for "unbounded".
struct Range {
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
};

/// The value of each symbol in one run, indexed by symbol id.
using SymbolValues = std::span<const int64_t>;

/// An integer expression over symbols, in a normal form: a polynomial over symbols, quotients, minima and
/// maxima. Immutable and cheap to copy; constants do not allocate. There is no global state, because
/// run-time modules carry their own copy of this code. Coefficients saturate at the limits of int64_t.
class Extent {
 public:
  Extent(int64_t value = 0) : constant_(value) {}
  static Extent symbol(int id, std::string name, Range bounds);

  std::optional<int64_t> constant() const { return terms_ ? std::nullopt : std::optional(constant_); }
  /// The id, if this is exactly one symbol.
  std::optional<int> symbol_id() const;
  /// The ids of all symbols that it mentions, ascending.
  std::vector<int> symbols() const;
  Range bounds() const;
  /// The largest constant known to divide it; 0 for the constant 0.
  int64_t divisor() const;
  /// Overflow is an error. Division by zero gives 0, so that empty tensors pass through.
  int64_t evaluate(SymbolValues values) const;
  /// The same for equal extents.
  uint64_t hash() const;

  /// True when both are provably equal; false means "different or unknown".
  friend bool operator==(const Extent& a, const Extent& b);

  struct Terms;

 private:
  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

Extent operator+(const Extent& a, const Extent& b);
Extent operator-(const Extent& a, const Extent& b);
Extent operator-(const Extent& a);
Extent operator*(const Extent& a, const Extent& b);
/// Cancels common factors, so that (batch * 768) / (batch * 64) is 12.
Extent floor_div(const Extent& a, const Extent& b);
Extent ceil_div(const Extent& a, const Extent& b);
Extent floor_mod(const Extent& a, const Extent& b);
Extent min(const Extent& a, const Extent& b);
Extent max(const Extent& a, const Extent& b);
/// Conditions are extents that are 1 or 0.
Extent is_less(const Extent& a, const Extent& b);
Extent is_equal(const Extent& a, const Extent& b);
Extent select(const Extent& condition, const Extent& if_true, const Extent& if_false);
std::string to_string(const Extent& extent);

using Shape = std::vector<Extent>;

Shape shape_of(const Dims& dims);
Extent product(std::span<const Extent> extents);
/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);
Dims evaluate(const Shape& shape, SymbolValues values);
/// The extents, if all are constant.
std::optional<Dims> constant_dims(const Shape& shape);
std::string to_string(const Shape& shape);

}  // namespace tenon::ir
