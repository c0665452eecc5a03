#pragma once

#include <map>
#include <memory>
#include <string>

#include "cuda/gpu.h"

namespace tenon::cuda {

/// The text of a file in src/cuda/device, or of ir/scalar_math.h, by its name without the extension.
std::string_view embedded_source(std::string_view name);

/// A 128-bit hash in hexadecimal, for cache keys.
std::string digest(std::string_view text);

/// One kernel, usable once Compiler::load() has returned.
struct Function {
  std::string name;
  std::string source;
  std::string binary;
  std::shared_ptr<CUlib_st> library;
  cudaKernel_t kernel = nullptr;
};

/// Compiles kernels with NVRTC: each distinct source once, and many at a time.
class Compiler {
 public:
  Compiler(const Gpu& gpu, native::KernelCache& cache) : gpu_(gpu), cache_(cache) {}

  /// `name` is an identifier that profilers show; the source defines the kernel through the KERNEL macro.
  std::shared_ptr<const Function> request(const std::string& name, std::string source);
  /// Compiles what has been requested and is not in the cache. It needs no GPU.
  void compile(const native::CompileOptions& options);
  /// Compiles, then loads onto the current device.
  void load(const native::CompileOptions& options);
  /// Adds to the cache the functions that something still uses.
  void save_used() const;

 private:
  Gpu gpu_;
  native::KernelCache& cache_;
  std::map<std::string, std::shared_ptr<Function>> functions_;
};

}  // namespace tenon::cuda
