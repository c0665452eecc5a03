#include "cpu/vector/table.h"

const tenon::cpu::VectorKernels tenon::cpu::kAvx2Kernels = make_table("avx2");
