// Mistakes that callers make, and what must happen then.
#include <algorithm>
#include <cstring>

#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Calls);

TEST_P(Calls, OneErrorListsEveryUnboundTensor) {
  Context context = build(add_network({2})).create_context();
  context.bind("a", upload(floats({2}, {1, 2})));
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready, {"input 'b'", "output 'y'"}));
  const TensorView y = allocate({2});
  context.bind("b", upload(floats({2}, {10, 20})));
  context.bind("y", y);
  context.enqueue();
  EXPECT_EQ(read(context, y), (Values{11, 22}));
}

TEST_P(Calls, AMisspeltNameGetsTheValidOnes) {
  Context context = build(add_network({2})).create_context();
  EXPECT_TRUE(fails([&] { context.bind("c", allocate({2})); }, Status::not_found, {"'c'", "'a', 'b', 'y'"}));
  EXPECT_TRUE(fails([&] { context.run({{"c", floats({2}, {1, 2})}}); }, Status::not_found, {"'a', 'b'"}));
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"a", floats({2}, {1, 2})}});
      },
      Status::invalid_argument, {"not given: 'b'"}));
}

TEST_P(Calls, AWrongTypeIsRefused) {
  Context integers = build(case_network("int64-beyond-32-bits")).create_context();
  EXPECT_TRUE(fails([&] { integers.bind("x", allocate({4}, DataType::int32)); }, Status::invalid_argument,
                    {"'x'", "int64", "int32"}));
  Context arg_max = build(unary_network("ArgMax", {3})).create_context();
  EXPECT_TRUE(fails([&] { arg_max.bind("y", allocate({2})); }, Status::invalid_argument,
                    {"'y'", "int64", "float32"}));
  const Tensor y = arg_max.run({{"x", floats({3}, {1, 5, 2})}}).at("y");
  EXPECT_TRUE(fails([&] { y.values<float>(); }, Status::invalid_argument, {"int64", "float32"}));
}

TEST_P(Calls, IndicesFollowTheModelsOrder) {
  Network network;
  network.add_input("b", DataType::float32, {1}).add_input("a", DataType::float32, {1});
  const Engine built = build(network.add_node({"Sub", {"a", "b"}, {"y"}}).mark_output("y"));
  for (const Engine& engine : {built, reload(built)}) {
    EXPECT_EQ(engine.binding(0).name, "b");
    EXPECT_EQ(engine.binding("a").index, 1);
    EXPECT_EQ(
        to_doubles(engine.create_context().run({{"a", floats({1}, {5})}, {"b", floats({1}, {2})}}).at("y")),
        Values{3});
  }
}

TEST_P(Calls, AnUnknownExtentHasNoByteSize) {
  Context context = build(unary_network("Relu", {-1, 3})).create_context();
  EXPECT_TRUE(fails([&] { context.byte_size("y"); }, Status::invalid_argument, {"'y'", "[-1,3]"}));
  context.set_input_shape("x", {4, 3});
  EXPECT_EQ(context.byte_size("y"), 48);
}

TEST_P(Calls, ASmallOutputIsRefused) {
  Context fixed = build(unary_network("Relu", {4, 3})).create_context();
  EXPECT_TRUE(fails([&] { fixed.bind("y", allocate({3})); }, Status::buffer_too_small,
                    {"'y'", "48 bytes needed, 12 given"}));
  Context dynamic = build(unary_network("Relu", {-1, 3})).create_context();
  dynamic.bind("y", allocate({3}));
  dynamic.bind("x", allocate({4, 3}));
  EXPECT_TRUE(
      fails([&] { dynamic.enqueue(); }, Status::buffer_too_small, {"'y'", "48 bytes needed, 12 given"}));
}

TEST_P(Calls, AShapeThatOutgrowsItsBufferIsRefused) {
  Context context = build(unary_network("Relu", {-1, 3})).create_context();
  context.bind("x", allocate({1, 3}));
  context.bind("y", allocate({4, 3}));
  context.set_input_shape("x", {4, 3});
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::buffer_too_small, {"'x'"}));
}

TEST_P(Calls, ARefusedShapeIsNeverReplacedByTheOldOne) {
  Context context =
      build(unary_network("Relu", {-1, 3}), {.profiles = {rows_profile({"x"}, 1, 4, 3)}}).create_context();
  const std::function<void()> attempts[] = {[&] {
                                              context.set_input_shape("x", {5, 3});
                                            },
                                            [&] {
                                              context.bind("x", allocate({5, 3}));
                                            }};
  for (const auto& attempt : attempts) {
    context.bind("x", upload(random_floats({2, 3})));
    context.bind("y", allocate({5, 3}));
    context.enqueue();
    EXPECT_TRUE(fails(attempt, Status::invalid_argument, {"'x'", "axis 0 is 5", "1..4"}));
    EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready, {"'x'"}));
  }
}

