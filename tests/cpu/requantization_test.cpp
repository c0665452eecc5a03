#include <algorithm>
#include <cmath>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

using ir::ScalarOp;

/// Writes a tail as the importer does, and beside it computes what ONNX says of each element.
class RequantizingTails : public KernelTest {
 protected:
  struct Value {
    int at;
    std::function<float(const Dims&)> of;
  };
  struct Codes {
    float scale;
    float zero_point;
  };

  int write(const ir::Instruction& instruction) {
    tail_.code.push_back(instruction);
    return static_cast<int>(tail_.code.size()) - 1;
  }
  int with_literal(ScalarOp op, int at, float value) {
    return write({op, DataType::float32, {at, write({ScalarOp::literal, DataType::float32, {}, value})}});
  }
  int load(const Array& extra) {
    inputs_.push_back(extra);
    return write({ScalarOp::operand, extra.type(), {static_cast<int>(inputs_.size()) - 2}});
  }

  /// Mostly one value for each channel.
  Array make_term(DataType type) {
    Array term = make(type, shape_, Layout::dense);
    const int64_t kind = pick(0, 11);
    if (kind > 0) term.strides[0] = 0;
    if (kind == 1) term.strides[1] = 0;
    return term;
  }

  /// A power of two makes ties.
  Codes any_codes() { return {one_of({0.5F, 2.0F, 0.37F, 3.3F}), one_of({0.0F, 125.0F, 128.0F})}; }

  Value scaled_sum() {
    const Array left = inputs_[0];
    const Array right = inputs_[1];
    int at = write({ScalarOp::operand, DataType::int32});
    std::vector<std::pair<Array, double>> offsets;
    for (const ScalarOp op : {ScalarOp::sub, ScalarOp::add}) {
      if (flip()) continue;
      offsets.emplace_back(make_term(DataType::int32), op == ScalarOp::sub ? -1 : 1);
      at = write({op, DataType::int32, {at, load(offsets.back().first)}});
    }
    at = write({ScalarOp::cast, DataType::float32, {at}});
    const bool is_uniform = flip();
    const bool has_bias = flip();
    const Array scale = make_term(DataType::float32);
    Array bias = make_term(DataType::float32);
    bias.set({0, 0}, one_of({0.0, HUGE_VAL, -HUGE_VAL, std::nan("")}));
    at = is_uniform ? with_literal(ScalarOp::mul, at, 0.25F)
                    : write({ScalarOp::mul, DataType::float32, {at, load(scale)}});
    if (has_bias) at = write({ScalarOp::add, DataType::float32, {at, load(bias)}});
    return {at, [=](const Dims& index) {
              double sum = 0;
              for (int64_t k = 0; k < left.shape[1]; ++k)
                sum += left.at({index[0], k}) * right.at({k, index[1]});
              for (const auto& [offset, sign] : offsets) sum += sign * offset.at(index);
              const float x =
                  static_cast<float>(sum) * (is_uniform ? 0.25F : static_cast<float>(scale.at(index)));
              return has_bias ? x + static_cast<float>(bias.at(index)) : x;
            }};
  }

  Value quantized(const Value& x, Codes codes) {
    const float upper = pick(0, 11) > 0 ? 255 : 200;
    int at = write({ScalarOp::round, DataType::float32, {with_literal(ScalarOp::div, x.at, codes.scale)}});
    if (codes.zero_point != 0) at = with_literal(ScalarOp::add, at, codes.zero_point);
    at = with_literal(ScalarOp::min, write({ScalarOp::relu, DataType::float32, {at}}), upper);
    return {write({ScalarOp::cast, DataType::uint8, {at}}), [=](const Dims& index) {
              const float code = std::nearbyint(x.of(index) / codes.scale) + codes.zero_point;
              return std::isnan(code) ? 0 : std::clamp(code, 0.0F, upper);
            }};
  }

  Value dequantized(const Value& x, Codes codes) {
    int at = write({ScalarOp::cast, DataType::float32, {x.at}});
    if (codes.zero_point != 0) at = with_literal(ScalarOp::sub, at, codes.zero_point);
    return {with_literal(ScalarOp::mul, at, codes.scale),
            [=](const Dims& index) { return (x.of(index) - codes.zero_point) * codes.scale; }};
  }

  Value rounded_to_codes(const Value& x) {
    const Codes codes = any_codes();
    return dequantized(quantized(x, codes), pick(0, 11) > 0 ? codes : any_codes());
  }

  Value plus_residual(const Value& x) {
    Array codes = make(DataType::uint8, shape_, pick(0, 5) > 0 ? Layout::dense : Layout::readable);
    fill(codes, 0, 255);
    const Value residual = dequantized(
        {load(codes), [=](const Dims& index) { return static_cast<float>(codes.at(index)); }}, any_codes());
    const bool is_first = flip();
    return {write({ScalarOp::add,
                   DataType::float32,
                   {is_first ? residual.at : x.at, is_first ? x.at : residual.at}}),
            [=](const Dims& index) { return x.of(index) + residual.of(index); }};
  }

  Dims shape_;
  std::vector<Array> inputs_;
  ir::Program tail_;
};

TEST_P(RequantizingTails, GiveExactlyTheCodesOfSeparateOperations) {
  // The deep ones are summed in several slices.
  const bool is_deep = GetParam() % 20 == 0;
  const int64_t depth = is_deep ? 4200 : pick(1, 9);
  shape_ = {is_deep ? 7 : pick(1, one_of({9, 9, 9, 160})), is_deep ? 70 : pick(1, 140)};
  inputs_ = {make(DataType::uint8, {shape_[0], depth}, Layout::dense),
             make(DataType::int8, {depth, shape_[1]}, Layout::dense)};
  inputs_[1].is_weight = true;
  if (is_deep) fill(inputs_[0], 0, 1);

  Value x = scaled_sum();
  if (flip()) x = plus_residual(rounded_to_codes(x));
  if (flip()) {
    x = {write({ScalarOp::relu, DataType::float32, {x.at}}),
         [x](const Dims& index) { return std::max(x.of(index), 0.0F); }};
  }
  const bool is_decoded = pick(0, 3) == 0;
  x = is_decoded ? rounded_to_codes(x) : quantized(x, any_codes());
  tail_.results = {x.at};
  const Array out = make(is_decoded ? DataType::float32 : DataType::uint8, shape_, Layout::dense);
  run(ir::MatMul{{.tail = tail_}}, inputs_, {out});
  expect_values(out, x.of);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RequantizingTails, ::testing::Range(0, 100));

}  // namespace
}  // namespace tenon::cpu::testing
