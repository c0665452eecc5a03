#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Memory);

BuildOptions two_profiles() {
  return {.profiles = {rows_profile({"x"}, 1, 4, 8), rows_profile({"x"}, 5, 512, 8)}};
}

TEST_P(Memory, TheStrategyDecidesWhenItIsAllocated) {
  const Engine engine = build(mlp_network(), two_profiles());
  ASSERT_LT(engine.device_memory_size(0), engine.device_memory_size(1));
  const Context fixed = engine.create_context();
  EXPECT_FALSE(fixed.deployment_snapshot().has_runtime_config);
  EXPECT_EQ(fixed.allocated_bytes(), engine.device_memory_size(1));

  Context lazy = engine.create_context(RuntimeConfig{AllocationStrategy::on_profile_change});
  EXPECT_TRUE(mentions(lazy.deployment_snapshot().to_json(),
                       {R"("has_runtime_config":true)", R"(strategy":"on_profile_change")"}));
  for (const int profile : {0, 1, 0}) {
    lazy.set_profile(profile);
    EXPECT_EQ(lazy.allocated_bytes(), engine.device_memory_size(profile));
    EXPECT_EQ(lazy.deployment_snapshot().device_memory_size_in_bytes, engine.device_memory_size(profile));
  }
  EXPECT_TRUE(fails([&] { lazy.set_device_memory(device().allocate(256)); }, Status::invalid_state,
                    {"user_managed"}));
}

TEST_P(Memory, ContextsShareTheCallersBuffer) {
  const Engine engine = build(mlp_network(), two_profiles());
  const Tensor x = random_floats({4, 8});
  const Tensor expected = engine.create_context().run({{"x", x}}).at("y");
  const Buffer shared = device().allocate(engine.device_memory_size(0).value_or(0));
  for (int count = 0; count < 2; ++count) {
    Context context = engine.create_context(RuntimeConfig{AllocationStrategy::user_managed});
    EXPECT_EQ(context.deployment_snapshot().blockers.size(), 3);
    const TensorView y = allocate({4, 4});
    context.bind("x", upload(x));
    context.bind("y", y);
    EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready, {"set_device_memory"}));
    context.set_device_memory(device().allocate(16));
    EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::buffer_too_small, {"activations"}));
    context.set_device_memory(shared);
    context.enqueue();
    EXPECT_EQ(context.allocated_bytes(), 0);
    EXPECT_TRUE(are_close(device().download(y), expected));
    context.bind("y", TensorView{DataType::float32, {4, 4}, shared});
    EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::invalid_argument, {"overlaps", "activation"}));
  }
}

TEST_P(Memory, PassingTheLimitFailsOnlyThatCall) {
  constexpr int64_t kLimit = 64 << 20;
  const Engine engine = build(mlp_network());
  EXPECT_FALSE(engine.device_memory_size());
  Context context = engine.create_context(RuntimeConfig{.memory_limit = kLimit});
  const NamedTensors small = {{"x", random_floats({100, 8})}};
  const Tensor expected = context.run(small).at("y");
  EXPECT_GT(context.allocated_bytes(), 0);
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"x", random_floats({300'000, 8})}});
      },
      Status::out_of_memory, {std::to_string(kLimit)}));
  EXPECT_TRUE(are_close(context.run(small).at("y"), expected));
  context.trim();
  EXPECT_EQ(context.allocated_bytes(), 0);
  EXPECT_TRUE(are_close(context.run(small).at("y"), expected));
}

TEST_P(Memory, AnOutputAllocatorGetsTheTrueShape) {
  Context context = build(case_network("nonzero-counts")).create_context();
  context.bind("x", upload(floats({4}, {0, 1, 1, 0})));
  EXPECT_FALSE(context.deployment_snapshot().runtime_diagnostics[0].has_output_allocator);
  TensorView y;
  context.set_output_allocator("y", [&](const Dims& shape, int64_t bytes) {
    y = {DataType::int64, shape, device().allocate(bytes)};
    return y.buffer;
  });
  const auto snapshot = context.deployment_snapshot();
  EXPECT_TRUE(snapshot.runtime_diagnostics[0].has_output_allocator && snapshot.is_ready_for_enqueue);
  EXPECT_TRUE(mentions(snapshot.runtime_diagnostics[0].diagnostics.at(0), {"follows the data"}));
  context.enqueue();
  EXPECT_EQ(read(context, y), (Values{1, 2}));
  context.set_output_allocator("y", [](const Dims&, int64_t) { return Buffer(); });
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::out_of_memory, {"'y'"}));
  EXPECT_EQ(context.deployment_snapshot().runtime_diagnostics[0].last_status, Status::out_of_memory);
}

