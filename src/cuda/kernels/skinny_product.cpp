// Products of a few rows, on device/skinny_product.cuh: decoding, classifiers and squeeze-and-excite blocks.

#include <algorithm>
#include <cmath>

#include "cuda/kernels/kernels.h"
#include "cuda/kernels/product_problem.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kMaxRows = 64;

KernelPointer skinny_kernel(const KernelSpec& spec, Toolbox& toolbox, const ProductProblem& problem,
                            int columns, const std::string& name) {
  // Enough warps for each output to have a thread, and for the weights to fit in registers.
  const int warps = std::clamp<int64_t>(ceil_div(problem.channels * columns, 32 * 160), columns / 4, 16);
  const DataType type = spec.inputs[0].type;
  const AxisGroups matrix = AxisGroups::trailing(2, 1);

  SourceWriter writer(spec, toolbox);
  writer.line("using Element = {};", type_name(type));
  writer.constant("kColumns", columns);
  writer.constant("kWarps", warps);
  writer.constant("kDepth", static_cast<int>(problem.channels));
  writer.constant("kRightIsWeight", spec.inputs[1].is_weight);
  writer.size_function("rows", problem.rows);
  writer.size_function("columns", problem.columns);
  writer.read_function("left", {0, {type, {problem.rows, problem.channels}, {problem.left_pitch, 1}}, matrix},
                       8);
  writer.read_function("right",
                       {1, {type, {problem.columns, problem.channels}, {problem.right_pitch, 1}}, matrix}, 8);
  Tail::of_product(spec).write(writer, 1);
  write_moments(writer, spec);
  writer.include("warp_matrix");
  writer.include("skinny_product");
  return writer.finish(name, [=](ir::SymbolValues symbols) -> std::optional<Geometry> {
    const int64_t rows = problem.rows.evaluate(symbols);
    if (rows > kMaxRows) return std::nullopt;
    return Geometry{ceil_div(rows, 8) * ceil_div(problem.columns, columns), warps * 32};
  });
}

}  // namespace

Tactics skinny_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const std::optional<ProductProblem> problem = product_problem(spec);
  if (!toolbox.gpu.multiplies_tiles(spec.inputs[0].type) || !is_16_bit_float(spec.inputs[0].type) ||
      !problem || problem->has_window || problem->channels % 8 != 0 || problem->channels > 1 << 20)
    return {};
  Tactics tactics;
  for (const int columns : {16, 32}) {
    if (ir::epilogue_of(spec.op)->stores_moments && columns != ir::kMomentColumns) continue;
    const std::string name = format("skinny_{}", columns);
    tactics.push_back({name,
                       [=, &spec, &toolbox] { return skinny_kernel(spec, toolbox, *problem, columns, name); },
                       [rows = problem->rows](ir::SymbolValues symbols) {
                         return rows.evaluate(symbols) <= kMaxRows ? 0.0 : INFINITY;
                       }});
  }
  return tactics;
}

}  // namespace tenon::cuda
