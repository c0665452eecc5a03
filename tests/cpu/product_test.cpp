#include <algorithm>
#include <cmath>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

using ir::ScalarOp;

/// Dense values of an array, for the inner loops of a reference.
std::vector<double> values_of(const Array& array) {
  std::vector<double> values;
  for_each_index(array.shape, [&](const Dims& index) { values.push_back(array.at(index)); });
  return values;
}

class Products : public KernelTest {
 protected:
  DataType factor_type() {
    using enum DataType;
    return pick(0, 3) > 0 ? any_floating_type() : one_of({int8, uint8, int32, int64});
  }

  /// Sometimes a slice of a larger tensor.
  Array make_part(DataType type, const Dims& shape, Layout layout) {
    const int64_t axis = pick(0, std::ssize(shape) - 1);
    const int64_t margin = one_of({0, 0, 1, 4});
    Dims whole = shape;
    whole[axis] += margin;
    Array part = make(type, whole, layout);
    part.shape = shape;
    part.offset += pick(0, margin) * part.strides[axis];
    return part;
  }

  Array make_factor(DataType type, const Dims& shape, Layout layout, bool may_be_part = false) {
    Array factor = may_be_part ? make_part(type, shape, layout) : make(type, shape, layout);
    if (bit_width(type) == 8) fill(factor, 0, 255);
    return factor;
  }

  Array make_right(const Array& left, const Dims& shape, bool is_weight, Layout otherwise) {
    const DataType type =
        bit_width(left.type()) == 8 ? one_of({DataType::int8, DataType::uint8}) : left.type();
    Array right = make_factor(type, shape, is_weight ? Layout::readable : otherwise);
    right.is_weight = is_weight;
    return right;
  }

