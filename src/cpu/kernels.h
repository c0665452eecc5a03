#pragma once

#include <memory>

#include "cpu/thread_pool.h"
#include "native/kernel.h"

namespace tenon::cpu {

/// `typical` holds the symbols' values to choose methods and weight layouts for.
std::shared_ptr<const native::Kernel> compile_kernel(const native::KernelSpec& spec, ir::SymbolValues typical,
                                                     const std::shared_ptr<ThreadPool>& pool);

}  // namespace tenon::cpu
