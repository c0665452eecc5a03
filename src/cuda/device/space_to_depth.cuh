// Folds each stride x stride block of a convolution's padded input, and of its filter, into one pixel of
// kDepth channels. Generated ahead of this: those constants, Bits, and the sizes of each as a Folding.

constexpr int kWidth = 16 / sizeof(Bits);

// Writes kWidth channels. Operand 0 or 1 folds into operand 2 or 3.
INLINE void fold(const Params& p, int operand, const Folding& sizes, Index thread) {
  const Index pixel = quotient(thread, kDepth / kWidth);
  const Index line = quotient(pixel, sizes.folded_width);
  const Index image = quotient(line, sizes.folded_height);
  const Index left = (pixel - line * sizes.folded_width) * kStrideX - sizes.pad_x;
  const Index top = (line - image * sizes.folded_height) * kStrideY - sizes.pad_y;
  const Bits* from = static_cast<const Bits*>(p.operands[operand]);
  Pack<Bits, kWidth> pack;
  UNROLL for (int i = 0; i < kWidth; ++i) {
    const unsigned depth = remainder_of<Index>(thread, kDepth / kWidth) * kWidth + i;
    const Index x = left + depth / kChannels % kStrideX, y = top + depth / kChannels / kStrideX;
    const bool is_inside =
        depth < kChannels * kStrideX * kStrideY && x >= 0 && x < sizes.width && y >= 0 && y < sizes.height;
    pack.set(i, is_inside
                    ? from[((image * sizes.height + y) * sizes.width + x) * kChannels + depth % kChannels]
                    : 0);
  }
  static_cast<Pack<Bits, kWidth>*>(p.operands[2 + operand])[thread] = pack;
}

KERNEL(kThreads) {
  const Index thread = Index(blockIdx.x) * kThreads + threadIdx.x;
  begin_kernel();
  if (thread < filter(p).threads) {
    fold(p, 1, filter(p), thread);
  } else if (thread - filter(p).threads < input(p).threads) {
    fold(p, 0, input(p), thread - filter(p).threads);
  }
}
