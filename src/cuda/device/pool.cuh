// Generated ahead of this: Kind and kCountsPadding.

KERNEL(kThreads) {
  const Pixel pixel(p);
  begin_kernel();
  if (pixel.row >= rows(p)) return;
  Real values[kWidth];
  UNROLL for (Real& value : values) value = Kind::identity<Real>();
  int inside = 0;
  const int padded = pixel.for_each_tap(p, [&](Index source, int) {
    const auto pack = read(p, source, pixel.channel);
    UNROLL for (int i = 0; i < kWidth; ++i) values[i] = Kind::combine(values[i], Real(pack[i]));
    ++inside;
  });
  UNROLL for (Real& value : values) value = reduced<Kind>(value, kCountsPadding ? padded : inside);
  finish(p, pixel.row, pixel.channel, values, Fetched{});
}
