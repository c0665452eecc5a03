#pragma once

#include <memory>

#include "cuda/compiler.h"

namespace tenon::cuda {

class Cublas;
class Cudnn;

using KernelPointer = std::shared_ptr<const native::Kernel>;

/// What making a kernel takes.
struct Toolbox {
  Gpu gpu;
  Compiler& compiler;
  const native::CompileOptions& options;
  std::shared_ptr<Cublas> cublas;
  std::shared_ptr<Cudnn> cudnn;

  /// An extent's value at the shapes that the engine is tuned for first.
  int64_t typical(const ir::Extent& extent) const { return extent.evaluate(options.tuning_points.front()); }
};

}  // namespace tenon::cuda
