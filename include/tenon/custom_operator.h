#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tenon/network.h"

namespace tenon {

struct TensorType {
  DataType type = DataType::float32;
  /// Each dynamic extent of an input is a negative number of its own; an output that repeats the number has
  /// that extent. In an output, -1 is an extent that only the kernel's result tells.
  Dims shape;
};

/// An ONNX operator that Tenon lacks. Its kernel runs on the host on every native back end.
struct CustomOperator {
  using Attributes = std::map<std::string, Attribute>;

  std::string domain;
  std::string op_type;
  /// Gives the outputs' types and shapes when building.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs, const Attributes&)> infer;
  /// Must not write to its inputs. Contexts call it concurrently.
  std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const Attributes&)> compute;
};

/// Makes the operator known to this process, for building and for loading engines that use it. Registering
/// it again affects only later engines. A built-in operator cannot be replaced.
TENON_API void register_operator(CustomOperator definition);

}  // namespace tenon
