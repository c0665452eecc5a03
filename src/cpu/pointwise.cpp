#include <algorithm>
#include <cstdlib>

#include "cpu/launch.h"
#include "cpu/plane.h"
#include "cpu/tile_program.h"

namespace tenon::cpu {
namespace {

/// The elements in one piece of work for a thread.
constexpr int64_t kPieceSize = 8192;

/// The loop to pair with the columns: one along which a transposed operand is contiguous, if there is one.
size_t choose_rows(const Nest& outer, const Nest::Axis& columns) {
  for (size_t operand = 0; operand < outer.operand_count; ++operand) {
    if (std::abs(columns.strides[operand]) <= 1) continue;
    for (size_t axis = 0; axis < outer.axes.size(); ++axis) {
      if (outer.axes[axis].strides[operand] == 1) return axis;
    }
  }
  return outer.axes.size() - 1;
}

}  // namespace

LaunchPointer bind(const ir::Pointwise& op, const Site& site) {
  const std::vector<View> operands = site.operands();
  Nest outer = Nest::over(operands).in_order_of(site.inputs.size());
  const Nest::Axis columns = outer.take();
  const Plane plane(outer.take(choose_rows(outer, columns)), columns, operands);
  const bool is_transposed =
      std::any_of(columns.strides.begin(), columns.strides.end(), [](int64_t s) { return std::abs(s) > 1; });
  const int64_t width =
      std::min(columns.extent, kPieceSize / (is_transposed ? std::min<int64_t>(plane.rows.extent, 64) : 1));
  const int64_t height = std::min(plane.rows.extent, kPieceSize / width);
  const TileProgram program(op.program, types_of(site.inputs), types_of(site.outputs));

  const int64_t across = divide_up(columns.extent, width);
  const int64_t per_plane = across * divide_up(plane.rows.extent, height);
  return make_launch([=, pool = site.pool](const Arguments& arguments) {
    const int64_t cycles = width * height * program.cost() / 16;
    pool->for_ranges(outer.size() * per_plane, cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      TileRunner runner(program);
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t row = piece % per_plane / across * height;
        const int64_t column = piece % across * width;
        for (size_t i = 0; i < outer.operand_count; ++i) {
          runner.operand(i) =
              plane.matrix(i, arguments.operands[i], outer.offset(i, piece / per_plane), row, column);
        }
        runner.run(std::min(height, plane.rows.extent - row), std::min(width, plane.columns.extent - column));
      }
    });
  });
}

}  // namespace tenon::cpu
