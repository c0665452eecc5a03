// Softmax and Norm. Rows that fit the first cache are done one at a time; all else is reductions and a
// pointwise pass.

#include <algorithm>
#include <cstdlib>

#include "cpu/chain.h"
#include "cpu/formula.h"
#include "cpu/plane.h"
#include "cpu/reduction.h"
#include "cpu/tile_program.h"

namespace tenon::cpu {
namespace {

using ir::ScalarOp;
using Buffer = Chain::Buffer;

constexpr int64_t kMaxRowLength = 8192;
/// Short rows are taken together up to this many elements.
constexpr int64_t kBatchSize = 2048;

bool has_short_rows(const Site& site, const ir::Axes& axes) {
  const Nest row = Nest::over(site.operands(), axes);
  return ir::register_type(site.inputs[0].type) == DataType::float32 && row.axes.size() == 1 &&
         row.axes[0].strides[0] == 1 && row.size() <= kMaxRowLength;
}

/// `transform(out, in, length)` makes each row's operand 0 of `tail`.
template <class Transform>
LaunchPointer bind_rows(const Site& site, const ir::Axes& axes, const ir::Program& tail,
                        Transform transform) {
  const std::vector<View> operands = site.operands();
  Nest outer = Nest::over(operands, other_axes(axes, operands[0].rank())).in_order_of(0);
  const Plane plane(outer.take(), Nest::over(operands, axes).take(), operands);
  const int64_t length = plane.columns.extent;
  const int64_t height = std::clamp<int64_t>(kBatchSize / length, 1, plane.rows.extent);
  const int64_t per_plane = divide_up(plane.rows.extent, height);

  std::vector<DataType> types = types_of(site.inputs);
  const Loop widen =
      types[0] == DataType::float32 ? nullptr : vector_kernels().float_cast(types[0], DataType::float32);
  types[0] = DataType::float32;
  const TileProgram program(tail.empty() ? ir::copy_program(types[0]) : tail, types, types_of(site.outputs));
  return make_launch([=, pool = site.pool](const Arguments& arguments) {
    const bool skips_rows = arguments.row_ends != nullptr && outer.size() == 1;
    const int64_t pieces = skips_rows ? divide_up(*arguments.row_ends, height) : outer.size() * per_plane;
    pool->for_ranges(pieces, height * (60 + length), [&](int64_t begin, int64_t end, int) {
      TileRunner runner(program);
      alignas(64) float rows[kMaxRowLength];
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t first = piece % per_plane * height;
        const int64_t count = std::min(height, plane.rows.extent - first);
        for (size_t i = 0; i < outer.operand_count; ++i) {
          runner.operand(i) =
              plane.matrix(i, arguments.operands[i], outer.offset(i, piece / per_plane), first, 0);
        }
        const Strided input = std::exchange(runner.operand(0), {rows, length, 1});
        for (int64_t row = 0; row < count; ++row) {
          float* const out = rows + row * length;
          const void* const in = advance(input.data, row * input.row_stride * plane.element_sizes[0]);
          if (widen != nullptr) widen(out, in, nullptr, nullptr, length);
          transform(out, widen != nullptr ? out : static_cast<const float*>(in), length);
        }
        runner.run(count, length);
      }
    });
  });
}

Buffer add_reduction(Chain& chain, const ir::Reduce& op, const Chain::Buffers& inputs,
                     const ir::Program& term) {
  View view = inputs[0].view;
  for (const int axis : op.axes) view.shape[axis] = 1;
  Buffer result = chain.temporary(dense_like(view, ir::register_type(view.type)));
  chain.add(inputs, result, [&](const Site& site) { return bind_reduction(op, term, site); });
  return result;
}

/// Reduces `term` of the inputs into a temporary, applies `finish` to that, and gives it with the inputs'
/// shape.
Buffer add_statistic(Chain& chain, const ir::Reduce& op, const Chain::Buffers& inputs,
                     const ir::Program& term, const ir::Program& finish = {}) {
  // In channels-last order, the channels of a group are a short innermost axis. Reducing it last, and
  // repeating the result along it, lets the large passes run along all channels.
  const View& x = inputs[0].view;
  ir::Reduce large{op.kind};
  ir::Reduce small{op.kind};
  for (const int axis : op.axes) {
    (x.strides[axis] == 1 && x.shape[axis] > 1 && x.shape[axis] < kLongRun ? small : large)
        .axes.push_back(axis);
  }
  const bool has_two_stages = !small.axes.empty() && Nest::over({x}, large.axes).size() >= 16;
  const Buffer partial = add_reduction(chain, has_two_stages ? large : op, inputs, term);
  const ir::Program copy = ir::copy_program(partial.view.type);
  if (has_two_stages || !finish.empty()) {
    const Buffer whole = has_two_stages ? add_reduction(chain, small, {partial}, copy) : partial;
    chain.add({whole.viewed_as(broadcast_view(whole.view, partial.view.shape))}, partial,
              finish.empty() ? copy : finish);
  }
  return partial.viewed_as(broadcast_view(partial.view, x.shape));
}

}  // namespace

