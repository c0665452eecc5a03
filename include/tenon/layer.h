#pragma once

#include <string>
#include <vector>

#include "tenon/tensor.h"

namespace tenon {

/// One step of an engine, after fusion.
struct TENON_API LayerInfo {
  std::string name;                        ///< Unique in the engine.
  std::string kind;                        ///< As in "matmul".
  std::string tactic;                      ///< The library algorithm or kernel that runs it.
  DataType data_type = DataType::float32;  ///< Of its first output.
  std::string shape;                       ///< Of its first output, as in "[batch,128,768]".
  std::vector<std::string> onnx_nodes;     ///< The nodes that it stands for.
  std::vector<std::string> outputs;        ///< The ONNX tensors that it makes.
  std::vector<std::string> notes;          ///< Such as why a fusion was missed.

  std::string to_json() const;
};

struct LayerTime {
  std::string name;
  double milliseconds = 0;
};

/// What one run of a layer must do, at a context's shapes.
struct LayerCost {
  std::vector<int> sources;       ///< The layers whose results it reads.
  double product_operations = 0;  ///< Multiplications plus additions, in products and convolutions only.
  int64_t moved_bytes = 0;        ///< What it reads and writes, counted once.
  int64_t live_bytes = 0;         ///< Of all activations that exist while it runs, without scratch.
};

}  // namespace tenon