TEST_P(Memory, AnOutputAllocatorAlsoServesAKnownShape) {
  Context context = build(unary_network("Neg", {2})).create_context();
  const TensorView x = upload(floats({2}, {1, 2}));
  TensorView y = x;
  context.bind("x", x);
  context.set_output_allocator("y", [&](const Dims&, int64_t) { return y.buffer; });
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::invalid_argument, {"overlaps"}));
  y = allocate({2});
  context.enqueue();
  EXPECT_EQ(read(context, y), (Values{-1, -2}));
}

TEST_P(Memory, TemporaryStorageComesFromTheUser) {
  Context context = build(case_network("loop-growing-state")).create_context();
  const NamedTensors inputs =
      load_tensor_folder("tests/data/cases/loop-growing-state/test_data_set_0", "input", {"m", "c", "x"});
  const Tensor expected = context.run(inputs).at("y");
  EXPECT_FALSE(context.deployment_snapshot().has_temporary_storage_allocator);
  context.set_temporary_storage_allocator([](int64_t) { return Buffer(); });
  EXPECT_TRUE(context.deployment_snapshot().has_temporary_storage_allocator);
  EXPECT_TRUE(fails([&] { context.run(inputs); }, Status::out_of_memory, {"temporary"}));

  std::vector<std::weak_ptr<const void>> given;
  context.set_temporary_storage_allocator([&](int64_t bytes) {
    Buffer buffer = device().allocate(bytes);
    given.push_back(buffer.owner);
    return buffer;
  });
  EXPECT_TRUE(are_close(context.run(inputs).at("y"), expected, 0));
  EXPECT_FALSE(given.empty());
  context.trim();
  for (const auto& owner : given) EXPECT_TRUE(owner.expired());
}

/// present = concat(past, step); y is the sum of all steps so far. With `doubles`, the old ones are doubled
/// first, so that the cache cannot be appended to in place.
Network decoder(bool doubles) {
  Network network;
  network.add_input("step", DataType::float32, {-1, -1, 2}, {"batch", "new"})
      .add_input("past", DataType::float32, {-1, -1, 2}, {"batch", "old"});
  network.add_weight("axes", Tensor::of<int64_t>({1}, {1})).add_node({"Add", {"past", "past"}, {"doubled"}});
  network.add_node({"Concat", {doubles ? "doubled" : "past", "step"}, {"present"}, {{"axis", 1}}});
  return network.add_node({"ReduceSum", {"present", "axes"}, {"y"}}).mark_output("y").mark_output("present");
}

TEST_P(Memory, ACacheEqualsPassingThePastByHand) {
  for (const bool doubles : {false, true}) {
    const Engine engine = build(decoder(doubles));
    Context by_hand = engine.create_context();
    Context cached = engine.create_context();
    cached.bind_cache("past", "present", 6);
    for (const int64_t batch : {2, 3}) {
      Tensor past = floats({batch, 0, 2}, {});
      for (const int64_t length : {3, 1, 1, 1}) {
        const Tensor step = random_floats({batch, length, 2}, past.size());
        const NamedTensors expected = by_hand.run({{"step", step}, {"past", past}});
        past = expected.at("present");
        EXPECT_TRUE(are_close(cached.run({{"step", step}}).at("y"), expected.at("y")));
        EXPECT_EQ(cached.shape("past"), past.shape());
      }
      EXPECT_TRUE(fails(
          [&] {
            cached.run({{"step", random_floats({batch, 1, 2})}});
          },
          Status::buffer_too_small, {"capacity of 6"}));
      cached.reset_cache();
    }
    EXPECT_TRUE(fails([&] { cached.bind("past", allocate({1, 1, 2})); }, Status::invalid_state, {"cache"}));
    cached.unbind("past");
    const NamedTensors inputs = {{"step", random_floats({2, 1, 2})}, {"past", random_floats({2, 2, 2})}};
    EXPECT_TRUE(are_close(cached.run(inputs).at("present"), by_hand.run(inputs).at("present")));
    EXPECT_TRUE(fails([&] { cached.bind_cache("present", "past", 4); }, Status::invalid_argument));
  }
}

TEST_P(Memory, TheCacheIsAmongTheInputsSavedOnInfinity) {
  Context context = build(decoder(false)).create_context();
  context.bind_cache("past", "present", 6);
  context.save_inputs_if_not_finite(scratch_ / "bad");
  const Tensor first = random_floats({2, 3, 2});
  context.run({{"step", first}});
  context.run({{"step", floats({2, 2, 2}, Floats(8, 3e38F))}});
  EXPECT_TRUE(
      are_close(load_tensor_folder(scratch_ / "bad", "input", {"step", "past"}).at("past"), first, 0));
}

}  // namespace
}  // namespace tenon
