// Generated ahead of this: Kind, and put(), which stores a row's one result.

KERNEL(kThreads) {
  const Row row(p);
  begin_kernel();
  const Real combined = Elements(p, row).reduce<Kind>([](Real x) { return x; });
  if (row.stores_result()) put(p, row.index, reduced<Kind>(combined, row.length));
}
