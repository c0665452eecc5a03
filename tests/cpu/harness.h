#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "ir/number.h"
#include "native/device.h"

namespace tenon::cpu::testing {

enum class Layout : uint8_t {
  dense,
  channels_last,
  rows,      ///< Any order and gaps, but stride 1 on the last axis.
  writable,  ///< Any order and gaps.
  readable,  ///< Also reversed and repeated axes.
};

/// A strided tensor of random values.
struct Array {
  Tensor storage;
  Dims shape;
  Dims strides;
  int64_t offset = 0;
  bool is_weight = false;

  DataType type() const { return storage.type(); }
  int64_t position(const Dims& index) const;
  double at(const Dims& index) const;
  void set(const Dims& index, double value);
  void swap_axes(size_t a, size_t b);
};

/// Visits every index of a shape in row-major order.
void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit);

/// Runs kernels with random operands. The parameter is the seed, and also picks the number of threads.
class KernelTest : public ::testing::TestWithParam<int> {
 protected:
  int64_t pick(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random_); }
  bool flip() { return pick(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[pick(0, std::ssize(choices) - 1)];
  }
  DataType any_floating_type();
  DataType any_type();
  /// Mostly short axes, and at most one that spans many vectors.
  Dims any_shape(int64_t least_rank, int64_t longest);

  /// Floats are in [-2, 2], and integers in [-9, 9] or [0, 9].
  Array make(DataType type, const Dims& shape, Layout layout);
  void fill(Array& array, int64_t least, int64_t most);

  /// Gives whether the kernel reported a fault. Fails if it wrote outside its outputs.
  /// With `typical_rows`, the first axis of the first input and output is dynamic, and the kernel is compiled
  /// for that extent.
  bool run(const ir::Op& op, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
           int64_t typical_rows = 0);
  /// Within rounding to the array's type, or to `coarsest`, of values around `scale`. Integers wrap.
  static void expect_values(const Array& array, const std::function<double(const Dims&)>& reference,
                            double scale = 1, DataType coarsest = DataType::float64);

  /// Of the last kernel that ran.
  const std::string& tactic() const { return tactic_; }

 private:
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  std::string tactic_;
};

}  // namespace tenon::cpu::testing
