#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

using ir::Reduction;
using ir::ScalarOp;
using Reductions = KernelTest;
using Values = std::vector<double>;

/// The elements that share all but some axes with an index, in row-major order.
class Groups {
 public:
  Groups(const Array& array, ir::Axes axes) : axes_(std::move(axes)) {
    for_each_index(array.shape,
                   [&](const Dims& index) { groups_[collapsed(index, 0)].push_back(array.at(index)); });
  }

  Dims collapsed(Dims dims, int64_t to) const {
    for (const int axis : axes_) dims[axis] = to;
    return dims;
  }
  const Values& of(const Dims& index) { return groups_[collapsed(index, 0)]; }
  /// The mean of `term` over a group, remembered under `key`.
  double mean(const Dims& index, int key, const std::function<double(double)>& term) {
    const auto [entry, is_new] = means_[key].try_emplace(collapsed(index, 0));
    const Values& values = of(index);
    for (size_t i = 0; is_new && i < values.size(); ++i) entry->second += term(values[i]);
    return entry->second / static_cast<double>(values.size());
  }

 private:
  ir::Axes axes_;
  std::map<Dims, Values> groups_;
  std::map<Dims, double> means_[2];
};

TEST_P(Reductions, Reduce) {
  Dims shape = any_shape(1, 1500);
  ir::Reduce op{
      one_of({Reduction::sum, Reduction::mean, Reduction::product, Reduction::min, Reduction::max})};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (flip()) op.axes.push_back(axis);
  }
  Array in = make(any_type(), shape, Layout::readable);
  if (op.kind == Reduction::product) fill(in, is_signed(in.type()) ? -1 : 0, 1);
  Groups groups(in, op.axes);
  const Array out = make(in.type(), groups.collapsed(shape, 1), Layout::writable);
  run(op, {in}, {out});
  const double count =
      static_cast<double>(element_count(shape)) / static_cast<double>(element_count(out.shape));
  const auto reference = [&](const Dims& index) {
    const Values& values = groups.of(index);
    if (op.kind == Reduction::min) return *std::min_element(values.begin(), values.end());
    if (op.kind == Reduction::max) return *std::max_element(values.begin(), values.end());
    if (op.kind == Reduction::product)
      return std::accumulate(values.begin(), values.end(), 1.0, std::multiplies());
    return std::accumulate(values.begin(), values.end(), 0.0) / (op.kind == Reduction::mean ? count : 1);
  };
  expect_values(out, reference, op.kind == Reduction::sum ? 2 * std::sqrt(count) : 1);
}

TEST_P(Reductions, ReducingNothingGivesTheIdentity) {
  const Array in = make(any_floating_type(), {pick(1, 9), 0, pick(1, 3)}, Layout::readable);
  const std::pair<Reduction, double> identities[] = {{Reduction::sum, 0},
                                                     {Reduction::product, 1},
                                                     {Reduction::mean, std::nan("")},
                                                     {Reduction::min, HUGE_VAL},
                                                     {Reduction::max, -HUGE_VAL}};
  for (const auto& identity : identities) {
    const Array out = make(in.type(), {in.shape[0], 1, 1}, Layout::writable);
    run(ir::Reduce{identity.first, {1, 2}}, {in}, {out});
    expect_values(out, [&](const Dims&) { return identity.second; });
  }
}

TEST_P(Reductions, ArgReduce) {
  const Array in = make(any_type(), any_shape(1, 200), Layout::readable);
  const ir::ArgReduce op{static_cast<int>(pick(0, std::ssize(in.shape) - 1)), flip(), flip()};
  Groups groups(in, {op.axis});
  const Array out = make(DataType::int64, groups.collapsed(in.shape, 1), Layout::writable);
  run(op, {in}, {out});
  expect_values(out, [&](const Dims& index) {
    Values line = groups.of(index);
    if (op.last) std::reverse(line.begin(), line.end());
    const auto found =
        op.largest ? std::max_element(line.begin(), line.end()) : std::min_element(line.begin(), line.end());
    return op.last ? line.end() - found - 1 : found - line.begin();
  });
}

