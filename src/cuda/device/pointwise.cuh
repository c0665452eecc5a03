// Generated ahead of this: kThreads, kWidth, columns() and the whole program as a tail.

KERNEL(kThreads) {
  const Index column = (Index(blockIdx.x) * kThreads + threadIdx.x) * kWidth;
  begin_kernel();
  if (column < columns(p)) finish(p, 0, column, nullptr, fetch(p, 0, column));
}
