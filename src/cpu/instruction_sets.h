#pragma once

#include <oneapi/dnnl/dnnl.h>

namespace tenon::cpu {

/// Whether the processor has them, and oneDNN's ONEDNN_MAX_CPU_ISA allows them.
inline bool has_instructions(dnnl_cpu_isa_t set) {
  const auto bits = static_cast<unsigned>(set);
  return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace tenon::cpu
