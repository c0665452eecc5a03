// A convolution over very few channels, such as a network's first, would leave the tensor cores multiplying
// zeros. Folding its strides into channels makes each line of its window one contiguous run, which the Hopper
// kernel then reads as the channels of overlapping pixels.

#include "cuda/kernels/chain.h"
#include "cuda/kernels/kernels.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxPixelBytes = 63;

/// A value along each of two spatial axes. A one-dimensional convolution has a single line.
template <class T>
struct Pair {
  Pair(const std::vector<T>& values, size_t first, const T& missing)
      : y(values.size() - first == 2 ? values[first] : missing), x(values.back()) {}
  T y;
  T x;
};

native::Operand dense(DataType type, const ir::Shape& shape) {
  return {type, shape, ir::dense_strides(shape)};
}

void write_folding(SourceWriter& writer, std::string_view name, const native::Operand& from,
                   const native::Operand& to, const Pair<ir::Extent>& pads) {
  const Pair<ir::Extent> size(from.shape, 2, 1);
  std::vector<std::string> fields;
  for (const ir::Extent& field : {size.y, size.x, to.shape[1], to.shape[2], pads.y, pads.x,
                                  ir::floor_div(ir::product(to.shape), vector_limit(to.type))})
    fields.push_back(writer.index(field));
  writer.line("INLINE Folding {}(const Params& p) {{ return {{{}}}; }}", name, join(fields));
}

KernelPointer folding_kernel(const KernelSpec& spec, Toolbox& toolbox,
                             const std::vector<native::Operand>& folded) {
  const ir::Window& window = std::get<ir::Conv>(spec.op).window;
  const Pair<int64_t> stride(window.strides, 0, 1);
  const KernelSpec folding{spec.name, spec.op, {spec.inputs[0], spec.inputs[1]}, folded};
  SourceWriter writer(folding, toolbox);
  writer.line("using Bits = UInt{};", bit_width(folded[0].type));
  writer.constant("kThreads", kThreads);
  writer.constant("kChannels", spec.inputs[0].shape[1]);
  writer.constant("kDepth", folded[0].shape[3]);
  writer.constant("kStrideY", stride.y);
  writer.constant("kStrideX", stride.x);
  writer.line(
      "struct Folding {{ Index height, width, folded_height, folded_width, pad_y, pad_x, threads; }};");
  write_folding(writer, "input", spec.inputs[0], folded[0], {window.pads_before, 0, 0});
  write_folding(writer, "filter", spec.inputs[1], folded[1], {{0}, 0, 0});
  writer.include("space_to_depth");
  return writer.finish("space_to_depth", kThreads,
                       ir::floor_div(ir::product(folded[0].shape) + ir::product(folded[1].shape),
                                     vector_limit(folded[0].type)));
}

}  // namespace

Tactics few_channel_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const auto* conv = std::get_if<ir::Conv>(&spec.op);
  const int64_t channels = spec.inputs[0].shape[1].constant().value_or(0);
  if (conv == nullptr || conv->groups != 1 || conv->window.size.size() > 2 ||
      element_count(conv->window.dilations) != 1 || channels == 0 ||
      !is_dense(spec.inputs[0], product_groups(spec)) ||
      byte_size(spec.inputs[0].type, channels) > kMaxPixelBytes)
    return {};
  const Pair<int64_t> size(conv->window.size, 0, 1);
  const Pair<int64_t> stride(conv->window.strides, 0, 1);
  const Pair<ir::Extent> output(spec.outputs[0].shape, 2, 1);
  const int64_t lines = ceil_div(size.y, stride.y);
  const int64_t taps = ceil_div(size.x, stride.x);
  const DataType type = spec.inputs[0].type;
  const int64_t depth = round_up(channels * stride.x * stride.y, vector_limit(type));
  const native::Operand image =
      dense(type, {spec.inputs[0].shape[0], output.y + (lines - 1), output.x + (taps - 1), depth});
  const native::Operand filter = dense(spec.inputs[1].type, {spec.inputs[1].shape[0], lines, taps, depth});

  const auto inner = std::make_shared<KernelSpec>(spec);
  inner->inputs[0] = {type,
                      {image.shape[0], taps * depth, image.shape[1], output.x},
                      {image.strides[0], 1, image.strides[1], depth}};
  inner->inputs[1] = {
      filter.type, {filter.shape[0], taps * depth, lines, 1}, {filter.strides[0], 1, filter.strides[1], 0}};
  std::get<ir::Conv>(inner->op).window = {{lines, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  const auto add_line_axis = [&](native::Operand& operand) {
    if (operand.shape.size() != 3) return;
    operand.shape.insert(operand.shape.begin() + 2, 1);
    operand.strides.insert(operand.strides.begin() + 2, 0);
  };
  for (native::Operand& operand : inner->inputs) add_line_axis(operand);
  add_line_axis(inner->outputs[0]);

  Tactics tactics = hopper_tactics(*inner, toolbox);
  for (Tactic& tactic : tactics) {
    tactic.name = "folded_" + tactic.name;
    tactic.create = [&spec, &toolbox, inner, create = tactic.create, folded = std::vector{image, filter}] {
      const size_t scratch = spec.inputs.size() + 1;
      Chain::Part product{create(), operand_range(0, scratch)};
      product.operands[0] = scratch;
      product.operands[1] = scratch + 1;
      const Chain::Part folding{folding_kernel(spec, toolbox, folded), {0, 1, scratch, scratch + 1}};
      return std::make_shared<Chain>(std::vector{folding, product}, folded);
    };
  }
  return tactics;
}

}  // namespace tenon::cuda
