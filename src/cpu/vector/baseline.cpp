#include "cpu/vector/table.h"

const tenon::cpu::VectorKernels tenon::cpu::kBaselineKernels = make_table("sse2");
