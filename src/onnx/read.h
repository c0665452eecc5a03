#pragma once

#include <span>
#include <string>

#include "onnx/model.h"

namespace tenon::onnx {

/// Memory that `owner` keeps alive, so that tensors can lie in it. With no owner they are copied out.
struct Bytes {
  std::span<const std::byte> data;
  std::shared_ptr<const void> owner;
};

/// Maps the file, and any external data in its folder.
Model read_model(const std::string& path);
/// A model in memory. It may have external data only if `folder` says where.
Model parse_model(const Bytes& proto, const std::string& folder = {});
/// The two parts that split_model() made.
Model parse_split_model(const Bytes& proto, const Bytes& blob);

/// A file that holds one TensorProto, such as input_0.pb. The elements are the caller's own copy.
Initializer read_tensor(const std::string& path);

}  // namespace tenon::onnx
