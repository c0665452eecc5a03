#pragma once

#include "onnx/model.h"
#include "tenon/build_options.h"

namespace tenon::tensorrt {

/// A model as TensorRT's parser gets it.
struct PreparedModel {
  onnx::Model model;
  /// Inputs and outputs of another type than the model's, each with the tensor that takes its place at the
  /// graph's edge. After parsing, the two trade names, so that no reader of the original has to change.
  std::map<std::string, std::string> stand_ins;
};

/// Declares the outputs' types and adds casts for BuildOptions::io_formats. With `casts_products`, fp16 and
/// bf16 become casts around the main graph's float32 convolutions and products with weights. A name in
/// `options` that the model lacks is `not_found`.
PreparedModel prepare_model(const onnx::Model& model, const BuildOptions& options, bool casts_products);

}  // namespace tenon::tensorrt
