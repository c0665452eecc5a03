#include "native/harness.h"

namespace tenon::native {
namespace {

using ir::ScalarOp;
using ir::Value;

/// y = -(x + table[0..n]), in which the rows of the table follow from the shape alone.
class Positions : public GraphTest {
 protected:
  Positions() {
    const ir::Extent n = b.new_symbol("n");
    Value* x = input("x", {n});
    b.set_origin("lookup");
    Value* rows = b.gather(weight("table", counting({100}, 10)), {b.iota(n)}, {-1}, {n});
    rows->names = {"rows"};
    b.set_origin("add");
    Value* sum = b.apply(ScalarOp::add, {x, rows});
    b.slice(sum, 0, n - 1, n, -1)->names = {"reversed"};
    b.set_origin("negate");
    b.output("y", b.apply(ScalarOp::neg, {sum}));
  }

  /// What the device does for one enqueue.
  DeferredDevice::Counts cost_of_enqueue() {
    device->counts = {};
    runner->enqueue();
    return device->counts;
  }

  void refit(float first) {
    const Tensor table = counting({100}, first);
    const backend::NamedWeight named{"table", view_of(table)};
    engine->refit({&named, 1}, 0);
  }
};

TEST_F(Positions, ARepeatedEnqueueIsOneSequenceAndNothingElse) {
  start().run({counting({3})});
  const DeferredDevice::Counts cost = cost_of_enqueue();
  EXPECT_EQ(cost.sequence_runs, 1);
  EXPECT_EQ(cost.launches, 2);
  EXPECT_EQ(cost.new_arguments + cost.binds + cost.waits + cost.allocations + cost.copies + cost.records, 0);
  EXPECT_EQ(floats(runner->outputs()[0]), (Floats{-10, -12, -14}));
}

TEST_F(Positions, EachCachedShapeKeepsItsOwnInvariants) {
  start().run({counting({3})});
  runner->run({counting({2})});
  runner->bind({counting({3}, 1)});
  EXPECT_EQ(cost_of_enqueue().launches, 2);
  EXPECT_EQ(floats(runner->outputs()[0]), (Floats{-11, -13, -15}));
}

TEST_F(Positions, ARefitReachesTheInvariants) {
  start().run({counting({2})});
  refit(20);
  EXPECT_EQ(floats(runner->run({counting({2})})[0]), (Floats{-20, -22}));
}

TEST_F(Positions, TheCacheOfShapesIsBoundedAndTrimEmptiesIt) {
  start();
  for (int64_t n = 1; n <= 100; ++n) runner->run({counting({n})});
  device->counts = {};
  runner->run({counting({99})});
  EXPECT_EQ(device->counts.binds, 0);
  EXPECT_EQ(floats(runner->run({counting({1})})[0]), Floats{-10});
  EXPECT_GT(device->counts.binds, 0);
  EXPECT_GT(runner->temporary_bytes(), 0);
  runner->context->trim();
  EXPECT_EQ(runner->temporary_bytes(), 0);
}

TEST_F(Positions, CachedShapesGiveWayAtTheMemoryLimit) {
  start().temporary_limit = 256;
  runner->run({counting({3})});
  EXPECT_EQ(floats(runner->run({counting({2})})[0]), (Floats{-10, -12}));
  expect_error(Status::out_of_memory, {"limit"}, [&] { runner->run({counting({90})}); });
  EXPECT_EQ(floats(runner->run({counting({1})})[0]), Floats{-10});
}

TEST_F(Positions, ACaptureOutlivesOtherShapesTrimsAndRefits) {
  start().run({counting({100})});
  runner->bind({counting({2})});
  DeferredDevice::Work graph;
  device->capture = &graph;
  runner->enqueue();
  device->capture = nullptr;
  // The capture ran nothing, so a direct enqueue must not count on it.
  EXPECT_EQ(floats(runner->run({counting({2})})[0]), (Floats{-10, -12}));

  for (int64_t n = 3; n < 100; ++n) runner->run({counting({n})});
  runner->context->trim();
  refit(30);
  runner->bind({counting({2}, 1)});
  for (const auto& work : graph) device->submit(work);
  EXPECT_EQ(floats(runner->outputs()[0]), (Floats{-31, -33}));
}

TEST_F(Positions, AFaultNamesItsNodeInEveryRunThatHasIt) {
  start();
  for (int run = 0; run < 2; ++run) {
    expect_error(Status::runtime_error, {"lookup", "[100]"}, [&] { runner->run({counting({101})}); });
  }
  EXPECT_EQ(floats(runner->run({counting({1})})[0]), Floats{-10});
}

TEST_F(Positions, DebugSyncThrowsAtTheLayerThatFailed) {
  start().options.syncs_layers = true;
  runner->bind({counting({101})});
  device->counts = {};
  expect_error(Status::runtime_error, {"lookup"}, [&] { runner->enqueue(); });
  EXPECT_EQ(device->counts.launches, 2);
}

TEST_F(Positions, EmptyTensorsLaunchNothing) {
  start().bind({counting({0})});
  EXPECT_EQ(cost_of_enqueue().launches, 0);
  EXPECT_EQ(runner->outputs()[0].shape(), Dims{0});
}

TEST_F(Positions, AListenerHearsInvariantsAndViewsInEveryRun) {
  start().run({counting({3})});
  runner->options.has_listener = true;
  EXPECT_EQ(floats(runner->run({counting({3})})[0]), (Floats{-10, -12, -14}));
  runner->ignored = {"reversed"};
  runner->run({counting({3})});
  ASSERT_EQ(runner->heard["rows"].size(), 2);
  ASSERT_EQ(runner->heard["reversed"].size(), 1);
  EXPECT_EQ(floats(runner->heard["rows"][1]), (Floats{10, 11, 12}));
  EXPECT_EQ(floats(runner->heard["reversed"][0]), (Floats{14, 12, 10}));
}

TEST_F(Positions, EveryLayerIsTimed) {
  start().options.times_layers = true;
  runner->run({counting({3})});
  const std::vector<LayerTime> times = runner->context->layer_times();
  ASSERT_EQ(times.size(), 4);
  EXPECT_EQ(times.back().name, "negate");
  for (const LayerTime& time : times) EXPECT_EQ(time.milliseconds, 1);
}

TEST_F(Positions, DetailedRangesHaveShapes) {
  start().run({counting({3})});
  EXPECT_TRUE(device->ranges.empty());
  runner->options.nvtx = Verbosity::detailed;
  runner->run({counting({3})});
  ASSERT_EQ(device->ranges.size(), 4);
  EXPECT_TRUE(device->ranges.back().starts_with("negate: float32 [3]"));
  EXPECT_EQ(device->open_ranges, 0);
}

TEST_F(Positions, InputsAreConsumedAfterTheirLastReader) {
  const std::shared_ptr<void> consumed = device->create_event(true);
  const std::shared_ptr<void> done = device->create_event(true);
  start().options.input_consumed = consumed.get();
  runner->bind({counting({2})});
  runner->enqueue();
  device->record(done.get(), nullptr);
  EXPECT_EQ(floats(runner->outputs()[0]), (Floats{-10, -12}));
  EXPECT_EQ(device->elapsed_ms(consumed.get(), done.get()), 1);
}

TEST_F(Positions, PersistenceCoversTheArenaAndEndsWithTheEnqueue) {
  start().options.persistent_cache_bytes = 1 << 20;
  runner->run({counting({3})});
  EXPECT_EQ(device->persisted_bytes, (Dims{runner->resolution.memory_bytes, 0}));
}

TEST_F(Positions, AProfileBoundsTheMemory) {
  start({.profiles = {{.shapes = {{"x", {{1}, {2}, {100}}}}}, {}}});
  EXPECT_EQ(engine->memory_bytes(1), std::nullopt);
  runner->run({counting({100})});
  EXPECT_EQ(engine->memory_bytes(0), runner->resolution.memory_bytes);
}

TEST_F(GraphTest, AShapeThatNeedsMoreThanTheProfilesCornersStillRuns) {
  const ir::Extent n = b.new_symbol("n", {0, 100});
  Value* spread = b.broadcast(b.reduce(input("x", {n}), ir::Reduction::max, {0}), {n * (100 - n)});
  b.output("y", b.reduce(b.apply(ScalarOp::neg, {spread}), ir::Reduction::sum, {0}));
  start({.profiles = {{.shapes = {{"x", {{1}, {1}, {99}}}}}}});
  EXPECT_EQ(floats(runner->run({counting({50})})[0]), Floats{-49 * 2500});
  EXPECT_EQ(engine->memory_bytes(0), runner->resolution.memory_bytes);
}

TEST_F(GraphTest, ANewShapeBindsOnlyTheStepsThatItChanges) {
  Value* token = b.apply(ScalarOp::neg, {input("token", {b.new_symbol("batch"), 1})});
  b.output("y", b.apply(ScalarOp::add, {token, input("past", {b.new_symbol("length")})}));
  start().run({counting({1, 1}), counting({2})});
  device->counts = {};
  EXPECT_EQ(floats(runner->run({counting({1, 1}, 5), counting({3})})[0]), (Floats{-5, -4, -3}));
  EXPECT_EQ(device->counts.binds, 1);
}

TEST_F(GraphTest, ShapesThatDoNotFitAreNamed) {
  const ir::Extent n = b.new_symbol("n");
  Value* sum = b.apply(ScalarOp::add, {input("a", {n}), input("b", {n})});
  b.set_origin("pairs");
  b.output("y", b.reshape(sum, {ir::floor_div(n, 2), 2}));
  start();
  expect_error(Status::invalid_argument, {"'b'", "[4]", "must be 2", "'a'"}, [&] {
    runner->bind({counting({2}), counting({4})});
  });
  expect_error(Status::invalid_argument, {"pairs", "[3]", "[1,2]"}, [&] {
    runner->bind({counting({3}), counting({3})});
  });
  EXPECT_EQ(floats(runner->run({counting({2}), counting({2})})[0]), (Floats{0, 2}));
}

TEST_F(GraphTest, ADecoderBindsOnlyWhatEachLengthChanges) {
  const ir::Extent length = b.new_symbol("length");
  Value* x = input("x", {1, 2});
  for (int i = 0; i < 4; ++i) x = b.apply(ScalarOp::neg, {x});
  Value* keys = b.concat({input("keys", {1, length}), b.slice(x, 1, 1, 1)}, 1);
  Value* values = b.concat({input("values", {1, length}), b.slice(x, 1, 0, 1)}, 1);
  b.output("more keys", keys);
  b.output("more values", values);
  // The positions follow from the length alone, and outgrow their memory on the way.
  Value* weighted = b.apply(ScalarOp::mul, {values, b.cast(b.iota(length + 1), DataType::float32)});
  b.output("sum", b.reduce(weighted, ir::Reduction::sum, {1}));
  start();

  constexpr int64_t kSteps = 80;
  std::vector<Memory> caches;
  for (const size_t index : {1, 2}) {
    ASSERT_TRUE(runner->context->share_cache(index, index + 2, 1, kSteps));
    caches.push_back(device->allocate(kSteps * sizeof(float)));
  }
  float expected = 0;
  for (int64_t step = 0; step < kSteps; ++step) {
    device->counts.binds = device->counts.launches = 0;
    runner->bind({counting({1, 2}, static_cast<float>(step)), counting({1, step}), counting({1, step})});
    for (const size_t index : {1, 2})
      runner->addresses[index] = runner->addresses[index + 2] = caches[index - 1].get();
    runner->enqueue();
    EXPECT_EQ(device->counts.launches, 9);  // Both caches are appended to by one.
    EXPECT_EQ(device->counts.binds, step == 0 ? 9 : 5);
    expected += static_cast<float>(step * step);
    EXPECT_EQ(floats(runner->outputs()[2]), Floats{expected});
  }
  EXPECT_EQ(device->counts.changing_sequences, 1);
}

TEST_F(GraphTest, ASharedCacheOnlyAppends) {
  Value* past = input("past", {2, b.new_symbol("length"), 1});
  Value* present = b.concat({past, b.apply(ScalarOp::neg, {input("x", {2, 1, 1})})}, 1);
  b.output("present", present);
  b.output("sum", b.reduce(present, ir::Reduction::sum, {1}));
  EXPECT_EQ(floats(start().run({counting({2, 1, 1}), counting({2, 1, 1}, 5)})[0]), (Floats{0, -5, 1, -6}));

  EXPECT_FALSE(runner->context->share_cache(1, 2, 1, 3));
  ASSERT_TRUE(runner->context->share_cache(0, 2, 1, 3));
  const Memory shared = device->allocate(6 * sizeof(float));
  for (int64_t length = 0; length < 3; ++length) {
    runner->bind({counting({2, length, 1}), counting({2, 1, 1}, static_cast<float>(length))});
    runner->addresses[0] = runner->addresses[2] = shared.get();
    device->counts = {};
    runner->enqueue();
    EXPECT_EQ(device->counts.launches, 2);
  }
  const Tensors outputs = runner->outputs();
  EXPECT_EQ(floats(outputs[0]), (Floats{0, -1, -2, -1, -2, -3}));
  EXPECT_EQ(floats(outputs[1]), (Floats{-3, -6}));
  expect_error(Status::buffer_too_small, {"present", "4", "3"}, [&] {
    runner->bind({counting({2, 3, 1}), counting({2, 1, 1})});
  });
}

}  // namespace
}  // namespace tenon::native