  /// Adds a random epilogue to `op`, runs it, and compares with `product`, a sum of `depth` terms.
  template <class Op>
  void check(Op op, std::vector<Array> inputs, const Dims& shape, Layout layout, int64_t depth,
             const std::function<double(const Dims&)>& product) {
    const DataType factor = inputs[0].type();
    const DataType sum = bit_width(factor) == 8 ? DataType::int32 : ir::register_type(factor);
    const DataType stored = bit_width(factor) == 16 && flip() ? factor : sum;
    const size_t channel_axis = layout == Layout::dense ? shape.size() - 1 : 1;
    ir::Epilogue& epilogue = op.epilogue = {flip(), flip()};
    if (epilogue.has_bias)
      inputs.push_back(make(one_of({stored, sum}), {shape[channel_axis]}, Layout::dense));
    if (epilogue.has_residual) inputs.push_back(make(stored, shape, layout));
    const ScalarOp tail =
        one_of({ScalarOp::operand, ScalarOp::relu, ScalarOp::abs, ScalarOp::max, ScalarOp::max});
    if (tail != ScalarOp::operand) epilogue.tail = {{{ScalarOp::operand, sum}, {tail, sum}}, {1}};
    if (tail == ScalarOp::max) {
      epilogue.tail = {{{ScalarOp::operand, sum}, {ScalarOp::operand, sum, {1}}, {tail, sum, {0, 1}}}, {2}};
      Array& extra = inputs.emplace_back(make(stored, shape, one_of({layout, layout, Layout::readable})));
      // Often one value for each channel or for each position, as scales are.
      const int64_t kind = pick(0, 2);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (kind == (axis == channel_axis ? 1 : 2)) extra.strides[axis] = 0;
      }
    }
    const Array out = epilogue.has_residual ? make(stored, shape, layout) : make_part(stored, shape, layout);
    run(op, inputs, {out});
    SCOPED_TRACE(tactic());
    const auto reference = [&](const Dims& index) {
      double value = product(index);
      if (epilogue.has_bias) value += inputs[epilogue.bias_input()].at({index[channel_axis]});
      if (epilogue.has_residual) value += inputs[epilogue.residual_input()].at(index);
      if (tail == ScalarOp::relu) return std::max(value, 0.0);
      if (tail == ScalarOp::max) return std::max(value, inputs.back().at(index));
      return tail == ScalarOp::abs ? std::abs(value) : value;
    };
    // Winograd's transforms cost about one decimal digit.
    const double growth = tactic().starts_with("winograd") ? 20 : 2;
    expect_values(out, reference, 2 + growth * std::sqrt(depth));
  }

  void check_matmul(DataType type, Dims batch, int64_t rows, int64_t depth, int64_t columns) {
    const auto matrix = [&](int64_t height, int64_t width) {
      Dims shape = batch;
      shape.insert(shape.end(), {height, width});
      return shape;
    };
    const size_t rank = batch.size() + 2;
    const bool is_shared = batch.empty() || flip();
    const bool is_turned = !is_shared && flip();
    Array left = make_factor(type, is_turned ? matrix(depth, rows) : matrix(rows, depth),
                             is_shared ? Layout::dense : Layout::rows);
    if (is_turned) left.swap_axes(rank - 2, rank - 1);
    Array right =
        make_right(left, is_shared ? Dims{depth, columns} : matrix(depth, columns), flip(), Layout::rows);
    if (!is_shared && flip()) right.strides[0] = 0;
    const std::vector<double> a = values_of(left);
    const std::vector<double> b = values_of(right);
    check(ir::MatMul{}, {left, right}, matrix(rows, columns), Layout::dense, depth, [&](const Dims& index) {
      int64_t number = 0;
      for (size_t axis = 0; axis < batch.size(); ++axis) number = number * batch[axis] + index[axis];
      const double* row = a.data() + (number * rows + index[rank - 2]) * depth;
      const double* matrix_start = b.data() + (is_shared ? 0 : number * depth * columns);
      const int64_t column = index[rank - 1];
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += row[k] * matrix_start[k * columns + column];
      return sum;
    });
  }

  /// A window and an input shape for it. The output may stop early or run past the pads.
  struct Geometry {
    ir::Window window;
    Dims input;
    Dims output;
  };

  Geometry any_geometry(int64_t channels, int64_t output_channels, bool is_transposed) {
    const int64_t batch = pick(1, 2);
    Geometry geometry{{}, {batch, channels}, {batch, output_channels}};
    const int64_t rank = pick(1, 3);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t size = pick(1, rank == 1 ? 7 : 3);
      const int64_t stride = one_of({1, 1, 2, 3});
      const int64_t dilation = one_of({1, 1, 2});
      const int64_t pads[] = {pick(0, size), pick(0, size)};
      const int64_t extent = pick(1, rank == 1 ? 40 : 14 - 4 * rank + 1) + (rank == 3 ? 1 : 0);
      const int64_t reach = (size - 1) * dilation + 1 - pads[0] - pads[1];
      const int64_t natural = is_transposed ? (extent - 1) * stride + reach : (extent - reach) / stride + 1;
      geometry.window.size.push_back(size);
      geometry.window.strides.push_back(stride);
      geometry.window.dilations.push_back(dilation);
      geometry.window.pads_before.emplace_back(pads[0]);
      geometry.window.pads_after.emplace_back(pads[1]);
      geometry.input.push_back(extent);
      geometry.output.push_back(std::max<int64_t>(natural + one_of({0, 0, 0, 1, -1}), 1));
    }
    return geometry;
  }

  /// Visits each tap of the window at an output index, with the input's index and whether that is inside.
  static void for_each_tap(const Geometry& geometry, const Dims& output, bool is_transposed,
                           const std::function<void(const Dims&, bool)>& visit) {
    const ir::Window& window = geometry.window;
    Dims input = output;
    for_each_index(window.size, [&](const Dims& tap) {
      bool is_inside = true;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t shift = tap[axis] * window.dilations[axis] - window.pads_before[axis].evaluate({});
        const int64_t stride = window.strides[axis];
        int64_t& at = input[axis + 2];
        at = is_transposed ? (output[axis + 2] - shift) / stride : output[axis + 2] * stride + shift;
        is_inside &= at >= 0 && at < geometry.input[axis + 2];
        is_inside &= !is_transposed || at * stride + shift == output[axis + 2];
      }
      visit(input, is_inside);
    });
  }

  template <class Op>
  void check_convolution(DataType type, const Geometry& geometry, int64_t groups, bool is_weight) {
    constexpr bool kIsTransposed = std::is_same_v<Op, ir::ConvTranspose>;
    const int64_t channels = geometry.input[1] / groups;
    const int64_t columns = geometry.output[1] / groups;
    const int64_t taps = element_count(geometry.window.size);
    const int64_t pixels = element_count({geometry.input.begin() + 2, geometry.input.end()});
    Dims shape = kIsTransposed ? Dims{groups * channels, columns} : Dims{groups * columns, channels};
    shape.insert(shape.end(), geometry.window.size.begin(), geometry.window.size.end());
    const Array in = make_factor(type, geometry.input, Layout::channels_last, true);
    const Array filter = make_right(in, shape, is_weight, Layout::channels_last);
    const std::vector<double> x = values_of(in);
    const std::vector<double> w = values_of(filter);
    const auto product = [&](const Dims& index) {
      const int64_t first = index[1] / columns * channels;
      const double* weights =
          w.data() + (kIsTransposed ? first * columns + index[1] % columns : index[1] * channels) * taps;
      double sum = 0;
      for_each_tap(geometry, index, kIsTransposed, [&](const Dims& input, bool is_inside) {
        int64_t at = input[0] * geometry.input[1] + first;
        for (size_t axis = 2; axis < input.size(); ++axis) at = at * geometry.input[axis] + input[axis];
        const double* const values = x.data();
        for (int64_t c = 0; is_inside && c < channels; ++c) {
          sum += values[at + c * pixels] * weights[c * (kIsTransposed ? columns : 1) * taps];
        }
        ++weights;
      });
      return sum;
    };
    check(Op{geometry.window, groups}, {in, filter}, geometry.output, Layout::channels_last, channels * taps,
          product);
  }

  template <class Op>
  void check_any_convolution(DataType type, int64_t channel_multiple = 1) {
    const bool is_depthwise = pick(0, 3) == 0;
    const int64_t groups = is_depthwise ? pick(2, 80) : one_of({1, 1, 2, 3});
    const int64_t channels =
        is_depthwise ? 1 : channel_multiple * pick(1, one_of({4, 90}) / channel_multiple);
    const int64_t columns = is_depthwise ? 1 : pick(1, groups == 1 ? 80 : 20);
    const Geometry geometry =
        any_geometry(groups * channels, groups * columns, std::is_same_v<Op, ir::ConvTranspose>);
    check_convolution<Op>(type, geometry, groups, pick(0, 3) > 0);
  }
};

