#pragma once

#include "cuda/kernels/kernels.h"

namespace tenon::cuda {

/// Times launches as they run inside a model: back to back in a graph, on noise, with their inputs in the
/// L2 cache if they fit.
class Stopwatch {
 public:
  /// Requests its own kernel, so the compiler must load again before the first measurement.
  explicit Stopwatch(Toolbox& toolbox);

  /// Microseconds per launch. One that is far slower than `best_so_far` is only timed roughly.
  double measure(native::Launch& launch, const KernelSpec& spec, ir::SymbolValues symbols,
                 double best_so_far);

 private:
  struct Buffer {
    native::Memory memory;
    int64_t bytes = 0;
  };

  void fill(const Buffer& buffer);
  std::byte* reserve(Buffer& buffer, int64_t bytes);
  native::Arguments arguments_for(const native::Launch& launch, const KernelSpec& spec,
                                  ir::SymbolValues symbols);
  double elapsed(const std::function<void()>& enqueue);

  KernelPointer noise_;
  Buffer inputs_, outputs_, ballast_;
  std::shared_ptr<CUstream_st> stream_ = create_stream();
  std::shared_ptr<CUevent_st> start_ = create_event(true);
  std::shared_ptr<CUevent_st> stop_ = create_event(true);
};

}  // namespace tenon::cuda
