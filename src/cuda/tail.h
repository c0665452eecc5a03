#pragma once

#include "cuda/source_writer.h"

namespace tenon::cuda {

/// The elementwise work that ends a kernel: a program, the tensors that it reads and those that it stores.
struct Tail {
  ir::Program program;
  /// Whether operand 0 is a value that the kernel computed. The inputs are then operands 1 onwards.
  bool takes_value = true;
  std::vector<Access> inputs;
  std::vector<Access> outputs;
  /// Operands past the inputs are the row's statistics.
  bool takes_statistics = false;

  /// `program` (or a plain store, if it is empty) over the spec's inputs from `first_input` and all its
  /// outputs.
  static Tail of(const native::KernelSpec& spec, const ir::Program& program, size_t first_input,
                 const AxisGroups& groups);
  /// The bias, residual and tail of a product or convolution, with its columns or channels as the columns.
  static Tail of_product(const native::KernelSpec& spec);

  int width_up_to(int limit) const { return common_width(outputs, common_width(inputs, limit)); }

  /// Defines kWidth, kFetchesOnlyWeights, `Fetched fetch(p, row, column)`, which loads the inputs, and
  /// `finish(p, row, column, values, fetched)`. They are apart so that a kernel can hide the loads' latency.
  /// finish() gives the sum and the sum of squares of what it stored first.
  void write(SourceWriter& writer, int width) const;
};

/// Whether a product takes or stores row moments, which only our kernels can.
bool uses_moments(const native::KernelSpec& spec);
/// Writes what device/moments.cuh needs, and that file.
void write_moments(SourceWriter& writer, const native::KernelSpec& spec);

/// The columns of a product are its last axis, and those of a convolution its channels.
AxisGroups product_groups(const native::KernelSpec& spec);
/// The type that a product accumulates in.
DataType sum_type(const native::KernelSpec& spec);
/// The whole epilogue as a program over the product (operand 0) and the inputs that follow the factors.
ir::Program epilogue_program(const native::KernelSpec& spec);
/// The inputs that follow the factors, except moments, with the bias seen at the output's shape.
std::vector<native::Operand> epilogue_operands(const native::KernelSpec& spec);

}  // namespace tenon::cuda
