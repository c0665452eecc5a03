// Depthwise convolution. A thread makes kWidth channels of kStrip neighbouring pixels, so that each input
// serves several of them; a block's filters wait in shared memory. Generated ahead of this: Filter, kLanes
// (threads across channels), kStrips, kStrip, kAxes, the window's constants, lines(), columns(), axis(),
// read() and the tail.

constexpr int kTaps = kWindowHeight * kWindowWidth;
constexpr int kChannels = kLanes * kWidth;
constexpr int kReach = (kStrip - 1) * kStrideX + (kWindowWidth - 1) * kDilationX + 1;

KERNEL(kLanes* kStrips) {
  __shared__ __align__(16) float filters[kTaps][kChannels + 4];
  const Index slices = columns(p) / kChannels;
  const Index first_channel = remainder_of<Index>(blockIdx.x, slices) * kChannels;
  let_successor_start();
  if constexpr (!kRightIsWeight) wait_for_predecessor();
  const Filter* filter = static_cast<const Filter*>(p.operands[1]) + first_channel * kTaps;
#pragma unroll 8
  for (int i = threadIdx.x; i < kChannels * kTaps; i += kLanes * kStrips)
    filters[i % kTaps][i / kTaps] = scalar::widen(filter[i]);
  __syncthreads();

  const WindowAxis across = axis(p, kAxes - 1),
                   down = kAxes == 2 ? axis(p, 0) : WindowAxis{1, 1, 1, 0, 0, 1, 1};
  const Index strips = (across.output + kStrip - 1) / kStrip;
  const Index strip = quotient<Index>(blockIdx.x, slices) * kStrips + threadIdx.x / kLanes;
  const Index line = quotient(strip, strips), image = quotient(line, down.output);
  const Index first = (strip - line * strips) * kStrip;
  const Index top = (line - image * down.output) * down.stride - down.pad_before;
  const Index left = first * kStrideX - across.pad_before;
  const int own = threadIdx.x % kLanes * kWidth;
  wait_for_predecessor();
  if (line >= lines(p)) return;

  float sums[kStrip][kWidth] = {};
  UNROLL for (int dy = 0; dy < kWindowHeight; ++dy) {
    const Index y = top + dy * down.dilation;
    using Pixel = decltype(read(p, 0, 0));
    Pixel pixels[kReach];
    UNROLL for (int dx = 0; dx < kReach; ++dx) {
      const bool is_inside = y >= 0 && y < down.input && left + dx >= 0 && left + dx < across.input;
      pixels[dx] = is_inside
                       ? read(p, (image * down.input + y) * across.input + left + dx, first_channel + own)
                       : Pixel{};
    }
    UNROLL for (int tap = 0; tap < kWindowWidth; ++tap) {
      const auto weights = load<kWidth, true>(&filters[dy * kWindowWidth + tap][own], 1);
      UNROLL for (int s = 0; s < kStrip; ++s) {
        UNROLL for (int i = 0; i < kWidth; ++i) sums[s][i] =
            fmaf(pixels[s * kStrideX + tap * kDilationX][i], weights[i], sums[s][i]);
      }
    }
  }
  UNROLL for (int s = 0; s < kStrip; ++s) {
    const Index row = line * across.output + smaller<Index>(first + s, across.output - 1);
    const Fetched fetched = fetch(p, row, first_channel + own);
    if (first + s < across.output) finish(p, row, first_channel + own, sums[s], fetched);
  }
}
