#pragma once

#include "backend/backend.h"
#include "onnx/model.h"

namespace tenon::api {

/// The QuantizeLinear node that reads an activation, with the nodes that undo it.
struct Quantizer {
  std::vector<std::string>
      scale_names;  ///< Its own, and any other initializer that a DequantizeLinear uses for it.
  std::string zero_point_name;
  double zero_point = 0;  ///< As in the model.
};

Quantizer find_quantizer(const onnx::Graph& graph, const backend::RangedTensor& tensor);
/// The smallest scale at which the range fits the type. As in TensorRT, int8 with zero point 0 spans
/// -127..127.
double scale_for_range(DataType type, double zero_point, double min, double max);

}  // namespace tenon::api