TEST_P(Calls, ConflictingShapesAreNamed) {
  const Profile profile{{{"a", {{1, 4}, {2, 4}, {4, 4}}}, {"b", {{1, 4}, {3, 4}, {4, 4}}}}};
  EXPECT_TRUE(fails(
      [&] {
        build(add_network({-1, 4}), {.profiles = {profile}});
      },
      Status::invalid_argument, {"the_sum", "[2,4]", "[3,4]"}));
  Context context = build(add_network({-1, 4})).create_context();
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"a", random_floats({2, 4})}, {"b", random_floats({3, 4})}});
      },
      Status::invalid_argument, {"'b'"}));
}

TEST_P(Calls, ABadProfileIsRefused) {
  const auto refused = [&](const Profile& profile, Status status, const Names& parts) {
    return fails([&] { build(unary_network("Relu", {-1, 3}), {.profiles = {profile}}); }, status, parts);
  };
  EXPECT_TRUE(refused(rows_profile({"z"}, 1, 4, 3), Status::not_found, {"'z'", "'x'"}));
  EXPECT_TRUE(refused(rows_profile({"x"}, 4, 1, 3), Status::invalid_argument, {"min <= opt <= max"}));
  EXPECT_TRUE(refused(rows_profile({"x"}, 1, 4, 2), Status::invalid_argument, {"axis 1 must be 3"}));
  EXPECT_TRUE(refused({{{"x", {{1}, {1}, {1}}}}}, Status::invalid_argument, {"rank"}));
}

TEST_P(Calls, APlanIsKeyedOnTheValuesOfShapeInputs) {
  Context context = build(case_network("value-sets-shape")).create_context();
  Tensor n = Tensor::of<int64_t>({}, {3});
  EXPECT_EQ(to_doubles(context.run({{"n", n}}).at("y")), (Values{0, 1, 2}));
  const TensorView y = allocate({5}, DataType::int64);
  context.bind("n", n);
  context.bind("y", y);
  context.enqueue();
  n.values<int64_t>()[0] = 5;
  context.enqueue();
  EXPECT_EQ(read(context, y), (Values{0, 1, 2, 3, 4}));
}

TEST_P(Calls, ContextsOnDifferentProfilesInterleave) {
  const Engine engine = build(unary_network("Neg", {-1, 1}),
                              {.profiles = {rows_profile({"x"}, 1, 4, 1), rows_profile({"x"}, 5, 16, 1)}});
  std::array contexts = {engine.create_context(), engine.create_context()};
  contexts[1].set_profile(1);
  for (const int64_t rows : {1, 16, 4, 5, 2, 9}) {
    EXPECT_EQ(to_doubles(contexts[rows > 4 ? 1 : 0].run({{"x", floats({rows, 1}, Floats(rows, 2))}}).at("y")),
              Values(rows, -2));
  }
}

TEST_P(Calls, BoundAndEmptyDiffersFromUnbound) {
  Context context = build(case_network("empty-past")).create_context();
  const TensorView y = allocate({1, 1, 2});
  context.bind("new", upload(floats({1, 1, 2}, {3, 4})));
  context.bind("y", y);
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready, {"'past'"}));
  context.bind("past", TensorView{DataType::float32, {1, 0, 2}, {}});
  context.enqueue();
  EXPECT_EQ(read(context, y), (Values{3, 4}));
}

TEST_P(Calls, AShapeThatFollowsTheDataIsNeverStale) {
  const Engine engine = build(case_network("nonzero-counts"));
  Context bound = engine.create_context();
  Context running = engine.create_context();
  TensorView y = allocate({1, 4}, DataType::int64);
  bound.bind("y", y);
  for (const auto& [x, expected] : std::vector<std::pair<Floats, Values>>{
           {{1, 1, 1, 1}, {0, 1, 2, 3}}, {{0, 1, 0, 1}, {1, 3}}, {{0, 0, 0, 0}, {}}}) {
    bound.bind("x", upload(floats({4}, x)));
    EXPECT_EQ(bound.shape("y"), (Dims{1, -1}));
    bound.enqueue();
    y.shape = bound.shape("y");
    EXPECT_EQ(read(bound, y), expected);
    EXPECT_EQ(to_doubles(running.run({{"x", floats({4}, x)}}).at("y")), expected);
  }
  bound.bind("x", upload(floats({4}, {1, 1, 1, 1})));
  bound.bind("y", allocate({1, 1}, DataType::int64));
  EXPECT_TRUE(fails([&] { bound.enqueue(); }, Status::buffer_too_small, {"32 bytes needed, 8 given"}));
}

TEST_P(Calls, UnusableMemoryIsRefused) {
  Context context = build(unary_network("Relu", {2})).create_context();
  TensorView view = allocate({8});
  view.shape = {2};
  view.buffer.data = static_cast<char*>(view.buffer.data) + 1;
  EXPECT_TRUE(fails([&] { context.bind("x", view); }, Status::invalid_argument, {"'x'", "aligned"}));
  view.buffer.data = nullptr;
  EXPECT_TRUE(fails([&] { context.bind("x", view); }, Status::invalid_argument, {"'x'", "null"}));
  const Tensor on_host = floats({2}, {1, 2});
  view = view_of(on_host);
  view.buffer.location = Location::device;
  EXPECT_TRUE(fails([&] { context.bind("x", view); }, Status::invalid_argument, {"'x'", "device memory"}));
  if (is_gpu()) {
    EXPECT_TRUE(fails([&] { context.bind("x", on_host); }, Status::invalid_argument, {"'x'", "host memory"}));
  }
}

