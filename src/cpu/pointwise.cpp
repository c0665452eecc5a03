#include <algorithm>
#include <cstdlib>

#include "cpu/chain.h"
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
  // Otherwise the next one, unless that leaves too little to pay for a tile.
  if (outer.axes.empty() || outer.axes.back().extent * columns.extent >= 128) return outer.axes.size() - 1;
  return std::ranges::max_element(outer.axes, {}, &Nest::Axis::extent) - outer.axes.begin();
}

/// A short innermost loop is slow. If only small inputs keep it from joining the next one, as the parameters
/// of a group norm do, this gives a launch that first spells them out along both. Otherwise it gives null.
LaunchPointer bind_with_longer_rows(const ir::Pointwise& op, const Site& site, const Nest& nest) {
  const int rank = static_cast<int>(nest.axes.size());
  if (rank < 3 || site.outputs.size() > 1 || nest.size() < 2048) return nullptr;
  const Nest::Axis& inner = nest.axes[rank - 1];
  const Nest::Axis& next = nest.axes[rank - 2];
  const auto continues = [&](size_t operand) {
    return next.strides[operand] == inner.strides[operand] * inner.extent;
  };
  if (inner.extent >= 64 || inner.extent * next.extent > 2048 || !continues(site.inputs.size()))
    return nullptr;

  Chain chain(site);
  const auto in_loops = [&](const Chain::Buffer& buffer) {
    View view{buffer.view.type};
    for (const Nest::Axis& axis : nest.axes) {
      view.shape.push_back(axis.extent);
      view.strides.push_back(axis.strides[buffer.operand]);
    }
    return buffer.viewed_as(view);
  };
  Chain::Buffers inputs;
  for (size_t i = 0; i < site.inputs.size(); ++i) {
    Chain::Buffer& input = inputs.emplace_back(in_loops(chain.input(i)));
    if (continues(i)) continue;
    View distinct = input.view;
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
    }
    if (distinct.size() * 16 > nest.size()) return nullptr;
    const Chain::Buffer copy = chain.temporary(dense_view(distinct.type, distinct.shape));
    chain.add_copy(input.viewed_as(distinct), copy);
    input = copy.viewed_as(broadcast_view(copy.view, input.view.shape));
  }
  chain.add(inputs, in_loops(chain.output()), op.program);
  return chain.finish();
}

}  // namespace

LaunchPointer bind(const ir::Pointwise& op, const Site& site) {
  const std::vector<View> operands = site.operands();
  Nest outer = Nest::over(operands).in_order_of(site.inputs.size());
  if (LaunchPointer launch = bind_with_longer_rows(op, site, outer)) return launch;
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
