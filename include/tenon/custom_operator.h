#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tenon/network.h"
#include "tenon/tensor_view.h"

namespace tenon {

struct TensorType {
  DataType type = DataType::float32;
  /// Each dynamic extent of an input is a negative number of its own; an output that repeats the number has
  /// that extent. In an output, -1 is an extent that only the kernel's result tells.
  Dims shape;
};

/// An ONNX operator that Tenon lacks: a shape rule, and at least one of the three ways to run it. Contexts
/// call those concurrently, and none may write to its inputs.
struct CustomOperator {
  using Attributes = std::map<std::string, Attribute>;
  /// Fills the outputs. All tensors are row-major and lie in the device's memory. For scratch memory, let the
  /// shape rule give one more output than the node has.
  using Kernel = std::function<void(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                                    const Attributes&, void* stream)>;

  std::string domain;
  std::string op_type;
  /// Gives the outputs' types and shapes when building.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs, const Attributes&)> infer;
  /// Runs on the host, on copies, if the device has no kernel or an output has an extent of -1.
  std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const Attributes&)> compute;
  Kernel cpu_kernel;
  /// Only launches work on `stream`, a cudaStream_t. The work is captured into a CUDA graph and replayed, so
  /// this is not called at every enqueue, and must neither wait nor allocate.
  Kernel cuda_kernel;
};

/// Makes the operator known to this process, for building and for loading engines that use it. Registering
/// it again affects only later engines. A built-in operator cannot be replaced.
TENON_API void register_operator(CustomOperator definition);

}  // namespace tenon
