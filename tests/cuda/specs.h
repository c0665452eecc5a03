#pragma once

#include <string>
#include <vector>

#include "native/kernel.h"

/// Kernel specs for tests, laid out as the schedule lays them out.
namespace tenon::cuda {

struct Case {
  native::KernelSpec spec;
  Dims symbols;
  bool allows_tf32 = false;
  std::vector<int32_t> row_ends;  ///< If the spec has packed rows.
};

enum class Ending : uint8_t {
  none,
  bias,
  bias_gelu,
  bias_residual,
  bias_relu,
  bias_residual_relu,
  gated,
  normalised_gelu,
  normalised_residual
};

/// The rows are a symbol.
Case matmul_case(DataType type, int64_t rows, int64_t columns, int64_t depth, Ending ending);
Case batched_matmul_case(DataType type, int64_t batch, int64_t rows, int64_t columns, int64_t depth,
                         bool transposes_right);

struct ConvSizes {
  Dims input;  ///< The batch becomes a symbol.
  int64_t channels = 0;
  Dims window;
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool is_transposed = false;
};
Case conv_case(DataType type, const ConvSizes& sizes, Ending ending);

enum class Masking : uint8_t { none, padding, full, causal };
/// `sizes` is batch, heads, key heads, queries, keys and head size.
Case attention_case(DataType type, const Dims& sizes, Masking masking);

Case norm_case(DataType type, int64_t rows, int64_t columns);
/// A one-input primitive over a dense tensor.
Case unary_case(const std::string& name, const ir::Op& op, DataType type, const Dims& input,
                DataType result_type, const Dims& result);

/// What the tests cover: each kernel family, at sizes that leave partial tiles.
std::vector<Case> all_cases();

}  // namespace tenon::cuda
