#include "native/harness.h"

namespace tenon::native {
namespace {

using ir::ScalarOp;
using ir::Value;

class Schedule : public GraphTest {
 protected:
  Value* relu(Value* x) { return b.apply(ScalarOp::relu, {x}); }
  /// Sums the channels into each of `channels`.
  Value* conv(Value* x, int64_t channels) {
    const int64_t depth = x->shape[1].bounds().max;
    Value* filter = b.constant(Tensor::of({channels, depth, 1, 1}, Floats(channels * depth, 1)));
    return b.conv(x, filter, {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1);
  }

  ir::Extent n = b.new_symbol("n");
};

TEST_F(Schedule, AProducerWritesThroughViewsIntoTheOutput) {
  b.output("y", b.reshape(b.permute(relu(input("x", {n, 3})), {1, 0}), {3 * n}));
  EXPECT_EQ(floats(start().run({counting({2, 3})})[0]), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(kinds(), "pointwise");
  EXPECT_EQ(runner->resolution.memory_bytes, 0);
}

TEST_F(Schedule, AnOutputThatIsAnInputAConstantOrAnotherOutputIsCopied) {
  Value* x = input("x", {n});
  Value* y = relu(x);
  for (Value* value : {x, b.constant(counting({2}, 7)), y, y}) b.output("out", value);
  const Tensors outputs = start().run({counting({2}, -1)});
  EXPECT_EQ(kinds(), "pointwise copy copy copy");
  EXPECT_EQ(floats(outputs[0]), (Floats{-1, 0}));
  EXPECT_EQ(floats(outputs[1]), (Floats{7, 8}));
  EXPECT_EQ(floats(outputs[2]), (Floats{0, 0}));
  EXPECT_EQ(floats(outputs[3]), (Floats{0, 0}));
}

TEST_F(Schedule, AConvolutionalNetStaysChannelsLast) {
  Value* first = conv(relu(input("x", {n, 2, 2, 2})), 3);
  Value* both = b.concat({relu(first), b.apply(ScalarOp::neg, {first})}, 1);
  b.output("y", relu(conv(b.softmax(both, {1}), 1)));
  expect_close(start().run({counting({1, 2, 2, 2})})[0], Tensor::of({1, 1, 2, 2}, Floats(4, 1)));
  EXPECT_EQ(kinds(), "pointwise conv pointwise pointwise softmax conv pointwise");
}

TEST_F(Schedule, AnAttentionBlockNeedsNoCopy) {
  const ir::Extent length = b.new_symbol("length");
  Value* merged = b.matmul(input("x", {n, length, 8}), b.constant(counting({8, 24})));
  const auto heads = [&](int64_t start) {
    return b.permute(b.reshape(b.slice(merged, 2, start, 8), {n, length, 2, 4}), {0, 2, 1, 3});
  };
  Value* mixed = b.attention(heads(0), heads(8), heads(16), nullptr, {});
  Value* rows = b.reshape(b.permute(mixed, {0, 2, 1, 3}), {n, length, 8});
  b.output("y", b.matmul(rows, b.constant(counting({8, 8}))));
  start().run({counting({2, 3, 8})});
  EXPECT_EQ(kinds(), "matmul attention matmul");
}

TEST_F(Schedule, AProductReadsASlicedLeftFactorInPlace) {
  Value* first_tokens = b.reshape(b.slice(input("x", {n, 3, 2}), 1, 1, 1), {n, 2});
  b.output("y", b.matmul(first_tokens, b.constant(Tensor::of({2, 1}, Floats{1, 10}))));
  EXPECT_EQ(floats(start().run({counting({2, 3, 2})})[0]), (Floats{32, 98}));
  EXPECT_EQ(kinds(), "matmul");
}

TEST_F(Schedule, ReadersShareOneChangeOfLayout) {
  Value* x = input("x", {n, 2, 1, 2});
  b.output("y", b.apply(ScalarOp::add, {conv(x, 1), conv(x, 1)}));
  EXPECT_EQ(floats(start().run({counting({1, 2, 1, 2})})[0]), (Floats{4, 8}));
  EXPECT_EQ(kinds(), "copy conv conv pointwise");
}

TEST_F(Schedule, AScatterLeavesItsDataAlone) {
  Value* data = relu(input("x", {n}));
  Value* indices = b.constant(Tensor::of({1}, Dims{1}));
  b.output("y",
           b.apply(ScalarOp::add, {b.scatter(data, b.constant(counting({1}, 10)), {indices}, {{-1}}), data}));
  EXPECT_EQ(floats(start().run({counting({3})})[0]), (Floats{0, 11, 4}));
}

TEST_F(Schedule, LayersHaveUniqueNamesAndTheirOrigins) {
  b.set_origin("act");
  Value* y = relu(relu(input("x", {n, 3})));
  y->names = {"y"};
  y->producer->notes = {"a note"};
  b.output("y", y);
  start();
  const std::vector<LayerInfo> layers = engine->layers();
  ASSERT_EQ(layers.size(), 2);
  EXPECT_EQ(layers[0].name, "act");
  EXPECT_EQ(layers[1].name, "act #2");
  EXPECT_EQ(layers[1].onnx_nodes, std::vector<std::string>{"act"});
  EXPECT_EQ(layers[1].outputs, std::vector<std::string>{"y"});
  EXPECT_EQ(layers[1].notes, std::vector<std::string>{"a note"});
  EXPECT_EQ(layers[1].shape, "[n,3]");
  EXPECT_FALSE(layers[1].tactic.empty());
}

TEST_F(Schedule, TuningStartsAtTheOptShapeAndSpansTheProfile) {
  b.output("y", relu(input("x", {n})));
  start({.profiles = {{.shapes = {{"x", {{1}, {8}, {27}}}}}}});
  EXPECT_EQ(device->tuning_points, (std::vector<Dims>{{8}, {1}, {27}, {3}, {9}}));
  EXPECT_EQ(device->counts.compilations, 1);
}

TEST_F(Schedule, GuessedTuningPointsMeetTheRequirements) {
  const ir::Extent length = b.new_symbol("length");
  const ir::Extent total = b.new_symbol("total");
  b.output("y", relu(input("x", {n, length})));
  b.output("z", relu(input("mask", {n, total})));
  b.require(ir::is_equal(total, 2 * length + 1), "");
  start();
  EXPECT_EQ(device->tuning_points, (std::vector<Dims>{{1, 128, 257}, {16, 128, 257}}));
}

TEST_F(Schedule, OptShapesThatDoNotFitFailTheBuild) {
  b.set_origin("sum");
  b.output("y", b.apply(ScalarOp::add, {input("a", {n, 4}), input("b", {b.new_symbol("m"), 4})}));
  const Profile profile{.shapes = {{"a", {{1, 4}, {2, 4}, {4, 4}}}, {"b", {{1, 4}, {3, 4}, {4, 4}}}}};
  expect_error(Status::invalid_argument, {"sum", "[2,4]", "[3,4]"}, [&] { start({.profiles = {profile}}); });
}

TEST_F(GraphTest, ConvolutionsReadAndWritePartsOfAConcatenation) {
  const auto convolved = [&](ir::Value* x, int64_t channels) {
    const Tensor filter = counting({channels, x->shape[1].bounds().max, 1, 1});
    return b.conv(x, b.constant(filter), {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1);
  };
  ir::Value* first = convolved(input("x", {1, 1, 2, 2}), 16);
  ir::Value* second = convolved(b.slice(first, 1, 8, 8), 8);
  b.output("y", convolved(b.concat({first, second}, 1), 1));
  double sum = 0;
  for (int channel = 0; channel < 16; ++channel) sum += channel * channel;
  for (int filter = 0; filter < 8; ++filter) {
    for (int channel = 0; channel < 8; ++channel)
      sum += (16 + filter) * (8 * filter + channel) * (8 + channel);
  }
  const auto unit = static_cast<float>(sum);
  EXPECT_EQ(floats(start().run({counting({1, 1, 2, 2})})[0]), (Floats{0, unit, 2 * unit, 3 * unit}));
  EXPECT_EQ(kinds(), "conv conv conv");
}

}  // namespace
}  // namespace tenon::native
