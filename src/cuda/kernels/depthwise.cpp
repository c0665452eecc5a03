// Depthwise convolutions on device/depthwise.cuh.

#include <set>

#include "cuda/kernels/kernels.h"
#include "cuda/kernels/window.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kMaxTaps = 81;

KernelPointer depthwise_kernel(const KernelSpec& spec, Toolbox& toolbox, int width, int strip,
                               const std::string& name) {
  const ir::Window& window = window_of(spec.op);
  const ir::Shape& shape = spec.outputs[0].shape;
  const int64_t vectors = groups_of(spec.op) / width;
  // Each block stages its channels' filters, so large filters call for fewer channels and more pixels.
  int lanes = std::min((element_count(window.size) > 9 ? 48 : 128) / width, 32);
  while (vectors % lanes != 0) --lanes;
  const int strips = kThreads / lanes;
  const ir::Extent lines = shape.size() == 4 ? shape[0] * shape[2] : shape[0];

  SourceWriter writer(spec, toolbox);
  writer.line("using Filter = {};", type_name(spec.inputs[1].type));
  writer.constant("kRightIsWeight", spec.inputs[1].is_weight);
  writer.constant("kLanes", lanes);
  writer.constant("kStrips", strips);
  writer.constant("kStrip", strip);
  writer.constant("kAxes", window.size.size());
  writer.constant("kWindowHeight", element_count(window.size) / window.size.back());
  writer.constant("kWindowWidth", window.size.back());
  writer.constant("kStrideX", window.strides.back());
  writer.constant("kDilationX", window.dilations.back());
  writer.size_function("lines", lines);
  writer.size_function("columns", shape[1]);
  writer.read_function("read", {spec, 0, product_groups(spec)}, width);
  write_window_axes(writer, spec);
  Tail::of_product(spec).write(writer, width);
  writer.include("depthwise");
  const ir::Extent blocks =
      ir::ceil_div(lines * ir::ceil_div(shape.back(), strip), strips) * (vectors / lanes);
  return writer.finish(name, lanes * strips, blocks * (lanes * strips));
}

}  // namespace

Tactics depthwise_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const auto* conv = std::get_if<ir::Conv>(&spec.op);
  if (conv == nullptr || !is_depthwise(spec) || sum_type(spec) != DataType::float32 ||
      conv->window.size.size() > 2 || element_count(conv->window.size) > kMaxTaps ||
      conv->window.dilations.back() * conv->window.strides.back() > 8)
    return {};
  // Wide windows need their registers for pixels, and narrow ones are bound by memory.
  const int wide = std::min(vector_limit(spec.inputs[0].type), conv->window.size.back() > 3 ? 4 : 8);
  const Tail tail = Tail::of_product(spec);
  std::set<std::pair<int, int>> shares;
  for (const auto& [width, strip] :
       {std::pair{wide / 2, 1}, {wide, 2}, {wide / 2, 4}, {wide, 4}, {wide / 2, 7}})
    shares.emplace(tail.width_up_to(width), strip);
  Tactics tactics;
  for (const std::pair<int, int>& share : shares) {
    const std::string name = format("depthwise_{}x{}", share.second, share.first);
    tactics.push_back({name, [=, &spec, &toolbox] {
                         return depthwise_kernel(spec, toolbox, share.first, share.second, name);
                       }});
  }
  return tactics;
}

}  // namespace tenon::cuda