LaunchPointer bind(const ir::Softmax& op, const Site& site) {
  const ir::Axes axes = {op.axis};
  if (has_short_rows(site, axes)) {
    return bind_rows(site, axes, {}, [op](float* out, const float* in, int64_t length) {
      vector_kernels().softmax(out, in, length, op.logarithm);
    });
  }
  Chain chain(site);
  const Buffer x = chain.input(0);
  const Buffer largest = add_statistic(chain, {ir::Reduction::max, axes}, {x}, ir::copy_program(x.view.type));
  Formula formula(ir::register_type(x.view.type));
  const int shifted = formula.apply(ScalarOp::sub, formula.operand(0), formula.operand(1));
  const int weight = formula.apply(ScalarOp::exp, shifted);
  const Buffer total = add_statistic(chain, {ir::Reduction::sum, axes}, {x, largest}, formula.giving(weight));
  const int divisor = formula.operand(2);
  const int result = op.logarithm
                         ? formula.apply(ScalarOp::sub, shifted, formula.apply(ScalarOp::log, divisor))
                         : formula.apply(ScalarOp::div, weight, divisor);
  chain.add({x, largest, total}, chain.output(), formula.giving(result));
  return chain.finish();
}

LaunchPointer bind(const ir::Norm& op, const Site& site) {
  const int rank = site.inputs[0].rank();
  const ir::Axes axes = axis_range(rank - op.axis_count, rank);
  if (has_short_rows(site, axes)) {
    const auto epsilon = static_cast<float>(op.epsilon);
    return bind_rows(site, axes, op.tail,
                     [=, centered = op.centered](float* out, const float* in, int64_t length) {
                       vector_kernels().normalize(out, in, length, epsilon, centered);
                     });
  }
  Chain chain(site);
  const DataType type = ir::register_type(site.inputs[0].type);
  const ir::Reduce mean{ir::Reduction::mean, axes};
  Chain::Buffers inputs = {chain.input(0)};
  Formula formula(type);
  int deviation = formula.operand(0);
  if (op.centered) {
    inputs.push_back(add_statistic(chain, mean, inputs, formula.giving(deviation)));
    deviation = formula.apply(ScalarOp::sub, deviation, formula.operand(1));
  }
  Formula factor(type);
  const int padded = factor.apply(ScalarOp::add, factor.operand(0), factor.real(op.epsilon));
  const int root = factor.apply(ScalarOp::sqrt, padded);
  const int inverse = factor.apply(ScalarOp::div, factor.real(1), root);
  const int square = formula.apply(ScalarOp::mul, deviation, deviation);
  inputs.push_back(add_statistic(chain, mean, inputs, formula.giving(square), factor.giving(inverse)));

  const int last = static_cast<int>(inputs.size()) - 1;
  const int normalized = formula.apply(ScalarOp::mul, deviation, formula.operand(last));
  chain.add(chain.inputs_from(1, inputs), chain.output(),
            formula.giving(formula.then(normalized, op.tail, last)));
  return chain.finish();
}

}  // namespace tenon::cpu
