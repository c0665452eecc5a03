// Convolution without tensor cores, for types and shapes that nothing else takes. Generated ahead of this:
// Filter, group_inputs() and group_outputs().

KERNEL(kThreads) {
  const Pixel pixel(p);
  begin_kernel();
  if (pixel.row >= rows(p)) return;
  const Filter* filter = static_cast<const Filter*>(p.operands[1]);
  const Fetched fetched = fetch(p, pixel.row, pixel.channel);
  const Index first = pixel.channel / group_outputs(p) * group_inputs(p);
  Real sum[1] = {};
  pixel.for_each_tap(p, [&](Index source, int tap) {
    for (Index c = 0; c < group_inputs(p); ++c) {
      const Index at = kIsTransposed
                           ? ((first + c) * kTaps + tap) * group_outputs(p) + pixel.channel % group_outputs(p)
                           : (pixel.channel * kTaps + tap) * group_inputs(p) + c;
      sum[0] += Real(read(p, source, first + c)[0]) * Real(scalar::widen(filter[at]));
    }
  });
  finish(p, pixel.row, pixel.channel, sum, fetched);
}
