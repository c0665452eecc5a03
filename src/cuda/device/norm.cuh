// Layer, RMS and group normalisation. Generated ahead of this: kIsCentered and kEpsilon.

KERNEL(kThreads) {
  if (kHasPackedRows && Index(blockIdx.x / kBlocks) * kRowsPerBlock >= live_rows(p)) return;
  const Row row(p);
  const auto fetch_step = [&](Index step) {
    return fetch(p, row.index, smaller<Index>(row.column(step), row.length - kWidth));
  };
  // Scale and bias come from memory that no cache holds, so ask for them before waiting.
  constexpr int kEarlySteps = kFetchesOnlyWeights && kCachedSteps <= 4 ? kCachedSteps : 0;
  Fetched early[kEarlySteps > 0 ? kEarlySteps : 1];
  UNROLL for (int step = 0; step < kEarlySteps; ++step) early[step] = fetch_step(step);
  begin_kernel();

  const Elements elements(p, row);
  const Real share = Real(1) / Real(row.length);
  const Real mean = kIsCentered ? elements.reduce<Sum>([](Real x) { return x; }) * share : Real(0);
  const Real variance = elements.reduce<Sum>([&](Real x) { return (x - mean) * (x - mean); }) * share;
  const Real scale = rsqrt(variance + Real(kEpsilon));
  elements.transform([&](Real x) { return (x - mean) * scale; },
                     [&](Index step) { return kEarlySteps > 0 ? early[step] : fetch_step(step); });
}
