// Products and convolutions on device/hopper_product.cuh.

#include <algorithm>

#include "cuda/kernels/hopper_tiling.h"
#include "cuda/kernels/kernels.h"
#include "cuda/kernels/product_problem.h"
#include "cuda/kernels/tensor_map.h"
#include "cuda/kernels/warpgroup.h"
#include "cuda/kernels/window.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

struct Problem : ProductProblem {
  DataType type;

  int64_t k_steps() const { return taps * ceil_div(channels, box_depth(type)); }
  ProductSize size(ir::SymbolValues symbols) const { return {rows.evaluate(symbols), columns, k_steps()}; }
};

// A one-dimensional convolution is one over images of a single line.
ImageLayout image_of(const KernelSpec& spec, ir::SymbolValues symbols) {
  const ir::Window& window = window_of(spec.op);
  const Dims input = ir::evaluate(spec.inputs[0].shape, symbols);
  ImageLayout image{spec.inputs[0].type, input[0], input[1], {1, 1}, {}, {1, 1}};
  for (size_t i = 0; i < window.size.size(); ++i) {
    const size_t a = window.size.size() - 1 - i;
    image.size.at(i) = input[a + 2];
    image.strides.at(i) = window.strides[a];
    image.first_corner.at(i) = -window.pads_before[a].evaluate(symbols);
    const int64_t travel = (spec.outputs[0].shape[a + 2].evaluate(symbols) - 1) * window.strides[a];
    image.last_corner.at(i) = image.first_corner.at(i) + travel - (input[a + 2] - 1);
    if ((window.size[a] - 1) * window.dilations[a] > 255) image.strides.at(i) = 0;
  }
  // The stride of an axis whose extent is 1 means nothing, yet the copy engine wants a valid one.
  const Dims strides = ir::evaluate(spec.inputs[0].strides, symbols);
  image.pitches = {image.size[0] > 1 ? strides.back() : input[1], image.size[1] > 1 ? strides[2] : input[1],
                   input[0] > 1 ? strides[0] : input[1]};
  return image;
}

// How many bands of 32 columns can have their tail's inputs in registers beside the accumulators.
int early_bands(const Tail& tail, const HopperTiling& tiling) {
  int per_band = 1;
  for (const Access& input : tail.inputs) {
    const bool varies_by_row = input.rows.size() > 1 || input.rows[0].stride != 0;
    per_band += 2 * static_cast<int>(byte_size(input.type)) * (varies_by_row ? tiling.group_rows / 32 : 1);
  }

  return std::clamp(
      (tiling.registers() - tiling.accumulators() - (tail.takes_statistics ? 48 : 40)) / per_band, 1,
      tiling.columns / 32);
}

KernelPointer hopper_kernel(const KernelSpec& spec, Toolbox& toolbox, const Problem& problem,
                            const HopperTiling& tiling) {
  const Tail tail = Tail::of_product(spec);
  const int width = problem.columns % 32 == 0 ? 8 : tail.width_up_to(2);

  SourceWriter writer(spec, toolbox, SourceWriter::Sizes::parameters);
  writer.use_tensor_maps();
  writer.line("#define IS_CONVOLUTION {:d}", problem.has_window);
  writer.line("using Sum = {};", type_name(sum_type(spec)));
  writer.constant("kStepK", box_depth(problem.type));
  writer.constant("kGroups", tiling.groups);
  writer.constant("kGroupRows", tiling.group_rows);
  writer.constant("kTileColumns", tiling.columns);
  writer.constant("kTakesTurns", tiling.takes_turns);
  writer.constant("kSplit", tiling.split);
  writer.constant("kShare", tiling.share);
  writer.constant("kThreads", tiling.threads());
  writer.constant("kMovesRegisters", tiling.moves_registers());
  writer.constant("kRegisters", tiling.registers());
  writer.constant("kBlocksPerProcessor", tiling.moves_registers() ? 1 : 2);
  writer.constant("kEarlyBands", early_bands(tail, tiling));
  writer.constant("kRightIsWeight", spec.inputs[1].is_weight);
  writer.size_function("rows", problem.rows);
  writer.live_rows_function(problem.rows);
  writer.size_function("columns", problem.columns);
  writer.size_function("channels", problem.channels);
  writer.size_function("k_steps", problem.k_steps());
  if (problem.has_window) {
    write_window_axes(writer, spec);
    writer.constant("kAxes", static_cast<int>(window_of(spec.op).size.size()));
  }
  write_warpgroup_product(writer, "multiply", tiling.columns, spec, Factors::in_memory);
  tail.write(writer, width);
  write_moments(writer, spec);
  writer.include("cluster");
  writer.include("hopper");
  writer.include("hopper_product");

  return writer.finish(
      tiling.kernel_name(), [=, gpu = toolbox.gpu](ir::SymbolValues symbols) -> std::optional<Geometry> {
        const ProductSize size = problem.size(symbols);
        const MatrixLayout left{problem.type, size.rows, problem.channels,
                                problem.left_pitch.evaluate(symbols)};
        const MatrixLayout right{problem.type, size.columns, problem.taps * problem.channels,
                                 problem.right_pitch.evaluate(symbols)};
        const std::optional<ImageLayout> image =
            problem.has_window ? std::optional(image_of(spec, symbols)) : std::nullopt;
        if (size.rows > 1 << 30 || tiling.tiles(size) > 1 << 27 || left.pitch <= 0 || right.pitch <= 0 ||
            (image && !is_describable(*image))) {
          return std::nullopt;
        }
        return Geometry{tiling.blocks(size, gpu),
                        tiling.threads(),
                        tiling.shared_bytes(tiling.stages(size, gpu)),
                        tiling.split * tiling.share,
                        [=](const native::Arguments& arguments) -> TensorMaps {
                          const auto map_right = width == 8 ? interleaved_matrix_map : matrix_map;
                          return {image ? window_map(arguments.operands[0], *image, tiling.rows())
                                        : matrix_map(arguments.operands[0], left, tiling.rows()),
                                  map_right(arguments.operands[1], right, tiling.columns / tiling.share)};
                        },
                        spec.inputs[1].is_weight
                            ? byte_size(right.type, (right.rows - 1) * right.pitch + right.depth)
                            : 0};
      });
}

}  // namespace

Tactics hopper_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const DataType type = spec.inputs[0].type;
  const bool has_instruction = is_16_bit_float(type) || bit_width(type) == 8 ||
                               (type == DataType::float32 && toolbox.options.allows_tf32);
  const std::optional<ProductProblem> found = product_problem(spec);
  if (!toolbox.gpu.is_hopper() || !has_instruction || !found) return {};
  const Problem problem{*found, type};
  const int operations = std::min<int>(epilogue_program(spec).code.size(), 16);
  Tactics tactics;
  for (const HopperTiling& tiling : hopper_tilings()) {
    if (tiling.stage_limit(toolbox.gpu) < 2 || problem.k_steps() < tiling.split) continue;
    tactics.push_back(
        {tiling.kernel_name() + (tiling.leaves_room ? "_half" : ""),
         [&spec, &toolbox, problem, tiling] { return hopper_kernel(spec, toolbox, problem, tiling); },
         [gpu = toolbox.gpu, problem, tiling, operations](ir::SymbolValues symbols) {
           return tiling.estimate(problem.size(symbols), operations, gpu);
         }});
    // If only skinny kernels win, more rows must not fall to the plain one, where no library can take over.
    tactics.back().is_fallback =
        (uses_moments(spec) || spec.has_packed_rows) && tactics.back().name == "hopper_2x64x128";
  }
  return tactics;
}

}  // namespace tenon::cuda
