// Convolution without tensor cores: for depthwise filters, and for types and shapes that nothing else takes.
// Generated ahead of this: Filter, kIsDepthwise, group_inputs() and group_outputs().

KERNEL(kThreads) {
  const Pixel pixel(p);
  begin_kernel();
  if (pixel.row >= rows(p)) return;
  const Filter* filter = static_cast<const Filter*>(p.operands[1]);
  const Fetched fetched = fetch(p, pixel.row, pixel.channel);
  Real sums[kWidth] = {};
  if constexpr (kIsDepthwise) {
    // The filters of kWidth channels are adjacent, so they come in whole vectors although each is used by
    // taps.
    constexpr int kCached = kTaps <= 25 ? kTaps : 1;
    Pack<Filter, kWidth> cached[kCached];
    UNROLL for (int i = 0; i < kCached; ++i) cached[i] =
        load<kWidth, kFilterIsAligned>(filter + pixel.channel * kTaps + i * kWidth, 1);
    pixel.for_each_tap(p, [&](Index source, int tap) {
      const auto pack = read(p, source, pixel.channel);
      UNROLL for (int i = 0; i < kWidth; ++i) {
        const int at = i * kTaps + tap;
        const Real weight = kCached == kTaps ? cached[at / kWidth][at % kWidth]
                                             : scalar::widen(filter[pixel.channel * kTaps + at]);
        sums[i] += Real(pack[i]) * weight;
      }
    });
  } else {
    const Index group = pixel.channel / group_outputs(p);
    const Index first = group * group_inputs(p);
    pixel.for_each_tap(p, [&](Index source, int tap) {
      for (Index c = 0; c < group_inputs(p); ++c) {
        const Index at =
            kIsTransposed ? ((first + c) * kTaps + tap) * group_outputs(p) + pixel.channel % group_outputs(p)
                          : (pixel.channel * kTaps + tap) * group_inputs(p) + c;
        sums[0] += Real(read(p, source, first + c)[0]) * Real(scalar::widen(filter[at]));
      }
    });
  }
  finish(p, pixel.row, pixel.channel, sums, fetched);
}
