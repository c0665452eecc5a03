#include <cmath>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

using ir::ScalarOp;
using Pointwise = KernelTest;

TEST_P(Pointwise, CopiesBetweenAnyLayoutsAndTypes) {
  const Dims shape = any_shape(0, 700);
  const Array in = make(any_type(), shape, Layout::readable);
  const Array out = make(flip() ? in.type() : any_floating_type(), shape, Layout::writable);
  run(ir::Pointwise{ir::copy_program(in.type())}, {in}, {out});
  expect_values(
      out, [&](const Dims& index) { return in.at(index); }, 0);
}

TEST_P(Pointwise, Transposes) {
  const Array in =
      make(DataType::float32, {pick(1, 2), pick(1, one_of({4, 70})), pick(1, 150)}, Layout::dense);
  const Array out = make(DataType::float32, in.shape, Layout::channels_last);
  run(ir::Pointwise{ir::copy_program(in.type())}, {in}, {out});
  expect_values(
      out, [&](const Dims& index) { return in.at(index); }, 0);
}

/// The oracle is constant folding, which runs one element at a time.
TEST_P(Pointwise, RunsRandomPrograms) {
  const DataType stored = flip() ? one_of({DataType::float32, DataType::int32}) : any_type();
  const DataType type = ir::register_type(stored);
  const Dims shape = any_shape(0, 300);
  std::vector<Array> inputs;
  ir::Program program{{{ScalarOp::literal, type, {}, 0.75, 3}}};
  for (int i = 0; i < 3; ++i) {
    inputs.push_back(make(stored, shape, Layout::readable));
    program.code.push_back({ScalarOp::operand, type, {i}});
  }
  std::vector<int> values = {0, 1, 2, 3};
  const auto any_value = [&] {
    return pick(0, 2) == 0 ? values.back() : values[pick(0, std::ssize(values) - 1)];
  };
  for (int64_t left = pick(0, 12); left > 0; --left) {
    using enum ScalarOp;
    const ScalarOp op = one_of({add, sub, mul, div, min, max, neg, abs, relu, sign, select});
    ir::Instruction instruction{op, type, {any_value(), any_value(), any_value()}};
    if (op == select) {
      program.code.push_back({less, DataType::boolean, {any_value(), any_value()}});
      instruction.arguments[0] = static_cast<int>(program.code.size()) - 1;
    }
    values.push_back(static_cast<int>(program.code.size()));
    program.code.push_back(instruction);
  }
  program.results = {values.back(), any_value()};
  const std::vector outputs = {make(stored, shape, Layout::writable), make(stored, shape, Layout::writable)};
  run(ir::Pointwise{program}, inputs, outputs);

  const auto evaluate = [&](const Dims& index, int result) {
    std::vector<ir::Number> numbers = {is_floating(type) ? ir::Number{0.75} : ir::Number{0, 3}};
    for (const Array& input : inputs) numbers.push_back(ir::load(input.storage, input.position(index)));
    while (std::ssize(numbers) <= result) {
      const ir::Instruction& step = program.code[numbers.size()];
      const ir::Number read[] = {numbers[step.arguments[0]], numbers[step.arguments[1]],
                                 numbers[step.arguments[2]]};
      numbers.push_back(ir::compute(step.op, type, std::span(read).first(arity(step.op))));
    }
    return is_floating(type) ? numbers[result].real : static_cast<double>(numbers[result].integer);
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    expect_values(
        outputs[i], [&](const Dims& index) { return evaluate(index, program.results[i]); }, 0);
  }
}

