// An inclusive running sum or product, kLanes * kWidth elements at a time. Generated ahead of this: Kind.

KERNEL(kThreads) {
  const Row row(p);
  begin_kernel();
  __shared__ Real totals[kRowsPerBlock][kLanes];
  Real* const mine = totals[row.slot];
  Real carried = Kind::identity<Real>();
  for (Index step = 0; step * kLanes * kWidth < row.length; ++step) {
    const bool is_inside = row.column(step) < row.length;
    Real values[kWidth];
    Real running = Kind::identity<Real>();
    if (is_inside) {
      const auto pack = read(p, row.index, row.column(step));
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = running = Kind::combine(running, Real(pack[i]));
    }
    mine[row.lane] = running;
    __syncthreads();
    for (int distance = 1; distance < kLanes; distance *= 2) {
      if (row.lane >= distance) running = Kind::combine(mine[row.lane - distance], running);
      __syncthreads();
      mine[row.lane] = running;
      __syncthreads();
    }
    const Real before = row.lane == 0 ? carried : Kind::combine(carried, mine[row.lane - 1]);
    carried = Kind::combine(carried, mine[kLanes - 1]);
    __syncthreads();
    if (is_inside && row.is_real) {
      UNROLL for (Real& value : values) value = Kind::combine(before, value);
      finish(p, row.index, row.column(step), values, Fetched{});
    }
  }
}
