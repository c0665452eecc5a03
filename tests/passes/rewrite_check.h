#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "ir/builder.h"
#include "passes/pipeline.h"

namespace tenon::passes {

using ir::Reduction;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;

/// A builder with short spellings and seeded weights. In a run, `n` is 2 and `s` is 5.
class Net : public ir::Builder {
 public:
  explicit Net(ir::Graph& graph) : Builder(graph) {}

  Value* floats(Shape shape) { return input("x", DataType::float32, std::move(shape)); }
  /// Holds 0 and 1 at random, and only 0 in the first row of the last axis.
  Value* flags(Shape shape) { return input("flags", DataType::boolean, std::move(shape)); }
  Value* weight(const Dims& dims);
  Value* number(double value) { return scalar(DataType::float32, value); }
  Value* add(Value* a, Value* b) { return apply(ScalarOp::add, {a, b}); }
  Value* sub(Value* a, Value* b) { return apply(ScalarOp::sub, {a, b}); }
  Value* mul(Value* a, Value* b) { return apply(ScalarOp::mul, {a, b}); }
  Value* div(Value* a, Value* b) { return apply(ScalarOp::div, {a, b}); }
  Value* where(Value* condition, Value* a, Value* b) { return apply(ScalarOp::select, {condition, a, b}); }
  Value* linear(Value* x, int64_t columns);
  /// A 3x3 convolution that keeps the size.
  Value* conv3(Value* x, int64_t channels);

  const ir::Extent n = new_symbol("n");
  const ir::Extent s = new_symbol("s");

 private:
  std::mt19937 random_{7};
};

struct Rewritten {
  std::string kernels;  ///< The kinds of the layers that run, copies included.
  std::string text;     ///< The optimised graph, then the origins and notes of its nodes.

  bool has(const std::string& part) const { return text.find(part) != std::string::npos; }
};

/// Runs a graph with and without optimisation, and expects the same results. What `build` returns is an
/// output.
Rewritten rewrite(const std::function<Value*(Net&)>& build, const Options& options = {});

}  // namespace tenon::passes