TEST_P(Calls, RunTakesAMisalignedTensor) {
  std::array<char, 9> bytes{};
  std::memcpy(&bytes[1], Floats{-1, 2}.data(), 8);
  Context context = build(unary_network("Relu", {2})).create_context();
  EXPECT_EQ(to_doubles(context.run({{"x", Tensor(DataType::float32, {2}, &bytes[1], nullptr)}}).at("y")),
            (Values{0, 2}));
}

TEST_P(Calls, RunsResultsAreNeverOverwritten) {
  Context context = build(unary_network("Neg", {-1})).create_context();
  const Tensor large = random_floats({700'001});
  const Tensor first = context.run({{"x", large}}).at("y");
  context.run({{"x", random_floats({700'001}, 2)}});
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready));
  EXPECT_TRUE(std::ranges::equal(first.values<float>(), large.values<float>(), {}, std::negate()));
}

TEST_P(Calls, OnlyInputsMayOverlap) {
  Context context = build(add_network({8})).create_context();
  const TensorView shared = upload(floats({8}, Floats(8, 3)));
  const TensorView y = allocate({8});
  for (const char* name : {"a", "b", "y"}) context.bind(name, shared);
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::invalid_argument, {"overlaps", "output 'y'"}));
  context.bind("y", y);
  context.enqueue();
  EXPECT_EQ(read(context, y), Values(8, 6));
}

TEST_P(Calls, ABadIndexIsThrownAndTheContextRecovers) {
  Network network;
  network.add_input("ids", DataType::int64, {1}).add_weight("table", floats({3}, {5, 6, 7}));
  network.add_node({.op_type = "Gather", .inputs = {"table", "ids"}, .outputs = {"y"}, .name = "lookup"})
      .mark_output("y");
  Context context = build(network).create_context();
  const Tensor bad = Tensor::of<int64_t>({1}, {3});
  EXPECT_THROW(context.run({{"ids", bad}}), Error);
  EXPECT_EQ(to_doubles(context.run({{"ids", Tensor::of<int64_t>({1}, {2})}}).at("y")), Values{7});
  context.bind("ids", upload(bad));
  context.bind("y", allocate({1}));
  EXPECT_TRUE(fails([&] { context.enqueue(), context.synchronize(); }, Status::runtime_error, {"lookup"}));
  EXPECT_EQ(context.deployment_snapshot().runtime_diagnostics[0].last_status, Status::runtime_error);
}

TEST_P(Calls, ASentenceIsTheSameAloneAndInAPaddedBatch) {
  Context context = build(Network::from_onnx("tests/data/models/bert-dynamo-20/model.onnx")).create_context();
  const auto embed = [&](const Dims& shape, const Dims& ids, const Dims& mask) {
    Tensor all =
        context.run({{"input_ids", Tensor::of(shape, ids)}, {"attention_mask", Tensor::of(shape, mask)}})
            .at("pooler_output");
    return Tensor(DataType::float32, {64}, all.data(), all.owner());
  };
  EXPECT_TRUE(are_close(embed({2, 5}, {4, 9, 2, 0, 0, 7, 7, 3, 1, 8}, {1, 1, 1, 0, 0, 1, 1, 1, 1, 1}),
                        embed({1, 3}, {4, 9, 2}, {1, 1, 1})));
}

TEST_P(Calls, HandlesDieInAnyOrderWithWorkInFlight) {
  const Tensor x = random_floats({3, 8});
  const Tensor expected = build(mlp_network()).create_context().run({{"x", x}}).at("y");
  std::array order = {0, 1, 2, 3, 4};
  // Each order needs a build of its own, so the GPU takes a sample.
  for (int count = 0; count < 120; ++count, std::ranges::next_permutation(order)) {
    if (GetParam() == Target::cuda && count % 7 != 0) continue;
    const auto network = std::make_shared<Network>(mlp_network());
    auto engine = std::make_shared<Engine>(build(*network, {.refittable = true, .mark_debug = {"sum"}}));
    auto context = std::make_shared<Context>(engine->create_context());
    auto listener = std::make_shared<DebugListener>([](const DebugTensor&) {});
    const TensorView y = allocate({3, 4});
    context->set_debug_listener(*listener);
    context->bind("x", upload(x));
    context->bind("y", y);
    context->enqueue(device().create_stream());
    auto refitter = std::make_shared<Refitter>(engine->create_refitter());
    std::array<std::shared_ptr<void>, 5> handles = {std::make_shared<Network>(std::move(*network)),
                                                    std::move(engine), std::move(context),
                                                    std::move(refitter), std::move(listener)};
    for (const int index : order) handles[index].reset();
    ASSERT_TRUE(are_close(device().download(y), expected));
  }
}

}  // namespace
}  // namespace tenon
