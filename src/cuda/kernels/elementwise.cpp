// Kernels with one thread to a few elements of their output: pointwise programs, sequences, gather and
// scatter.

#include <algorithm>
#include <numeric>

#include "cuda/kernels/kernels.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kThreads = 256;

// All axes as columns, in the order of the operand's memory, so that its accesses coalesce.
AxisGroups in_memory_order(const native::Operand& operand, const Toolbox& toolbox) {
  const int rank = std::ssize(operand.shape);
  AxisGroups groups = AxisGroups::trailing(rank, rank);
  std::stable_sort(groups.columns.begin(), groups.columns.end(), [&](int a, int b) {
    return toolbox.typical(operand.strides[a]) > toolbox.typical(operand.strides[b]);
  });
  return groups;
}

// Opens a kernel in which `column` is the first of the thread's `width` elements, of the `groups.columns`
// axes of `shape`.
void begin_flat_kernel(SourceWriter& writer, const ir::Shape& shape, const AxisGroups& groups, int width) {
  const int rank = std::ssize(shape);
  const bool is_row_major = rank > 0 && groups == AxisGroups::trailing(rank, rank);
  writer.live_rows_function(is_row_major ? ir::product(std::span(shape).first(rank - 1)) : 1, is_row_major);
  writer.line("KERNEL({0}) {{\n  const Index column = (Index(blockIdx.x) * {0} + threadIdx.x) * {1};",
              kThreads, width);
  writer.line("  begin_kernel();\n  if (column >= live_rows(p) * {}) return;",
              writer.index(is_row_major ? shape.back() : extent_over(shape, groups.columns)));
}

// The part of a gather's or scatter's data that the coordinates select, before any index is applied.
Access carried_access(size_t number, const native::Operand& data, const ir::Axes& sources,
                      const ir::Shape& shape, const AxisGroups& groups) {
  native::Operand carried{data.type, shape, ir::Shape(shape.size(), 0), data.offset};
  int64_t indexed = 0;
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (sources[axis] < 0) {
      indexed = std::gcd(indexed, data.strides[axis].divisor());
    } else {
      carried.strides[sources[axis]] = carried.strides[sources[axis]] + data.strides[axis];
    }
  }
  Access access(number, carried, groups);
  access.alignment = std::gcd(access.alignment, indexed);
  return access;
}

// Declares `indexed`, the offset that the indices select, and `is_valid`. A bad index is reported.
void write_index_checks(SourceWriter& writer, const native::Operand& data, const ir::Axes& sources,
                        const std::vector<Access>& indices) {
  writer.line("  Int64 indexed = 0;\n  bool is_valid = true;");
  auto index = indices.begin();
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (sources[axis] >= 0) continue;
    writer.line("  {{\n    const Int64 extent = {};", writer.integer(data.shape[axis]));
    writer.line("    Int64 at = {}[0];\n    if (at < 0) at += extent;", writer.load(*index++, 1));
    writer.line("    is_valid = is_valid && at >= 0 && at < extent;");
    writer.line("    if (is_valid) indexed += at * {};\n  }}", writer.integer(data.strides[axis]));
  }
  writer.line("  if (!is_valid && p.fault) *p.fault = p.fault_code;");
}

std::vector<Access> accesses_from(const KernelSpec& spec, size_t first_input, const AxisGroups& groups) {
  std::vector<Access> accesses;
  for (size_t i = first_input; i < spec.inputs.size(); ++i) accesses.emplace_back(spec, i, groups);
  return accesses;
}

}  // namespace

KernelPointer pointwise_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const AxisGroups groups = in_memory_order(spec.outputs[0], toolbox);
  Tail tail = Tail::of(spec, std::get<ir::Pointwise>(spec.op).program, 0, groups);
  tail.takes_value = false;
  const int width = tail.width_up_to(std::min(8, vector_limit(spec.outputs[0].type)));
  const ir::Extent count = ir::product(spec.outputs[0].shape);
  // Conversions of weights come in many sizes and run once, so compile time matters more than their own.
  const bool is_static = count.constant() && spec.inputs.size() == 1 && tail.program.code.size() <= 2;
  SourceWriter writer(spec, toolbox,
                      is_static && spec.outputs[0].is_weight ? SourceWriter::Sizes::parameters
                                                             : SourceWriter::Sizes::inlined);
  tail.write(writer, width);
  begin_flat_kernel(writer, spec.outputs[0].shape, groups, width);
  writer.line("  finish(p, 0, column, nullptr, fetch(p, 0, column));\n}}");
  return writer.finish("pointwise", kThreads, ir::ceil_div(count, width));
}

