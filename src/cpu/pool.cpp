#include <algorithm>

#include "cpu/chain.h"
#include "cpu/formula.h"
#include "cpu/window.h"

namespace tenon::cpu {
namespace {

int64_t divisor_of(const ir::Pool& op, const Region& region) {
  if (op.kind != ir::Reduction::mean) return 1;
  return op.counts_padding ? region.padded_taps : std::ssize(region.segments);
}

LaunchPointer bind_floats(const ir::Pool& op, const std::vector<Region>& regions, const Site& site) {
  return make_launch([=, pool = site.pool, channels = site.outputs[0].shape[1]](const Arguments& arguments) {
    for (const Region& region : regions) {
      const int64_t taps = std::ssize(region.segments);
      pool->for_ranges(region.positions.size(), taps * (2 + channels / 8),
                       [&](int64_t begin, int64_t end, int) {
                         constexpr int64_t kRows = 128;
                         int64_t input_rows[kRows];
                         int64_t output_rows[kRows];
                         for (int64_t first = begin; first < end; first += kRows) {
                           const int64_t rows = std::min(kRows, end - first);
                           region.positions.list_offsets(0, first, rows, 0, input_rows);
                           region.positions.list_offsets(1, first, rows, region.output_offset, output_rows);
                           vector_kernels().pool({.left = arguments.operands[0],
                                                  .left_rows = input_rows,
                                                  .segments = region.segments.data(),
                                                  .segment_count = taps,
                                                  .out = arguments.operands[1],
                                                  .out_rows = output_rows,
                                                  .rows = rows,
                                                  .columns = channels},
                                                 op.kind == ir::Reduction::max,
                                                 static_cast<float>(divisor_of(op, region)));
                         }
                       });
    }
  });
}

/// Pools a region as a reduction over a view of the input that has the window's taps as extra axes.
void add_reduction(const ir::Pool& op, const Window& window, const Region& region,
                   const Chain::Buffer& result, Chain& chain) {
  const Chain::Buffer input = chain.input(0);
  View taps{input.view.type, {input.view.shape[1]}, {1}};
  View out{result.view.type, taps.shape, {1}};
  for (const Nest::Axis& axis : region.positions.axes) {
    taps.shape.push_back(axis.extent);
    taps.strides.push_back(axis.strides[0]);
    out.strides.push_back(axis.strides[1]);
  }
  out.shape = taps.shape;
  ir::Reduce reduce{op.kind == ir::Reduction::mean ? ir::Reduction::sum : op.kind};
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    reduce.axes.push_back(taps.rank());
    taps.shape.push_back(region.tap_extents[axis]);
    taps.strides.push_back(window.dilations[axis] * input.view.strides[axis + 2]);
  }
  out.shape.resize(taps.rank(), 1);
  out.strides.resize(taps.rank());
  const Chain::Buffer part = result.viewed_as(out, region.output_offset);
  chain.add({input.viewed_as(taps, region.segments.empty() ? 0 : region.segments[0].left)}, part,
            [&](const Site& site) { return bind(reduce, site); });
  if (op.kind != ir::Reduction::mean) return;
  Formula formula(out.type);
  const int sum = formula.operand(0);
  chain.add({part}, part,
            formula.giving(formula.apply(ir::ScalarOp::div, sum, formula.integer(divisor_of(op, region)))));
}

}  // namespace

LaunchPointer bind(const ir::Pool& op, const Site& site, ir::SymbolValues symbols) {
  const Window window(op.window, symbols, false);
  const DataType type = site.inputs[0].type;
  Chain chain(site);
  if (ir::register_type(type) == DataType::float32) {
    chain.add({chain.converted(chain.input(0), DataType::float32)}, chain.result(DataType::float32),
              [&](const Site& step) {
                return bind_floats(op, find_regions(window, step.inputs[0], step.outputs[0]), step);
              });
  } else {
    const Chain::Buffer result = chain.result(type);
    for (const Region& region : find_regions(window, site.inputs[0], result.view))
      add_reduction(op, window, region, result, chain);
  }
  return chain.finish();
}

}  // namespace tenon::cpu
