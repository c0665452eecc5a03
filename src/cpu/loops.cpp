#include "cpu/loops.h"

#include "base/format.h"
#include "cpu/instruction_sets.h"
#include "cpu/vector/elementwise.h"
#include "cpu/visit_type.h"

namespace tenon::cpu {

const VectorKernels& vector_kernels() {
  static const VectorKernels& chosen = []() -> const VectorKernels& {
    if (has_instructions(dnnl_cpu_isa_avx512_core)) return kAvx512Kernels;
    return has_instructions(dnnl_cpu_isa_avx2) ? kAvx2Kernels : kBaselineKernels;
  }();
  return chosen;
}

Loop find_loop(ir::ScalarOp op, DataType type) {
  const Loop loop = visit_register_type(type, [&]<class T>(T /*zero*/) {
    if constexpr (std::is_same_v<T, float> || std::is_same_v<T, int32_t> || std::is_same_v<T, bool>) {
      return vector_kernels().common_loop(op, type);
    } else {
      return loop_of<T>(op);
    }
  });
  if (loop == nullptr) fail(Status::not_supported, "the operation {} does not take {}", op, type);
  return loop;
}

Loop find_cast(DataType from, DataType to) {
  if (from == DataType::float32 || to == DataType::float32) return vector_kernels().float_cast(from, to);
  return visit_register_type(from, [&]<class From>(From /*zero*/) {
    return visit_register_type(to, []<class To>(To /*zero*/) { return kCastLoop<From, To>; });
  });
}

}  // namespace tenon::cpu
