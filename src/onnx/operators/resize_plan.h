#pragma once

#include "onnx/call.h"

namespace tenon::onnx {

/// How Resize changes one axis. Its numbers are float32 scalars, as in other runtimes, so that a sample on
/// the border between two elements picks the same one.
struct ResizedAxis {
  int axis = 0;
  Extent input;
  Extent output;
  Expr scale;
  Expr exact_output;                    ///< Before it is rounded to a whole number.
  std::optional<int64_t> whole_factor;  ///< The scale, if it is a known integer.
  int index = 0;                        ///< In the node's lists.
};

/// The axes that a Resize or Upsample node names.
std::vector<ResizedAxis> resized_axes(Call& call);

}  // namespace tenon::onnx