TEST_P(Products, MatMul) {
  Dims batch(pick(0, 2));
  for (int64_t& extent : batch) extent = pick(1, 3);
  check_matmul(factor_type(), batch, pick(1, 20), pick(0, 40), pick(1, 90));
}

TEST_P(Products, MatMulOfManyBlocks) {
  Dims sizes = {pick(1, 12), pick(1, 12), pick(1, 12)};
  sizes[GetParam() % 3] = pick(500, 1200);
  // As in a recurrent layer, whose second run reads the weights backwards.
  if (GetParam() % 20 == 0) sizes = {pick(1, 3), 200, pick(700, 800)};
  check_matmul(GetParam() % 20 == 0 ? DataType::float32 : factor_type(), {}, sizes[0], sizes[1], sizes[2]);
}

/// Chains that an Activation can express, and ones that nearly look so.
TEST_P(Products, ClampingTails) {
  using enum ScalarOp;
  ir::MatMul op{{.tail = {{{operand}}}}};
  std::vector<ir::Instruction>& code = op.epilogue.tail.code;
  const std::vector<ScalarOp> hard_swish = {mul, add, max, min, operand, div};
  for (const ScalarOp usual : hard_swish) {
    if (pick(0, 3) == 0) continue;
    const ScalarOp chosen = pick(0, 5) > 0 ? usual : one_of({mul, add, sub, max, min, relu, operand});
    const int last = static_cast<int>(code.size()) - 1;
    code.push_back({literal, DataType::float32, {}, one_of({-1.0, 0.25, 1.5})});
    ir::Instruction step{
        chosen == operand ? mul : chosen, DataType::float32, {last, chosen == operand ? 0 : last + 1}};
    if (chosen != relu && chosen != div && flip()) std::swap(step.arguments[0], step.arguments[1]);
    code.push_back(step);
  }
  op.epilogue.tail.results = {static_cast<int>(code.size()) - 1};
  const Array left = make(DataType::float32, {9, 1}, Layout::dense);
  const Array right = make(DataType::float32, {1, 21}, Layout::dense);
  const Array out = make(DataType::float32, {9, 21}, Layout::dense);
  run(op, {left, right}, {out});
  const auto reference = [&](const Dims& index) {
    std::vector<ir::Number> values = {{left.at({index[0], 0}) * right.at({0, index[1]})}};
    for (size_t i = 1; i < code.size(); ++i) {
      const ir::Number read[] = {values[code[i].arguments[0]], values[code[i].arguments[1]]};
      values.push_back(code[i].op == literal ? ir::Number{code[i].real}
                                             : ir::compute(code[i].op, DataType::float64,
                                                           std::span(read).first(arity(code[i].op))));
    }
    return values.back().real;
  };
  expect_values(out, reference, 8);
}

TEST_P(Products, Conv) { check_any_convolution<ir::Conv>(factor_type()); }

/// Processors have dot-product instructions for these, if the summed axis fills whole words.
TEST_P(Products, NarrowFactors) {
  const DataType type = one_of({DataType::bfloat16, DataType::uint8, DataType::uint8});
  check_matmul(type, {}, pick(1, 20), 4 * pick(1, one_of({9, 9, 1100})), pick(1, 70));
  check_any_convolution<ir::Conv>(type, 4);
  check_any_convolution<ir::ConvTranspose>(type, 4);
}

