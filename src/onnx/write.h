#pragma once

#include <set>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace tenon::onnx {

/// The bytes of an ONNX file with every tensor inside it.
std::string serialize_model(const Model& model);
/// The bytes of a TensorProto.
std::string serialize_tensor(const std::string& name, const Tensor& value);

/// A model whose larger tensors lie in a separate blob, which can be mapped.
struct SplitModel {
  static constexpr int64_t kAlignment = 64;
  struct Entry {
    int64_t offset = 0;  ///< Ascending multiples of kAlignment; the gaps are free.
    Tensor value;
  };

  std::string proto;
  std::vector<Entry> entries;
  int64_t blob_size = 0;
};

/// The main graph's initializers named in `stripped`, and those already stripped, keep only type and shape.
SplitModel split_model(const Model& model, const std::set<std::string>& stripped = {});

}  // namespace tenon::onnx
