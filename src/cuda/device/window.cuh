// A sliding window over channels-last tensors, one thread to kWidth channels of an output pixel. Generated
// ahead of this: kThreads, kAxes, kIsTransposed, rows() (pixels), columns() (channels), axis(), read() and
// the tail.

struct Pixel {
  Index row;
  Index channel;
  Index image;
  Index position[kAxes];

  INLINE explicit Pixel(const Params& p) {
    const Index thread = Index(blockIdx.x) * kThreads + threadIdx.x;
    row = quotient(thread, columns(p) / kWidth);
    channel = (thread - row * (columns(p) / kWidth)) * kWidth;
    image = row;
    UNROLL for (int a = kAxes - 1; a >= 0; --a) {
      const Index outer = quotient(image, axis(p, a).output);
      position[a] = image - outer * axis(p, a).output;
      image = outer;
    }
  }

  // Calls visit(input pixel, tap) for each tap inside the input. Returns how many lie inside the stated
  // padding.
  template <int A = 0, class Visit>
  INLINE int for_each_tap(const Params& p, Visit visit, Index pixel = 0, int tap = 0,
                          bool is_inside = true) const {
    if constexpr (A == kAxes) {
      if (is_inside) visit(pixel, tap);
      return 1;
    } else {
      const WindowAxis along = axis(p, A);
      int padded_taps = 0;
#pragma unroll(kTaps <= 49 ? 49 : 1)
      for (int t = 0; t < along.size; ++t) {
        Index at = position[A] * along.stride + t * along.dilation - along.pad_before;
        bool is_hit = true;
        if constexpr (kIsTransposed) {
          at = position[A] + along.pad_before - t * along.dilation;
          is_hit = at % along.stride == 0;
          at /= along.stride;
        }
        const int inner =
            for_each_tap<A + 1>(p, visit, (A == 0 ? image : pixel) * along.input + at, tap * along.size + t,
                                is_inside && is_hit && at >= 0 && at < along.input);
        padded_taps += at < along.input + along.pad_after ? inner : 0;
      }
      return padded_taps;
    }
  }
};