KernelPointer sequence_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const int rank = std::ssize(spec.outputs[0].shape);
  const ir::Extent count = ir::product(spec.outputs[0].shape);
  SourceWriter writer(spec, toolbox, SourceWriter::Sizes::parameters);
  begin_flat_kernel(writer, spec.outputs[0].shape, AxisGroups::trailing(rank, rank), 1);
  writer.line("  const Index row = 0;\n  Int64 value[1] = {{column}};");
  if (const auto* listed = std::get_if<ir::FromExtents>(&spec.op)) {
    for (size_t i = 0; i < listed->elements.size(); ++i) {
      writer.line("  if (column == {}) value[0] = {};", i, writer.integer(listed->elements[i]));
    }
  }
  writer.line("  {};\n}}",
              writer.store({spec, spec.inputs.size(), AxisGroups::trailing(rank, rank)}, 1, "value"));
  return writer.finish("sequence", kThreads, count);
}

KernelPointer gather_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const ir::Axes& sources = std::get<ir::Gather>(spec.op).sources;
  const native::Operand& result = spec.outputs[0];
  const AxisGroups groups = in_memory_order(result, toolbox);
  const Access data = carried_access(0, spec.inputs[0], sources, result.shape, groups);
  const Access output(spec, spec.inputs.size(), groups);
  const std::vector<Access> indices = accesses_from(spec, 1, groups);
  const bool shares_indices =
      std::all_of(indices.begin(), indices.end(), [](const Access& a) { return a.step() == 0; });
  const int width =
      common_width(indices, common_width({data, output}, shares_indices ? vector_limit(result.type) : 1));
  const ir::Extent count = ir::product(result.shape);

  SourceWriter writer(spec, toolbox);
  begin_flat_kernel(writer, result.shape, groups, width);
  writer.line("  const Index row = 0;");
  write_index_checks(writer, spec.inputs[0], sources, indices);
  writer.line("  {} values[{}] = {{}};", register_name(result.type), width);
  writer.line("  if (is_valid) {{\n    const auto pack = {};", writer.load(data, width, "indexed"));
  writer.line("    UNROLL for (int i = 0; i < {}; ++i) values[i] = pack[i];\n  }}", width);
  writer.line("  {};\n}}", writer.store(output, width, "values"));
  return writer.finish("gather", kThreads, ir::ceil_div(count, width));
}

KernelPointer scatter_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const auto& op = std::get<ir::Scatter>(spec.op);
  const native::Operand& updates = spec.inputs[1];
  const native::Operand& result = spec.outputs[0];
  const int rank = std::ssize(updates.shape);
  // Updates can collide only along axes that the target does not follow. One thread combines those in order,
  // so that no atomic decides a sum.
  ir::Axes parallel;
  for (int axis = 0; axis < rank; ++axis) {
    if (!op.combine || std::count(op.sources.begin(), op.sources.end(), axis) > 0) parallel.push_back(axis);
  }
  const AxisGroups groups = AxisGroups::along(rank, parallel);
  const ir::Extent count = extent_over(updates.shape, groups.columns);

  SourceWriter writer(spec, toolbox);
  writer.include("reductions");
  begin_flat_kernel(writer, updates.shape, groups, 1);
  writer.line("  for (Index row = 0; row < {}; ++row) {{",
              writer.index(extent_over(updates.shape, groups.rows)));
  write_index_checks(writer, result, op.sources, accesses_from(spec, 2, groups));
  writer.line("  if (!is_valid) continue;");
  writer.line("  auto* target = {} + indexed;",
              writer.address(carried_access(spec.inputs.size(), result, op.sources, updates.shape, groups)));
  writer.line("  {} value[1] = {{{}[0]}};", register_name(result.type), writer.load({spec, 1, groups}, 1));
  if (op.combine)
    writer.line("  value[0] = {}::combine(scalar::widen(*target), value[0]);", reduction_name(*op.combine));
  writer.line("  store<true>(target, 1, value);\n  }}\n}}");
  return writer.finish("scatter", kThreads, count);
}

}  // namespace tenon::cuda
