#pragma once

#include <cstdint>

#include "ir/program.h"

/// The innermost loops. The other headers in this folder define them once, and are compiled once for each
/// instruction set. They keep everything in unnamed namespaces and use no library code that is not inlined,
/// or the linker could give an older processor the copy made for a newer one.
namespace tenon::cpu {

/// One scalar operation over dense arrays. `out` may be an operand, but may not overlap one otherwise.
using Loop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

/// One operation of a Streak, on the value so far and a second operand. All are 32 bits wide.
struct Link {
  enum class Op : uint8_t {
    add,
    subtract,
    subtract_from,
    multiply,
    divide,
    at_least,  ///< This and `at_most` keep a NaN in the value, but not one in the operand.
    at_most,
    round,
    add_integers,
    subtract_integers,
    to_float,
  };

  Op op;
  int slot = -1;  ///< The operand's array, or -1 for the literal.
  uint32_t literal = 0;
};

/// Cheap operations that each feed only the next, so that the value between them stays in registers.
struct Streak {
  float* out;
  const void* in;
  const Link* links;
  int64_t link_count;
  void* const* slots;
};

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

/// factor * clamp(scale * x + shift, lower, upper), which as a gate is multiplied by x. That covers ReLU,
/// Clip, HardSigmoid and HardSwish.
struct Activation {
  float scale = 1;
  float shift = 0;
  float lower = -__builtin_inff();
  float upper = __builtin_inff();
  float factor = 1;
  bool is_gate = false;
  bool is_floor = false;  ///< Only `lower` matters.
};

/// out = activation(left x panel + bias + addend), for any number of rows and the columns of one panel.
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
  const void* bias;              ///< May be null.
  const void* addend;            ///< Laid out as `out`. May be `out` itself, or null.
  const Activation* activation;  ///< May be null; only for float32.
  /// Memory that is needed next, and is fetched into the cache little by little meanwhile.
  const char* upcoming;
  int64_t upcoming_bytes;
};

/// Unsigned 8-bit codes that stand for (code - zero_point) * scale.
struct Coding {
  float scale = 1;
  float zero_point = 0;
};

/// The usual tail of a quantised product, in which every operation rounds as ONNX's own does:
///   x = (sum - correction + integer_bias) * scale + bias
///   x = decode(encode(x, branch), branch) + decode(codes, residual), if there are such codes
///   out = encode(x or relu(x), result), which may be decoded again
struct Requantization {
  enum Term : uint8_t { correction, integer_bias, scale, bias };
  static constexpr int kTermCount = 4;

  Coding branch;
  Coding residual;
  Coding result;
  bool has_relu = false;
  bool is_decoded = false;
};

/// The arrays of a Requantization.
struct SumBlock {
  const void* sums;  ///< A matrix of int32.
  int64_t sum_stride;
  Strided terms[Requantization::kTermCount];  ///< One row each, with a stride of 0 or 1.
  const uint8_t* residual;                    ///< Laid out as `out`. May be null.
  void* out;
  const int64_t* out_rows;
  int64_t rows;
  int64_t columns;
};

/// One query against all its keys.
struct LoneQuery {
  const float* query;
  Strided keys;
  Strided values;
  float* scores;  ///< Starts as the mask.
  float* out;
  int64_t key_count;
  int64_t depth;
  int64_t value_depth;
  float scale;
  bool zeroes_masked_rows;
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

/// Turns the 36 sums of a Winograd tile into its 16 pixels, with an epilogue as in Block.
struct WinogradOutput {
  const float* sums;
  int64_t plane_stride;
  float* out;
  const int64_t* offsets;  ///< Of each pixel; negative where there is none.
  int64_t columns;
  const float* bias;
  const float* addend;
  const Activation* activation;
};

inline constexpr int64_t kMaxPanelWidth = 64;
inline constexpr int64_t kExactDepth = 256;

struct VectorKernels {
  const char* name;
  int64_t lanes;        ///< Floats in a vector.
  int64_t panel_width;  ///< Columns in a whole panel.

  /// For float32, int32 and boolean.
  Loop (*common_loop)(ir::ScalarOp op, DataType type);
  /// Between float32 and any other type.
  Loop (*float_cast)(DataType from, DataType to);
  void (*run_streak)(const Streak& streak, int64_t count);
  void (*copy)(Strided to, Strided from, int64_t rows, int64_t columns, int64_t element_size);
  /// Copies floats, where row i of `from` starts at `offsets[i]`.
  void (*gather_rows)(Strided to, Strided from, const int64_t* offsets, int64_t rows, int64_t columns);

  /// With AVX-512's extensions, `type` may also be bfloat16, or uint8 for a panel of int8. Offsets and
  /// lengths then count words of 32 bits, and the other arrays are float32 or int32.
  void (*multiply)(const Block& block, DataType type);
  /// For 8-bit integers held in floats, whose sums are exact up to kExactDepth. The other arrays are int32.
  void (*multiply_small_integers)(const Block& block, bool is_depthwise);
  /// As multiply for float32, but each column has its own left factor, which follows the previous column's.
  void (*multiply_depthwise)(const Block& block);
  void (*requantize)(const SumBlock& block, const Requantization& form);

  /// The largest, or the sum over `divisor`, of the taps that a block's segments name. It has no panel.
  void (*pool)(const Block& block, bool takes_largest, float divisor);

  /// From 9 planes of `count` weights, which are whole vectors, to one row of the 6 x 6 planes.
  void (*winograd_filter)(float* out, const float* in, int64_t in_stride, int64_t count, int64_t row);
  /// From 36 pixels to 36 planes. It writes whole vectors.
  void (*winograd_input)(float* out, int64_t plane_stride, const float* const* pixels, int64_t channels);
  void (*winograd_output)(const WinogradOutput& tile);

  void (*softmax)(float* out, const float* in, int64_t count, bool logarithm);
  void (*normalize)(float* out, const float* in, int64_t count, float epsilon, bool centered);
  void (*attend_alone)(const LoneQuery& query);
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