/// oneDNN takes these where it has the instructions, and may refuse the weights' layout at other extents.
TEST_P(Products, MatMulAwayFromItsTypicalRows) {
  const DataType type = one_of({DataType::bfloat16, DataType::int8});
  const int64_t rows = one_of({1, 2, 7, 33});
  const int64_t depth = 2 * pick(0, 40) + 1;
  const int64_t columns = one_of({1, 2, 17, 70});
  const Array left = make(type, {rows, depth}, Layout::dense);
  Array right = make(type, {depth, columns}, Layout::dense);
  right.is_weight = true;
  const Array out = make(ir::sum_type(type), {rows, columns}, Layout::dense);
  run(ir::MatMul{}, {left, right}, {out}, one_of({1, 2, 300}));
  SCOPED_TRACE(tactic());
  const auto reference = [&](const Dims& index) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += left.at({index[0], k}) * right.at({k, index[1]});
    return sum;
  };
  expect_values(out, reference, 2 + 2 * std::sqrt(depth));
}

TEST_P(Products, Winograd) {
  Geometry geometry{{{3, 3}, {1, 1}, {1, 1}, {pick(0, 2), pick(0, 2)}, {1, 1}}};
  const bool is_large = GetParam() % 10 == 0;
  geometry.output = {pick(1, 2), pick(16, is_large || flip() ? 20 : 70), pick(9, 12),
                     is_large ? pick(40, 50) : pick(9, 12)};
  geometry.input = {geometry.output[0], pick(16, 40), geometry.output[2] + pick(-1, 2),
                    geometry.output[3] + pick(-1, 2)};
  // A large filter that serves few tiles is transformed on the way.
  if (GetParam() % 30 == 1) {
    geometry.output = {1, pick(65, 70), 13, 13};
    geometry.input = {1, pick(257, 260), 13, 13};
  }
  check_convolution<ir::Conv>(one_of({DataType::float32, DataType::float16}), geometry, 1, true);
  EXPECT_TRUE(tactic().starts_with("winograd")) << tactic();
}

TEST_P(Products, EightBitSumsAreExactBeyondFloatPrecision) {
  const Dims shape = {pick(1, 5), pick(750, 775) * 4 + pick(0, 1), 1, 1};
  const bool is_conv = flip();
  Array in = make(one_of({DataType::int8, DataType::uint8}), is_conv ? shape : Dims{shape[0], shape[1]},
                  Layout::dense);
  Array weights = make(DataType::int8, is_conv ? Dims{3, shape[1], 1, 1} : Dims{shape[1], 3}, Layout::dense);
  const int64_t largest = is_signed(in.type()) ? 127 : 255;
  fill(in, largest, largest);
  fill(weights, 127, 127);
  weights.is_weight = true;
  const Array out =
      make(DataType::int32, is_conv ? Dims{shape[0], 3, 1, 1} : Dims{shape[0], 3}, Layout::dense);
  run(is_conv ? ir::Op(ir::Conv{{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}}) : ir::MatMul{}, {in, weights},
      {out});
  SCOPED_TRACE(tactic());
  expect_values(out, [&](const Dims&) { return shape[1] * largest * 127; });
}

TEST_P(Products, ConvTranspose) { check_any_convolution<ir::ConvTranspose>(factor_type()); }

TEST_P(Products, Pool) {
  const int64_t channels = pick(1, 40);
  const Geometry geometry = any_geometry(channels, channels, false);
  const ir::Pool op{one_of({ir::Reduction::max, ir::Reduction::sum, ir::Reduction::mean}), geometry.window,
                    flip()};
  Array in = make_part(any_floating_type(), geometry.input, Layout::channels_last);
  in.set(Dims(in.shape.size()), std::nan(""));
  const Array out = make_part(in.type(), geometry.output, Layout::channels_last);
  run(op, {in}, {out});
  const auto reference = [&](const Dims& index) {
    double largest = -HUGE_VAL;
    double sum = 0;
    double count = 0;
    for_each_tap(geometry, index, false, [&](const Dims& input, bool is_inside) {
      bool is_counted = is_inside || op.counts_padding;
      for (size_t axis = 2; axis < input.size(); ++axis) {
        is_counted &= input[axis] < in.shape[axis] + op.window.pads_after[axis - 2].evaluate({});
      }
      count += is_counted ? 1 : 0;
      sum += is_inside ? in.at(input) : 0;
      if (is_inside) largest = std::isnan(sum) ? sum : std::max(largest, in.at(input));
    });
    return op.kind == ir::Reduction::max ? largest : sum / (op.kind == ir::Reduction::mean ? count : 1);
  };
  expect_values(out, reference, 4);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Products, ::testing::Range(0, 60));

}  // namespace
}  // namespace tenon::cpu::testing
