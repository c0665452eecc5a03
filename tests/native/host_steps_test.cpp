#include "native/harness.h"

namespace tenon::native {
namespace {

using ir::ScalarOp;
using ir::Value;
using ir::Values;

constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

Tensor number(int64_t value) { return Tensor::of({}, Dims{value}); }

class HostSteps : public GraphTest {
 protected:
  /// One result, whose first extent the branch decides.
  Value* choose(const Values& captured, const Body& then_body, const Body& else_body) {
    std::vector<ir::Value> inputs;
    Values operands = {input("condition", {}, DataType::boolean)};
    for (Value* value : captured) {
      inputs.push_back(*value);
      operands.push_back(value);
    }
    const ir::If op{subgraph(b, inputs, then_body), subgraph(b, inputs, else_body)};
    ir::Shape shape = op.then_branch->outputs[0].shape;
    shape[0] = b.new_symbol("chosen");
    b.set_origin("choice");
    return b.append(op, operands, {{DataType::float32, shape}})->output();
  }

  /// Appends the iteration number to a vector, and stacks its sums. `goes_on` gets the condition and the sum.
  Runner& start_loop(const Body& goes_on) {
    const Values inputs = {input("limit", {}, DataType::int64), input("condition", {}, DataType::boolean),
                           input("x", {n})};
    const auto body = subgraph(
        b, {{DataType::int64, {}}, {DataType::boolean, {}}, {DataType::float32, {b.new_symbol("grown")}}},
        [&](ir::Builder& inner, const Values& in) -> Values {
          Value* next = inner.concat({in[2], inner.reshape(inner.cast(in[0], DataType::float32), {1})}, 0);
          Value* sum = inner.reduce(next, ir::Reduction::sum, {0});
          sum->names = {"sum"};
          return {goes_on(inner, {in[1], inner.reshape(sum, {})})[0], next, sum};
        });
    const ir::Node* loop = b.append(
        ir::Loop{body, 1}, inputs,
        {{DataType::float32, {b.new_symbol("final")}}, {DataType::float32, {b.new_symbol("trips"), 1}}});
    b.output("grown", loop->output(0));
    b.output("sums", loop->output(1));
    return start();
  }

  Runner& start_counted_loop() {
    return start_loop([](ir::Builder&, const Values& in) { return in; });
  }

