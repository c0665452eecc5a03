#pragma once

#include <cstdint>

/// Bounds on what a model may ask for, far above what exporters produce. docs/operators.md lists them.
namespace tenon::onnx {

inline constexpr int kMaxRank = 32;
/// Of subgraphs and function calls together.
inline constexpr int kMaxNesting = 32;
/// Counted after functions are expanded and loops over sequences are unrolled.
inline constexpr int64_t kMaxNodes = 500'000;
/// Of a sequence, and of anything else that an operator spells out one IR node at a time.
inline constexpr int64_t kMaxUnrolled = 10'000;
/// Of the dense form of a sparse tensor.
inline constexpr int64_t kMaxSparseBytes = int64_t{1} << 30;

}  // namespace tenon::onnx
