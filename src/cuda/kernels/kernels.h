#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/toolbox.h"

namespace tenon::cuda {

using native::KernelSpec;

/// One way to run a spec. Its kernel's bind() gives null for extents that it cannot run.
struct Tactic {
  std::string name;
  std::function<KernelPointer()> create;
  /// A rough time in microseconds, where a family has too many members to time them all: only the most
  /// promising are. Infinity rules it out; no function means that it is always timed.
  std::function<double(ir::SymbolValues)> estimate;
  /// Kept even if it never wins, for extents that the winners cannot run.
  bool is_fallback = false;
  /// Past the first tuning point, it is timed only where nothing before it can run.
  bool is_long_shot = false;
};
using Tactics = std::vector<Tactic>;

/// The ways to run a spec, which with the toolbox must outlive them. The last one runs any extents.
Tactics tactics_for(const KernelSpec& spec, Toolbox& toolbox);

// Kernels that take every type and layout of their primitives.
KernelPointer pointwise_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer sequence_kernel(const KernelSpec& spec, Toolbox& toolbox);  ///< Iota and FromExtents.
KernelPointer gather_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer scatter_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer row_kernel(const KernelSpec& spec,
                         Toolbox& toolbox);  ///< Reduce, ArgReduce, Scan, Softmax, Norm.
KernelPointer pool_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer direct_conv_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer plain_matmul_kernel(const KernelSpec& spec, Toolbox& toolbox);
KernelPointer plain_attention_kernel(const KernelSpec& spec, Toolbox& toolbox);

// Faster ones, for the specs that they suit.
Tactics tensor_attention_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics hopper_attention_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics decode_attention_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics hopper_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics skinny_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics depthwise_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics few_channel_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics cublas_tactics(const KernelSpec& spec, Toolbox& toolbox);
Tactics cudnn_tactics(const KernelSpec& spec, Toolbox& toolbox);

/// The libraries' handles, which are made on first use.
std::shared_ptr<Cublas> open_cublas();
std::shared_ptr<Cudnn> open_cudnn();

}  // namespace tenon::cuda
