#pragma once

#include "ir/graph.h"

namespace tenon::passes {

struct Options {
  /// The type that float32 tensors are stored in where that is safe: float32, float16 or bfloat16. Ports keep
  /// their types.
  DataType storage_type = DataType::float32;
  /// The widest head that the device's Attention kernel takes. Wider, symbolic and float64 heads are
  /// decomposed.
  int64_t max_attention_head = 256;
  /// The device's 16-bit MatMul stores and reads row moments, so a Norm between two of them needs no kernel.
  bool folds_norms = false;
  /// The device's Attention takes packed rows, so padding that no output depends on can be skipped.
  bool packs_rows = false;
  /// A MatMul and a copy beat the device's ConvTranspose.
  bool spreads_by_matmul = false;
};

/// Rewrites a freshly imported graph, subgraphs included, into the fused form that is scheduled.
void optimize(ir::Graph& graph, const Options& options);

}  // namespace tenon::passes
