// Fills memory with bits that are moderate numbers of either sign in every floating type. Timing on zeros
// would flatter a kernel, because the chip then draws less power.

KERNEL(256) {
  const Index i = Index(blockIdx.x) * 256 + threadIdx.x;
  begin_kernel();
  unsigned bits = unsigned(i) * 0x9e3779b1u;
  bits = (bits ^ bits >> 15) * 0x85ebca6bu;
  bits ^= bits >> 13;
  if (i < count(p)) static_cast<unsigned*>(p.operands[0])[i] = (bits & 0x87ff87ffu) | 0x30003000u;
}