TEST_P(Reductions, Scan) {
  Array in = make(any_type(), any_shape(1, 60), Layout::readable);
  const ir::Scan op{flip() ? Reduction::sum : Reduction::product,
                    static_cast<int>(pick(0, std::ssize(in.shape) - 1))};
  if (op.kind == Reduction::product) fill(in, is_signed(in.type()) ? -1 : 0, 1);
  const Array out = make(in.type(), in.shape, Layout::writable);
  run(op, {in}, {out});
  Groups groups(in, {op.axis});
  const auto reference = [&](const Dims& index) {
    const auto begin = groups.of(index).begin();
    const auto end = begin + index[op.axis] + 1;
    return op.kind == Reduction::sum ? std::accumulate(begin, end, 0.0)
                                     : std::accumulate(begin, end, 1.0, std::multiplies());
  };
  expect_values(out, reference, 8);
}

TEST_P(Reductions, Softmax) {
  const Dims shape = GetParam() % 20 == 0 ? Dims{9000} : any_shape(1, 200);
  const Array in = make(any_floating_type(), shape, flip() ? Layout::rows : Layout::readable);
  const ir::Softmax op{static_cast<int>(flip() ? std::ssize(shape) - 1 : pick(0, std::ssize(shape) - 1)),
                       flip()};
  const Array out = make(in.type(), shape, Layout::writable);
  run(op, {in}, {out});
  Groups groups(in, {op.axis});
  const auto reference = [&](const Dims& index) {
    const double total =
        groups.mean(index, 0, [](double x) { return std::exp(x); }) * static_cast<double>(shape[op.axis]);
    return op.logarithm ? in.at(index) - std::log(total) : std::exp(in.at(index)) / total;
  };
  expect_values(out, reference, op.logarithm ? 1 : 1e-3);
}

TEST_P(Reductions, Norm) {
  // Groups of channels in channels-last order.
  const bool is_grouped = GetParam() % 5 == 1;
  Dims shape = GetParam() % 20 == 0 ? Dims{9000} : any_shape(1, 200);
  if (is_grouped) shape = {pick(1, 2), pick(1, 4), pick(1, 9), pick(10, 60)};
  const DataType type = any_floating_type();
  std::vector inputs = {make(type, shape, flip() ? Layout::rows : Layout::readable)};
  ir::Norm op{static_cast<int>(flip() ? 1 : pick(1, std::ssize(shape))), 0.25, flip()};
  if (is_grouped) {
    inputs[0] = make(type, shape, Layout::dense);
    inputs[0].strides = {shape[1] * shape[2] * shape[3], shape[2], 1, shape[1] * shape[2]};
    op.axis_count = 2;
  }
  if (flip()) {
    inputs.push_back(make(type, shape, Layout::readable));
    const DataType held = ir::register_type(type);
    op.tail = {
        {{ScalarOp::operand, held, {1}}, {ScalarOp::operand, held, {0}}, {ScalarOp::sub, held, {0, 1}}}, {2}};
  }
  const Array out =
      make(type == DataType::float64 ? type : one_of({type, DataType::float32}), shape, Layout::writable);
  run(op, inputs, {out});
  ir::Axes axes(op.axis_count);
  std::iota(axes.begin(), axes.end(), std::ssize(shape) - op.axis_count);
  Groups groups(inputs[0], axes);
  expect_values(out, [&](const Dims& index) {
    const double mean = op.centered ? groups.mean(index, 0, [](double x) { return x; }) : 0;
    const double variance = groups.mean(index, 1, [&](double x) { return (x - mean) * (x - mean); });
    const double normalized = (inputs[0].at(index) - mean) / std::sqrt(variance + op.epsilon);
    return op.tail.empty() ? normalized : inputs[1].at(index) - normalized;
  });
}

INSTANTIATE_TEST_SUITE_P(Seeds, Reductions, ::testing::Range(0, 60));

}  // namespace
}  // namespace tenon::cpu::testing
