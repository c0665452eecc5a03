#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// [batch, length, heads * size] as [batch, heads, length, size].
Expr split_heads(const Expr& x, const Extent& heads);
Expr merge_heads(const Expr& x);
/// The keys or values so far, with the new ones after them. `past` may be absent.
Expr after_past(const Expr& past, const Expr& current);
/// As a float32 mask to add: 0 where `keeps` is true, else `penalty`.
Expr additive_mask(const Expr& keeps, double penalty);

/// Attention over [batch, heads, length, size], with what its variants add to the primitive.
struct Attend {
  Expr query;
  Expr key;
  Expr value;
  std::optional<double> scale;  ///< By default 1 / sqrt(size).
  std::optional<Extent> causal_offset;
  double softcap = 0;
  Expr mask;

  /// Adds a floating mask, if present.
  void add_mask(const Expr& more);
  Expr result() const;

  // The steps, spelt out.
  Expr scores() const;
  Expr masked(const Expr& scores) const;
  Expr capped(const Expr& scores) const;
  static Expr weights(const Expr& scores);
  Expr mixed(const Expr& weights) const;
};

/// Rotates the pairs among the first 2 * n elements of the last axis, by angles that broadcast to [..., n].
Expr rotate_pairs(const Expr& x, const Expr& cosines, const Expr& sines, bool is_interleaved);

}  // namespace tenon::onnx
