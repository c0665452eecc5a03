#pragma once

#include <cstdint>

#include "ir/program.h"

/// The innermost loops. The other headers in this folder define them once, and are compiled once for each
/// instruction set. They keep everything in unnamed namespaces and use no library code that is not inlined,
/// or the linker could give an older processor the copy made for a newer one.
namespace tenon::cpu {

/// One scalar operation over dense arrays. `out` may be an operand, but may not overlap one otherwise.
using Loop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

/// A matrix in memory. Strides count elements.
struct Strided {
  void* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// A run of a product's summed axis that is evenly spaced in the left factor.
struct Segment {
  int64_t left;   ///< From a row's start to the run's first element.
  int64_t depth;  ///< Its first row in the right factor.
  int64_t length;
};

/// out = left x panel + bias + addend, for any number of rows and the columns of one panel.
struct Block {
  const void* left;
  const int64_t* left_rows;  ///< Where each row starts.
  int64_t left_step;         ///< Between the elements of a segment.
  const void* panel;         ///< Dense, with `columns` rounded up to whole vectors.
  const Segment* segments;
  int64_t segment_count;
  void* out;
  const int64_t* out_rows;
  int64_t rows;
  int64_t columns;
  const void* bias;    ///< May be null.
  const void* addend;  ///< Laid out as `out`. May be `out` itself, or null.
  bool applies_relu;   ///< Only for float32.
  /// Memory that is needed next, and is fetched into the cache little by little meanwhile.
  const char* upcoming;
  int64_t upcoming_bytes;
};

/// The running softmax of a block of queries, which lie across the columns of every array.
struct RunningSoftmax {
  float* scores;  ///< [keys, width]; replaced by unnormalised weights.
  float* sums;    ///< [depth, width]: the weighted values so far; rescaled.
  float* largest;
  float* total;
  int64_t keys;
  int64_t depth;
  int64_t width;  ///< Whole vectors, and at most one panel.
};

inline constexpr int64_t kMaxPanelWidth = 64;

struct VectorKernels {
  const char* name;
  int64_t lanes;        ///< Floats in a vector.
  int64_t panel_width;  ///< Columns in a whole panel.

  Loop (*float_loop)(ir::ScalarOp op);
  /// Between float32 and any other type.
  Loop (*float_cast)(DataType from, DataType to);
  void (*copy)(Strided to, Strided from, int64_t rows, int64_t columns, int64_t element_size);

  void (*multiply)(const Block& block, DataType type);
  /// As multiply for float32, but each column has its own left factor, which follows the previous column's.
  void (*multiply_depthwise)(const Block& block);

  void (*softmax)(float* out, const float* in, int64_t count, bool logarithm);
  void (*normalize)(float* out, const float* in, int64_t count, float epsilon, bool centered);
  void (*advance_softmax)(const RunningSoftmax& state);
  /// For a dense matrix whose rows are whole vectors. `factor_stride` is 0 or 1.
  void (*scale_columns)(float* matrix, int64_t rows, int64_t width, const float* factors,
                        int64_t factor_stride);
};

extern const VectorKernels kBaselineKernels;
extern const VectorKernels kAvx2Kernels;
extern const VectorKernels kAvx512Kernels;

/// The best that this processor runs. oneDNN's ONEDNN_MAX_CPU_ISA caps it.
const VectorKernels& vector_kernels();

}  // namespace tenon::cpu
