#pragma once

#include <cudnn.h>

#include <compare>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/gpu.h"

namespace tenon::cuda {

/// relu(convolution + residual + bias) over dense channels-last tensors, with two or three spatial axes.
struct CudnnProblem {
  DataType type = DataType::float32;
  bool allows_tf32 = false;
  bool is_transposed = false;
  bool has_bias = false;
  bool has_residual = false;
  bool has_relu = false;
  Dims input, filter, output;
  Dims strides, dilations, pads_before, pads_after;

  auto operator<=>(const CudnnProblem&) const = default;
};

using CudnnDescriptor = std::shared_ptr<void>;

struct CudnnPlan {
  CudnnDescriptor descriptor;
  int64_t workspace_bytes = 0;
};

/// A cuDNN handle and the plans made with it. Thread-safe.
class Cudnn {
 public:
  /// The usable plan that the heuristic ranks at `rank`, or null. Only engines that are deterministic, keep
  /// the precision asked for and need no compiling are usable.
  std::shared_ptr<const CudnnPlan> plan(const CudnnProblem& problem, size_t rank);
  /// `addresses` are those of the input, the filter, the bias and residual if there are any, and the output.
  void run(const CudnnPlan& plan, const std::vector<void*>& addresses, void* workspace,
           native::Stream stream);

 private:
  struct Choices {
    std::vector<CudnnDescriptor> graph;
    std::vector<CudnnDescriptor> untried;  ///< Engine configurations, best last.
    std::vector<std::shared_ptr<const CudnnPlan>> plans;
  };

  std::mutex mutex_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<CudnnProblem, Choices> choices_;
};

}  // namespace tenon::cuda
