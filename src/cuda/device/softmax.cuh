// Generated ahead of this: kIsLogarithm.

KERNEL(kThreads) {
  const Row row(p);
  begin_kernel();
  const Elements elements(p, row);
  const Real peak = elements.reduce<Max>([](Real x) { return x; });
  const Real total = elements.reduce<Sum>([&](Real x) { return scalar::exp(x - peak); });
  const Real correction = kIsLogarithm ? scalar::log(total) : 1 / total;
  elements.transform(
      [&](Real x) { return kIsLogarithm ? x - peak - correction : scalar::exp(x - peak) * correction; },
      [](Index) { return Fetched{}; });
}
