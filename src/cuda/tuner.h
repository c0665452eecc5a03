#pragma once

#include <span>

#include "cuda/kernels/kernels.h"

namespace tenon::cuda {

/// Makes and loads a kernel for each spec. Where there is a choice of tactics, they are timed at the tuning
/// points unless the cache remembers the outcome. Specs that are the same work are timed once.
std::vector<KernelPointer> compile_tuned(std::span<const KernelSpec> specs, Toolbox& toolbox,
                                         native::KernelCache& cache);

}  // namespace tenon::cuda
