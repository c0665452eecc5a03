// Pools, and convolutions that use no tensor core.

#include "cuda/kernels/window.h"

#include "cuda/kernels/kernels.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kThreads = 128;

KernelPointer finish_window_kernel(SourceWriter& writer, const KernelSpec& spec, const Tail& tail, int width,
                                   DataType real, const std::string& name) {
  const ir::Shape& shape = spec.outputs[0].shape;
  const AxisGroups groups = product_groups(spec);
  writer.constant("kThreads", kThreads);
  writer.constant("kAxes", static_cast<int>(shape.size()) - 2);
  writer.constant("kTaps", element_count(window_of(spec.op).size));
  writer.constant("kIsTransposed", std::holds_alternative<ir::ConvTranspose>(spec.op));
  writer.line("using Real = {};", register_name(real));
  writer.size_function("rows", extent_over(shape, groups.rows));
  writer.size_function("columns", shape[1]);
  writer.read_function("read", {spec, 0, groups}, width);
  write_window_axes(writer, spec);
  tail.write(writer, width);
  writer.include("window");
  writer.include(name);
  return writer.finish(name, kThreads, ir::ceil_div(ir::product(shape), width));
}

}  // namespace

const ir::Window& window_of(const ir::Op& op) {
  if (const auto* conv = std::get_if<ir::Conv>(&op)) return conv->window;
  if (const auto* transposed = std::get_if<ir::ConvTranspose>(&op)) return transposed->window;
  return std::get<ir::Pool>(op).window;
}

int64_t groups_of(const ir::Op& op) {
  const auto* conv = std::get_if<ir::Conv>(&op);
  return conv != nullptr ? conv->groups : std::get<ir::ConvTranspose>(op).groups;
}

bool is_depthwise(const KernelSpec& spec) {
  return spec.inputs[0].shape[1] == groups_of(spec.op) && spec.outputs[0].shape[1] == groups_of(spec.op);
}

void write_window_axes(SourceWriter& writer, const KernelSpec& spec) {
  const ir::Window& window = window_of(spec.op);
  writer.line("INLINE WindowAxis axis(const Params& p, int number) {{");
  for (size_t a = 0; a < window.size.size(); ++a) {
    std::vector<std::string> sizes;
    for (const ir::Extent& size : {window.pads_before[a], window.pads_after[a], spec.inputs[0].shape[a + 2],
                                   spec.outputs[0].shape[a + 2]}) {
      sizes.push_back(writer.index(size));
    }
    writer.line("  if (number == {}) return {{{}, {}, {}, {}}};", a, window.size[a], window.strides[a],
                window.dilations[a], join(sizes));
  }
  writer.line("  return {{}};\n}}");
}

KernelPointer pool_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const auto& pool = std::get<ir::Pool>(spec.op);
  const Tail tail = Tail::of(spec, {}, 1, product_groups(spec));
  SourceWriter writer(spec, toolbox);
  writer.include("reductions");
  writer.line("using Kind = {};", reduction_name(pool.kind));
  writer.constant("kCountsPadding", pool.counts_padding);
  const DataType type = spec.inputs[0].type;
  return finish_window_kernel(writer, spec, tail, tail.width_up_to(std::min(8, vector_limit(type))), type,
                              "pool");
}

KernelPointer direct_conv_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const int64_t groups = groups_of(spec.op);
  SourceWriter writer(spec, toolbox);
  writer.line("using Filter = {};", type_name(spec.inputs[1].type));
  writer.size_function("group_inputs", ir::floor_div(spec.inputs[0].shape[1], groups));
  writer.size_function("group_outputs", ir::floor_div(spec.outputs[0].shape[1], groups));
  return finish_window_kernel(writer, spec, Tail::of_product(spec), 1, sum_type(spec), "direct_conv");
}

}  // namespace tenon::cuda