/// Each input is repeated along other axes, as the parameters of a group norm are.
TEST_P(Pointwise, RequantizesWithSmallInputs) {
  using enum ScalarOp;
  const Dims shape = {2, pick(100, 200), pick(2, 5), pick(2, 5)};
  const Array sums = make(DataType::int32, shape, Layout::dense);
  Array offsets = make(DataType::int32, shape, Layout::dense);
  Array scales = make(DataType::float32, shape, Layout::dense);
  offsets.strides[1] = offsets.strides[pick(2, 3)] = scales.strides[0] = scales.strides[1] = 0;
  const Array out = make(DataType::int8, shape, Layout::dense);
  const DataType real = DataType::float32;
  const ir::Program program{{{operand, DataType::int32, {0}},
                             {operand, DataType::int32, {1}},
                             {operand, real, {2}},
                             {literal, real, {}, 7},
                             {sub, DataType::int32, {0, 1}},
                             {cast, real, {4}},
                             {mul, real, {2, 5}},
                             {round, real, {6}},
                             {sub, real, {3, 7}},
                             {min, real, {3, 8}},
                             {cast, DataType::int8, {9}}},
                            {10}};
  run(ir::Pointwise{program}, {sums, offsets, scales}, {out});
  expect_values(out, [&](const Dims& index) {
    const auto scaled = static_cast<float>((sums.at(index) - offsets.at(index)) * scales.at(index));
    return std::min(7.0F, 7 - std::nearbyint(scaled));
  });
}

TEST_P(Pointwise, MatchesTheCLibrary) {
  const std::pair<ScalarOp, double (*)(double)> functions[] = {
      {ScalarOp::exp, [](double x) { return std::exp(x); }},
      {ScalarOp::log, [](double x) { return std::log(x); }},
      {ScalarOp::erf, [](double x) { return std::erf(x); }},
      {ScalarOp::tanh, [](double x) { return std::tanh(x); }},
      {ScalarOp::round, [](double x) { return std::nearbyint(x); }},
      {ScalarOp::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {ScalarOp::gelu, [](double x) { return x < -99 ? 0 : x * std::erfc(-x * std::sqrt(0.5)) / 2; }},
      {ScalarOp::gelu_tanh,
       [](double x) {
         return x < -99 ? 0 : x / (1 + std::exp(-std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
       }},
  };
  Array in = make(DataType::float32, {99}, Layout::dense);
  for (int64_t i = 0; i < 99; ++i) in.set({i}, std::ldexp(in.at({i}), static_cast<int>(pick(-12, 7))));
  int64_t next = 0;
  for (const double special : {0.0, 1e-42, 2.5, 88.7, 3e38, -3e38, HUGE_VAL, -HUGE_VAL, std::nan("")}) {
    in.set({next++}, special);
  }
  for (const auto& function : functions) {
    SCOPED_TRACE(to_string(function.first));
    const Array out = make(in.type(), in.shape, Layout::dense);
    run(ir::Pointwise{{{{ScalarOp::operand}, {function.first}}, {1}}}, {in}, {out});
    // The far negative tail of GELU is ill-conditioned, so it is held to an absolute error.
    const bool is_gelu = function.first == ScalarOp::gelu || function.first == ScalarOp::gelu_tanh;
    expect_values(
        out, [&](const Dims& index) { return function.second(in.at(index)); }, is_gelu ? 1e-3 : 1e-30);
  }
}

TEST_P(Pointwise, CastsToIntegersSaturate) {
  Array in = make(one_of({DataType::float32, DataType::float64}), {pick(6, 70)}, Layout::dense);
  const double values[] = {-1.9, 1.9, 1e30, -1e30, std::nan(""), 300};
  const double expected[] = {-1, 1, 127, -128, 0, 127};
  for (int64_t i = 0; i < in.shape[0]; ++i) in.set({i}, values[i % 6]);
  const Array out = make(DataType::int8, in.shape, Layout::writable);
  run(ir::Pointwise{{{{ScalarOp::operand, in.type()}, {ScalarOp::cast, out.type()}}, {1}}}, {in}, {out});
  expect_values(out, [&](const Dims& index) { return expected[index[0] % 6]; });
}

TEST_P(Pointwise, WritesSequences) {
  const Array counted = make(DataType::int64, {pick(1, 50)}, Layout::writable);
  run(ir::Iota{}, {}, {counted});
  expect_values(counted, [](const Dims& index) { return index[0]; });
  const Array listed = make(DataType::int64, {2, 2}, Layout::writable);
  run(ir::FromExtents{{5, 6, 7, 8}}, {}, {listed});
  expect_values(listed, [](const Dims& index) { return 5 + 2 * index[0] + index[1]; });
}

INSTANTIATE_TEST_SUITE_P(Seeds, Pointwise, ::testing::Range(0, 60));

}  // namespace
}  // namespace tenon::cpu::testing
