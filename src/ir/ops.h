#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/extent.h"
#include "ir/program.h"
#include "tenon/tensor_view.h"

/// The primitives. Tensors in the IR are boolean, 8- to 64-bit integers, float8_e4m3fn, float16, bfloat16,
/// float32 or float64. Nothing broadcasts implicitly: where operands share a shape, they are Broadcast views
/// to it. A floating result may be stored in any floating type; narrower floats accumulate in float32.
namespace tenon::ir {

class Graph;
using Axes = std::vector<int>;

// Sources.

struct Input {};

struct Constant {
  Tensor value;
  std::string weight_name;     ///< The ONNX name of an initializer, else empty.
  bool is_refittable = false;  ///< If so, no pass may look at the value.
};

/// The int64 vector 0, 1, 2 and so on.
struct Iota {};

/// A small int64 tensor whose row-major elements follow from the symbols.
struct FromExtents {
  std::vector<Extent> elements;
};

// Views: one input, and no kernel unless a consumer needs another layout.

struct Reshape {};

/// Output axis i is input axis `order[i]`.
struct Permute {
  Axes order;
};

/// Keeps the rank. Each input extent is 1 or the output's, which may be known only at run time.
struct Broadcast {};

/// Per axis, output index i reads input index `starts + i * steps`. Steps may be negative.
struct Slice {
  Shape starts;
  Shape steps;
};

// Kernels.

/// All inputs and outputs have one shape. There may be no input.
struct Pointwise {
  Program program;
};

/// Scheduled as copies, so devices never see it.
struct Concat {
  int axis = 0;
};

/// Inputs: data, then int32 or int64 indices of the output's shape. Data axis d takes the output's coordinate
/// on axis `sources[d]`, or the next index input where that is -1. A negative index counts from the end; one
/// out of range is a fault, and reads as 0.
struct Gather {
  Axes sources;
};

enum class Reduction : uint8_t { sum, mean, product, min, max };

/// Gather's reverse. Inputs: data, updates, then indices of the updates' shape; `sources` names axes of the
/// updates. The output is a copy of the data with the updates stored, or combined in row-major order.
struct Scatter {
  Axes sources;
  std::optional<Reduction> combine;
};

/// The reduced axes, ascending, stay with extent 1. Reducing nothing gives the identity (NaN for a mean).
struct Reduce {
  Reduction kind = Reduction::sum;
  Axes axes;
};

/// The int64 position of the first (or last) extreme. The axis stays with extent 1.
struct ArgReduce {
  int axis = 0;
  bool largest = true;
  bool last = false;
};

/// An inclusive running sum or product.
struct Scan {
  Reduction kind = Reduction::sum;
  int axis = 0;
};

struct Softmax {
  int axis = 0;
  bool logarithm = false;
};

/// Normalises input 0 over its last `axis_count` axes: (x - mean) / sqrt(variance + epsilon), with the mean
/// taken as 0 unless `centered`. The output is `tail` of that (operand 0) and the other inputs (operands 1
/// onwards, of the same shape), which is where scale and bias live.
struct Norm {
  int axis_count = 1;
  double epsilon = 0;
  bool centered = true;
  Program tail;
};

/// How many columns each pair of moments covers.
inline constexpr int64_t kMomentColumns = 32;

/// The statistics of a Norm over rows of `count` elements, which is folded into the products around it.
struct RowMoments {
  int64_t count = 0;
  double epsilon = 0;
  bool centered = true;
};

/// What follows a product: tail(product + bias + residual, extras...). After the two factors come the inputs
/// bias (a vector over columns or output channels), residual and extras (both of the output's shape).
struct Epilogue {
  bool has_bias = false;
  bool has_residual = false;
  Program tail;  ///< Operand 0 is the sum; operands 1 onwards are the extras. At most one result.
  /// MatMul only. There is a second output, dense float32 [..., M, 2 * N / kMomentColumns]: the sum and then
  /// the sum of squares of each run of that many columns of the result.
  bool stores_moments = false;
  /// MatMul only. The last input is such a tensor, dense and with this product's rows. The tail has two
  /// operands after the extras: the row's mean (0 unless centered), then 1 / sqrt(variance + epsilon).
  std::optional<RowMoments> moments;

