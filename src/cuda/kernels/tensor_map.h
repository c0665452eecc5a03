#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

#include "tenon/tensor.h"

/// Descriptions of tensors for Hopper's copy engine. Every box has rows of 128 bytes, lands in the
/// 128-byte swizzle, and reads zeros outside the tensor.
namespace tenon::cuda {

inline constexpr int kBoxBytes = 128;

inline int box_depth(DataType type) { return static_cast<int>(kBoxBytes / byte_size(type)); }

/// `rows` rows of `depth` elements, `pitch` elements apart.
struct MatrixLayout {
  DataType type = DataType::float16;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t pitch = 0;
};

CUtensorMap matrix_map(void* address, const MatrixLayout& matrix, int box_rows);
/// The same, but within each 32 rows, row 8q + 2j + e lands at 8j + 2q + e. A product's accumulators give
/// each thread the columns 8j + 2q + e, so it then holds eight adjacent ones. The rows must be a multiple
/// of 32.
CUtensorMap interleaved_matrix_map(void* address, const MatrixLayout& matrix, int box_rows);

/// Attention's 16-bit [batch, head, row, column], with stride 1 on the last axis.
CUtensorMap heads_map(void* address, const Dims& shape, const Dims& strides, int box_rows);

/// Channels-last images under a sliding window. Pairs are (x, y).
struct ImageLayout {
  DataType type = DataType::float16;
  int64_t images = 0;
  int64_t channels = 0;
  std::array<int64_t, 2> size{};
  std::array<int64_t, 3> pitches{};  ///< Of pixels, lines and images, in elements.
  std::array<int64_t, 2> strides{};
  /// How far the first window's corner lies from the image's first pixel, and the last one's from its last.
  std::array<int64_t, 2> first_corner{};
  std::array<int64_t, 2> last_corner{};
};

/// Whether the copy engine's narrow fields can hold it.
bool is_describable(const ImageLayout& image);
CUtensorMap window_map(void* address, const ImageLayout& image, int box_pixels);

}  // namespace tenon::cuda
