// Kernels in which a group of threads works along each row: reductions, scans, softmax and norms.

#include <algorithm>
#include <bit>

#include "cuda/kernels/kernels.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kMaxCachedSteps = 8;

ir::Axes row_axes(const ir::Op& op, int rank) {
  if (const auto* reduce = std::get_if<ir::Reduce>(&op)) return reduce->axes;
  if (const auto* arg = std::get_if<ir::ArgReduce>(&op)) return {arg->axis};
  if (const auto* scan = std::get_if<ir::Scan>(&op)) return {scan->axis};
  if (const auto* softmax = std::get_if<ir::Softmax>(&op)) return {softmax->axis};
  return AxisGroups::trailing(rank, std::get<ir::Norm>(op).axis_count).columns;
}

// How many threads share a row: enough for short rows to stay in registers, and for few rows to fill the GPU.
int lanes_for(int64_t rows, int64_t steps, bool rows_are_adjacent, const Gpu& gpu) {
  const auto covering = [](int64_t count) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(count, 1)));
  };
  const int64_t filling = covering(gpu.processors * 1024 / std::max<int64_t>(rows, 1));
  if (rows_are_adjacent)
    return std::min({covering(steps / 4), filling, int64_t{32} * 32 / std::min<int64_t>(covering(rows), 32)});
  return std::clamp<int64_t>(covering((steps + 3) / 4), std::min<int64_t>(covering(steps), 32),
                             std::clamp<int64_t>(filling, 256, 1024));
}

// How many blocks share rows that are too few to fill the GPU, where one block's threads would take `steps`
// each.
int blocks_for(int64_t groups, int64_t steps, const Gpu& gpu) {
  if (!gpu.is_hopper() || steps < 16) return 1;
  return std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(2 * gpu.processors / groups, steps / 4), 1, 8));
}

// Writes what is particular to the primitive, and gives the name of its kernel.
std::string write_body(SourceWriter& writer, const KernelSpec& spec, const AxisGroups& groups) {
  if (const auto* norm = std::get_if<ir::Norm>(&spec.op)) {
    writer.constant("kIsCentered", norm->centered);
    writer.constant("kEpsilon", real_literal(norm->epsilon));
    return "norm";
  }
  if (const auto* softmax = std::get_if<ir::Softmax>(&spec.op)) {
    writer.constant("kIsLogarithm", softmax->logarithm);
    return "softmax";
  }
  if (const auto* scan = std::get_if<ir::Scan>(&spec.op)) {
    writer.line("using Kind = {};", reduction_name(scan->kind));
    return "scan";
  }
  writer.line("INLINE void put(const Params& p, Index row, {} result) {{",
              register_name(spec.outputs[0].type));
  writer.line("  const Index column = 0;\n  const decltype(result) value[1] = {{result}};");
  writer.line("  {};\n}}", writer.store({spec, 1, groups}, 1, "value"));
  if (const auto* reduce = std::get_if<ir::Reduce>(&spec.op)) {
    writer.line("using Kind = {};", reduction_name(reduce->kind));
    return "reduce";
  }
  writer.constant("kLargest", std::get<ir::ArgReduce>(spec.op).largest);
  writer.constant("kLast", std::get<ir::ArgReduce>(spec.op).last);
  return "arg_reduce";
}

}  // namespace

KernelPointer row_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  const native::Operand& x = spec.inputs[0];
  const int rank = std::ssize(x.shape);
  const auto* norm = std::get_if<ir::Norm>(&spec.op);
  const bool is_reduction =
      std::holds_alternative<ir::Reduce>(spec.op) || std::holds_alternative<ir::ArgReduce>(spec.op);

  AxisGroups groups = AxisGroups::along(rank, row_axes(spec.op, rank));
  const auto is_outer = [&](int a, int b) {
    return std::abs(toolbox.typical(x.strides[a])) > std::abs(toolbox.typical(x.strides[b]));
  };
  std::stable_sort(groups.rows.begin(), groups.rows.end(), is_outer);
  std::stable_sort(groups.columns.begin(), groups.columns.end(), is_outer);
  const ir::Extent rows = extent_over(x.shape, groups.rows);
  const ir::Extent columns = extent_over(x.shape, groups.columns);

  const Access input(spec, 0, groups);
  const bool rows_are_adjacent = input.step() != 1 && input.rows.back().stride == 1;
  int width = input.step() == 1 ? input.width_up_to(std::min(8, vector_limit(x.type))) : 1;
  const Tail tail = Tail::of(spec, norm != nullptr ? norm->tail : ir::Program{}, 1, groups);
  if (!is_reduction) width = tail.width_up_to(width);
  const int lanes =
      lanes_for(toolbox.typical(rows), toolbox.typical(columns) / width, rows_are_adjacent, toolbox.gpu);
  const int threads = rows_are_adjacent ? std::clamp(lanes * 32, 128, 1024) : std::max(lanes, 128);
  const ir::Extent clusters = ir::max(ir::ceil_div(rows, threads / lanes), 1);
  const int blocks =
      std::holds_alternative<ir::Scan>(spec.op)
          ? 1
          : blocks_for(toolbox.typical(clusters), toolbox.typical(columns) / width / lanes, toolbox.gpu);
  const int64_t most_steps = ir::ceil_div(columns, blocks * lanes * width).bounds().max;

  SourceWriter writer(spec, toolbox);
  writer.constant("kThreads", threads);
  writer.constant("kLanes", lanes);
  writer.constant("kBlocks", blocks);
  writer.constant("kRowsAreAdjacent", rows_are_adjacent);
  writer.constant("kCachedSteps", most_steps <= kMaxCachedSteps ? most_steps : 0);
  writer.line("using Real = {};", register_name(x.type));
  writer.size_function("rows", rows);
  writer.live_rows_function(rows, groups == AxisGroups::trailing(rank, 1));
  writer.size_function("columns", columns);
  writer.read_function("read", input, width);
  if (is_reduction) {
    writer.constant("kWidth", width);
  } else {
    tail.write(writer, width);
  }
  writer.include("reductions");
  writer.include("cluster");
  writer.include("rows");
  const std::string name = write_body(writer, spec, groups);
  writer.include(name);
  return writer.finish(name + "_rows", [=](ir::SymbolValues symbols) {
    return Geometry{clusters.evaluate(symbols) * blocks, threads, 0, blocks};
  });
}

}  // namespace tenon::cuda