  size_t bias_input() const { return 2; }
  size_t residual_input() const { return has_bias ? 3 : 2; }
  size_t first_extra_input() const { return residual_input() + (has_residual ? 1 : 0); }
};

/// [..., M, K] times [K, N], or times [..., K, N] with the same leading extents. Floating factors share a
/// type. Two 8-bit integer factors, of either signedness, accumulate in int32. Float8 factors occur only on a
/// device that has them.
struct MatMul {
  Epilogue epilogue;
};

/// A sliding window, with one entry per spatial axis. The output's extents say how far it slides, and
/// whatever it covers outside the input is padding.
struct Window {
  Dims size;
  Dims strides;
  Dims dilations;
  Shape pads_before;
  Shape pads_after;
};

/// [N, C, spatial...] with a filter [M, C / groups, window...]. Types are as for MatMul.
struct Conv {
  Window window;
  int64_t groups = 1;
  Epilogue epilogue;
};

/// [N, C, spatial...] with a filter [C, M / groups, window...]: input position i and tap t add to output
/// position i * stride + t * dilation - pads_before.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  Epilogue epilogue;
};

/// The max, sum or mean over each window of [N, C, spatial...]. A mean divides by the taps inside the input,
/// or with `counts_padding` by those inside the input and its stated pads.
struct Pool {
  Reduction kind = Reduction::max;
  Window window;
  bool counts_padding = false;
};

/// softmax(scale * Q K^T + mask) V, for Q [B, H, S, D], K [B, G, T, D], V [B, G, T, E] of one floating type,
/// where query head h reads key head h / (H / G). The optional fourth input is a float32 mask [B, H, S, T].
struct Attention {
  double scale = 1;
  /// If set, query i sees only keys up to i + this.
  std::optional<Extent> causal_offset;
  /// A row whose scores are all minus infinity gives zeros, not NaN.
  bool zeroes_masked_rows = false;
};

/// A user's kernel, on dense operands in the device's memory. It launches on the stream, and does not wait.
struct Custom {
  std::string name;
  /// Empty if the user gave none for this device.
  std::function<void(std::span<const TensorView> inputs, std::span<const TensorView> outputs, void* stream)>
      launch;
};

// Host steps: they wait for the device, and each ends a segment of the plan. An output extent that is a
// symbol made for it takes its value from the result.

/// Gives each of `symbols` the value of one element of the small int64 input. It has no output.
struct ReadExtents {
  std::vector<int> symbols;
};

/// Runs on dense host copies of the inputs.
struct HostCall {
  std::string name;
  std::function<std::vector<Tensor>(std::span<const Tensor>)> function;
};

/// Inputs: a boolean scalar, then the inputs of both branches, which take the same ones.
struct If {
  std::shared_ptr<Graph> then_branch;
  std::shared_ptr<Graph> else_branch;
};

/// Inputs: the int64 trip limit, the boolean condition, `carried_count` initial values, then captured values.
/// The body takes the iteration number, the condition, the carried values and the captured ones. It gives the
/// next condition, the carried values and then rows, which are stacked along a new first axis. Outputs: the
/// carried values, then the stacks. An extent of a carried value that changes is a symbol of the body's
/// input.
struct Loop {
  std::shared_ptr<Graph> body;
  size_t carried_count = 0;
};

using Op = std::variant<Input, Constant, Iota, FromExtents, Reshape, Permute, Broadcast, Slice, Pointwise,
                        Concat, Gather, Scatter, Reduce, ArgReduce, Scan, Softmax, Norm, MatMul, Conv,
                        ConvTranspose, Pool, Attention, Custom, ReadExtents, HostCall, If, Loop>;

/// The primitive's name in lower case, as in "conv_transpose".
std::string_view kind_name(const Op& op);
bool is_view(const Op& op);
bool is_host_step(const Op& op);
/// A host step or a user's kernel: it runs at every enqueue, on operands of exactly the types that it states.
bool is_opaque(const Op& op);
/// The epilogue of a MatMul, Conv or ConvTranspose, else null.
const Epilogue* epilogue_of(const Op& op);
Epilogue* epilogue_of(Op& op);
/// The branches of an If or the body of a Loop.
std::vector<Graph*> subgraphs_of(const Op& op);
std::string_view to_string(Reduction kind);
/// The name and the attributes, as in "reduce<sum over 1,2>".
std::string describe(const Op& op);

}  // namespace tenon::ir
