// Generated ahead of this: kLargest, kLast, and put(), which stores a row's one result.

struct Candidate {
  Real value;
  Index position;  // Negative for "none yet".
};

struct Better {
  // NaN counts as the extreme, as in NumPy.
  static INLINE bool beats(Real a, Real b) { return (a != a && b == b) || (kLargest ? a > b : a < b); }

  static INLINE Candidate combine(Candidate a, Candidate b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    if (beats(a.value, b.value)) return a;
    if (beats(b.value, a.value)) return b;
    return (a.position > b.position) == kLast ? a : b;
  }
};

KERNEL(kThreads) {
  const Row row(p);
  begin_kernel();
  Candidate best{Real(0), -1};
  Elements(p, row).for_each([&](Index step, const auto& pack) {
    UNROLL for (int i = 0; i < kWidth; ++i) best =
        Better::combine(best, {Real(pack[i]), row.column(step) + i});
  });
  best = row.combine<Better>(best);
  if (row.stores_result()) put(p, row.index, best.position < 0 ? 0 : best.position);
}
