#include "cpu/vector/table.h"

const tenon::cpu::VectorKernels tenon::cpu::kAvx512Kernels = make_table("avx512");