  ir::Extent n = b.new_symbol("n");
};

TEST_F(HostSteps, ExtentsAreReadBackAndValuesSurviveTheWait) {
  Value* x = input("x", {n});
  Value* negated = b.apply(ScalarOp::neg, {x});
  b.set_origin("count");
  const ir::Extent count = b.extents_of(b.cast(b.reduce(x, ir::Reduction::min, {0}), DataType::int64))[0];
  b.require(ir::is_less(count, n + 1), "too many of {}", {{n}});
  b.output("y", b.apply(ScalarOp::abs, {b.apply(ScalarOp::neg, {b.slice(negated, 0, 0, count)})}));
  start().bind({counting({3}, 2)});
  EXPECT_EQ(runner->resolution.output_shapes[0], Dims{-1});
  EXPECT_EQ(floats(runner->run({counting({3}, 2)})[0]), (Floats{2, 3}));
  expect_error(Status::invalid_argument, {"count", "too many of [3]"},
               [&] { runner->run({counting({3}, 4)}); });
  expect_error(Status::invalid_argument, {"[-1]"}, [&] { runner->run({counting({3}, -1)}); });
  EXPECT_EQ(runner->run({counting({3})})[0].shape(), Dims{0});

  DeferredDevice::Work graph;
  device->capture = &graph;
  expect_error(Status::not_supported, {"count"}, [&] { runner->enqueue(); });
  device->capture = nullptr;
  EXPECT_TRUE(graph.empty());
}

TEST_F(HostSteps, AHostCallGetsDenseCopiesAndSetsItsShape) {
  const ir::HostCall positives{"positives", [](std::span<const Tensor> inputs) {
                                 Floats kept = floats(inputs[0]);
                                 std::erase_if(kept, [](float value) { return value <= 0; });
                                 return Tensors{Tensor::of({std::ssize(kept)}, kept)};
                               }};
  Value* transposed = b.permute(input("x", {n, 2}), {1, 0});
  Value* kept = b.append(positives, {transposed}, {{DataType::float32, {b.new_symbol("count")}}})->output();
  b.output("y", b.apply(ScalarOp::neg, {kept}));
  EXPECT_EQ(floats(start().run({counting({2, 2})})[0]), (Floats{-2, -1, -3}));
  EXPECT_EQ(floats(runner->run({counting({2, 2}, -9)})[0]), Floats{});
  EXPECT_EQ(engine->layers()[1].tactic, "host: positives");
}

TEST_F(HostSteps, AHostCallThatBreaksItsDeclarationIsAnError) {
  b.set_origin("custom");
  const ir::HostCall short_result{"short", [](std::span<const Tensor>) { return Tensors{counting({1})}; }};
  b.output("y", b.append(short_result, {input("x", {n})}, {{DataType::float32, {n}}})->output());
  expect_error(Status::invalid_argument, {"custom", "[1]", "3"}, [&] { start().run({counting({3})}); });
}

TEST_F(HostSteps, BranchesWriteTheOutputAndShareWeights) {
  const Values captured = {input("x", {n, 2}), weight("w", Tensor::of({2, 2}, Floats{0, 1, 10, 0}))};
  b.output("y", choose(
                    captured,
                    [](ir::Builder& inner, const Values& in) { return Values{inner.matmul(in[0], in[1])}; },
                    [](ir::Builder& inner, const Values& in) {
                      return Values{inner.matmul(inner.slice(in[0], 0, 1, 1), in[1])};
                    }));
  EXPECT_EQ(floats(start().run({counting({2, 2}), flag(true)})[0]), (Floats{10, 0, 30, 2}));
  EXPECT_EQ(floats(runner->run({counting({2, 2}), flag(false)})[0]), (Floats{30, 2}));
  EXPECT_EQ(kinds(), "if matmul matmul");
}

TEST_F(HostSteps, BranchesThatPrepareAWeightAlikeShareTheResult) {
  const Tensor table = counting({64});
  const Body body = [&](ir::Builder& inner, const Values& in) {
    Value* prepared = inner.apply(ScalarOp::neg, {inner.constant(table, "table", true)});
    return Values{inner.apply(ScalarOp::sub, {in[0], prepared})};
  };
  b.output("y", choose({input("x", {64})}, body, body));
  start();
  EXPECT_EQ(device->counts.bytes, table.byte_size());
  EXPECT_EQ(floats(runner->run({table, flag(false)})[0]).back(), 126);
}

TEST_F(HostSteps, ABranchMayPassAValueThrough) {
  Value* chosen = choose(
      {b.apply(ScalarOp::neg, {input("x", {n})})}, [](ir::Builder&, const Values& in) { return in; },
      [](ir::Builder& inner, const Values&) { return Values{inner.constant(counting({1}, 7))}; });
  b.output("y", b.apply(ScalarOp::abs, {b.apply(ScalarOp::add, {chosen, chosen})}));
  EXPECT_EQ(floats(start().run({counting({2}, 1), flag(true)})[0]), (Floats{2, 4}));
  EXPECT_EQ(floats(runner->run({counting({2}), flag(false)})[0]), Floats{14});
}

TEST_F(HostSteps, ACacheIsSharedThroughABranch) {
  const Values captured = {input("past", {n}), input("x", {1})};
  b.output("present",
           choose(
               captured, [](ir::Builder& inner, const Values& in) { return Values{inner.concat(in, 0)}; },
               [](ir::Builder&, const Values& in) { return Values{in[1]}; }));
  ASSERT_TRUE(start().context->share_cache(0, 3, 0, 3));
  runner->bind({counting({2}), counting({1}, 5), flag(true)});
  device->counts = {};
  runner->enqueue();
  EXPECT_EQ(device->counts.launches, 1);
  EXPECT_EQ(floats(runner->outputs()[0]).back(), 5);
  expect_error(Status::buffer_too_small, {"present"}, [&] {
    runner->run({counting({3}), counting({1}), flag(true)});
  });
}

TEST_F(HostSteps, ACountedLoopGrowsItsStateWithoutWaiting) {
  start_counted_loop().run({number(40), flag(true), counting({1}, 10)});
  runner->bind({number(40), flag(true), counting({1}, 10)});
  device->counts = {};
  runner->enqueue();
  EXPECT_EQ(device->counts.waits, 2);
  EXPECT_EQ(device->counts.allocations, 0);
  const Tensors outputs = runner->outputs();
  EXPECT_EQ(outputs[1].shape(), (Dims{40, 1}));
  for (int i = 0; i < 40; ++i) {
    EXPECT_EQ(floats(outputs[0])[i + 1], i);
    EXPECT_EQ(floats(outputs[1])[i], 10 + i * (i + 1) / 2);
  }
}

TEST_F(HostSteps, ALoopThatNeverStartsGivesItsInitialValues) {
  start_counted_loop();
  for (const bool condition : {true, false}) {
    const Tensors outputs = runner->run({number(condition ? 0 : 3), flag(condition), counting({2})});
    EXPECT_EQ(floats(outputs[0]), (Floats{0, 1}));
    EXPECT_EQ(outputs[1].shape(), (Dims{0, 1}));
  }
}

TEST_F(HostSteps, ALoopEndsOnItsConditionAndIsHeardAndTimed) {
  start_loop([](ir::Builder& inner, const Values& in) {
    return Values{inner.apply(ScalarOp::less, {in[1], inner.scalar(DataType::float32, 3)})};
  });
  runner->options.has_listener = runner->options.times_layers = true;
  device->counts = {};
  EXPECT_EQ(floats(runner->run({number(kEndless), flag(true), counting({0})})[1]), (Floats{0, 1, 3}));
  ASSERT_EQ(runner->heard["sum"].size(), 3);
  EXPECT_EQ(floats(runner->heard["sum"][2]), Floats{3});
  double total = 0;
  for (const LayerTime& time : runner->context->layer_times()) total += time.milliseconds;
  EXPECT_EQ(total, device->counts.launches);
}

TEST_F(HostSteps, AnEndlessLoopCanBeCancelled) {
  start_counted_loop().iterations_left = 5;
  expect_error(Status::runtime_error, {"cancelled"}, [&] {
    runner->run({number(kEndless), flag(true), counting({1})});
  });
  runner->iterations_left = 5;
  EXPECT_EQ(floats(runner->run({number(2), flag(true), counting({1}, 4)})[0]), (Floats{4, 0, 1}));
  runner->context->trim();
  EXPECT_EQ(runner->temporary_bytes(), 0);
}

}  // namespace
}  // namespace tenon::native
