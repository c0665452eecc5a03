#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/ops.h"

namespace tenon::native {

/// A device's queue: a cudaStream_t on CUDA. The CPU has none and runs everything before it returns.
using Stream = void*;

/// How a kernel sees a tensor. Strides count elements, and may be zero or negative in inputs.
struct Operand {
  DataType type = DataType::float32;
  ir::Shape shape;
  ir::Shape strides;
  /// Elements between the buffer's aligned start and the first element. Addresses given to a launch already
  /// include it: it is here so that a kernel can prove alignment.
  ir::Extent offset;
  /// Made by the weight program, so it does not change while work is in flight.
  bool is_weight = false;
};

/// One kernel primitive (Iota, FromExtents, and Pointwise to Attention except Concat) with its layouts.
/// Outputs never overlap inputs. The schedule adds copies so that these hold, and any other strides can
/// occur:
/// - MatMul: the output is dense. Each factor has stride 1 on one of its last two axes, and rows that do not
///   overlap. With a rank-2 right factor, the left one has stride 1 on K and one stride over all its rows.
/// - Conv, ConvTranspose, Pool: input 0 and the output are dense in channels-last order.
/// - Unless the device packs weights: a rank-2 right factor that is a weight is dense with K innermost, and a
///   filter is dense in channels-last order. A filter that is no weight is always so.
/// - A bias and row moments are dense. A residual has the output's type and strides.
/// - Attention: Q, K, V and the output have stride 1 on their last axis.
/// - Scatter: the output is dense and already holds the data, so input 0 is not to be read.
/// The stride of an axis whose extent is 1 means nothing.
///
/// With DeviceTraits::takes_strided_products, the output of a product or Pool and the image that a window
/// slides over may be parts of larger tensors. They have stride 1 on channels or columns, and positive
/// strides elsewhere. A residual then comes only with a dense output.
struct KernelSpec {
  std::string name;  ///< For messages only: it never enters generated code.
  ir::Op op;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// Sequences of up to S rows lie end to end at the start of B * S rows; see Arguments::row_ends. The rows
  /// after them may hold anything, NaN too, and anything may be stored there.
  /// - Attention must follow this. Sequence b is the rows from ends[b - 1] (0 for the first) to ends[b] of
  ///   Q, K, V and the output, and the same columns of the mask, all counted on from the start of batch 0.
  ///   The strides allow that. There is no causal offset, and the mask is alike for all heads and queries.
  /// - Other kernels may ignore it. Their rows are all axes of the output but the last.
  bool has_packed_rows = false;
};

/// The addresses for one run of a launch.
struct Arguments {
  std::vector<void*> operands;  ///< Inputs, then outputs.
  void* scratch = nullptr;      ///< Uninitialised, aligned to 256 bytes, and shared with other launches.
  int32_t* fault = nullptr;     ///< Pinned memory. A kernel that meets a bad index stores `fault_code` there.
  int32_t fault_code = 0;
  /// With KernelSpec::has_packed_rows, in device memory and written by an earlier launch. For Attention it is
  /// the B ends. For other kernels it is only the last, which is the number of live rows.
  const int32_t* row_ends = nullptr;

  bool operator==(const Arguments&) const = default;
};

/// A kernel bound to concrete extents. It belongs to one context.
class Launch : public std::enable_shared_from_this<Launch> {
 public:
  virtual ~Launch() = default;
  virtual int64_t scratch_bytes() const { return 0; }
  /// Neither allocates nor waits.
  virtual void run(const Arguments& arguments, Stream stream) = 0;
};

/// A weight that a kernel wants in a layout of its own. Launches get the packed address in the input's place.
struct Packing {
  size_t input = 0;
  int64_t bytes = 0;
};

/// A compiled KernelSpec. Immutable, and shared by all contexts of an engine.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// Compiles and times nothing. Never called when all outputs are empty; inputs may be empty.
  virtual std::unique_ptr<Launch> bind(ir::SymbolValues symbols) const = 0;
  /// What will run, for `inspect`: a library and its algorithm, or a kernel of ours.
  virtual std::string tactic() const = 0;

  virtual std::vector<Packing> packings() const { return {}; }
  /// `source` has the layout that the spec gives for that input.
  virtual void pack(size_t /*input*/, const void* /*source*/, void* /*packed*/, Stream /*stream*/) const {}
};

}  // namespace tenon::native
