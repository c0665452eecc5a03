#include <algorithm>
#include <array>

#include "base/format.h"
#include "tensorrt/fixture.h"

namespace tenon {
namespace {

/// Binds `x`, and gives the memory that it binds to `y`.
TensorView bind_rows(const Engine& engine, Context& context, const Tensor& x) {
  context.bind("x", engine.device().upload(x));
  TensorView y{DataType::float32, context.shape("y"), engine.device().allocate(context.byte_size("y"))};
  context.bind("y", y);
  return y;
}

/// y is the positive elements of x, whose number follows the data.
Network positives_network() {
  return Network()
      .add_input("x", DataType::float32, {4})
      .add_weight("zero", floats({}, {0}))
      .add_node({"Greater", {"x", "zero"}, {"mask"}})
      .add_node({"Compress", {"x", "mask"}, {"y"}})
      .mark_output("y");
}

TEST_F(Double, EnqueuesWithoutWaitingAndRefusesWhatTensorRtForbids) {
  const Engine engine = build(mlp_network(), with_rows());
  Context context = engine.create_context();
  const Tensor x = random_floats({3, 8});
  const TensorView y = bind_rows(engine, context, x);
  const Event consumed = engine.device().create_event();
  context.set_input_consumed_event(consumed);
  context.set_persistent_cache_limit(1024);
  context.set_nvtx_verbosity(Verbosity::detailed);
  const native::DeferredDevice::Counts before = gpu_->counts;
  context.enqueue();
  EXPECT_EQ(gpu_->counts.waits, before.waits);
  EXPECT_EQ(gpu_->counts.allocations, before.allocations);
  EXPECT_FALSE(engine.device().has_fired(consumed));
  EXPECT_TRUE(are_close(engine.device().download(y), on_cpu(mlp_network(), x)));
  EXPECT_TRUE(engine.device().has_fired(consumed));
  EXPECT_EQ(rig::state().enqueue_settings, (std::set<std::string>{"nvtx detailed", "persist 1024"}));

  TensorView shifted{DataType::float32, {3, 4}, engine.device().allocate(1024)};
  shifted.buffer.data = static_cast<std::byte*>(shifted.buffer.data) + 16;
  shifted.buffer.byte_size -= 16;
  EXPECT_TRUE(fails([&] { context.bind("y", shifted); }, Status::invalid_argument, {"256"}));
  EXPECT_TRUE(fails([&] { context.set_debug_sync(true); }, Status::not_supported, {"each layer"}));
}

TEST_F(Double, SwitchesProfilesWithWorkInFlight) {
  const Engine engine =
      build(mlp_network(), {.profiles = {rows_profile({"x"}, 1, 4, 8), rows_profile({"x"}, 5, 16, 8)}});
  Context context = engine.create_context({{AllocationStrategy::on_profile_change}});
  for (const int profile : {0, 1, 0}) {
    const Tensor x = random_floats({2 + 6 * profile, 8});
    context.set_profile(profile);
    bind_rows(engine, context, x);
    context.enqueue();
    EXPECT_TRUE(are_close(context.run({{"x", x}}).at("y"), on_cpu(mlp_network(), x)));
  }
  Context other = engine.create_context();
  bind_rows(engine, other, random_floats({4, 8}));
  // Held here, since freeing a buffer would wait for the work.
  const TensorView narrow = engine.device().upload(random_floats({4, 8}));
  other.bind("x", narrow);
  const TensorView wide = engine.device().upload(random_floats({5, 8}));
  other.enqueue();
  other.set_profile(1);
  other.bind("x", wide);
  EXPECT_EQ(other.shape("y"), (Dims{5, 4}));
}

TEST_F(Double, SurvivesEveryOrderOfDestructionWithWorkInFlight) {
  std::array order = {0, 1, 2};
  do {
    std::optional<Engine> engine = build(mlp_network(), with_rows({.refittable = true}));
    std::optional<Context> context = engine->create_context();
    std::optional<Refitter> refitter = engine->create_refitter();
    bind_rows(*engine, *context, random_floats({2, 8}));
    context->enqueue();
    for (const int victim : order)
      victim == 0 ? engine.reset() : victim == 1 ? context.reset() : refitter.reset();
    EXPECT_EQ(rig::state().live_objects, 0);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Double, GivesEmptyTensorsAddressesAndReportsContradictions) {
  const Engine engine = build(add_network({-1, 4}), {.profiles = {rows_profile({"a", "b"}, 0, 4, 4)}});
  Context context = engine.create_context();
  for (const char* name : {"a", "b", "y"}) context.bind(name, TensorView{DataType::float32, {0, 4}, {}});
  context.enqueue();
  EXPECT_EQ(context.shape("y"), (Dims{0, 4}));
  const auto run = [&](int64_t rows) {
    context.run({{"a", random_floats({2, 4})}, {"b", random_floats({rows, 4})}});
  };
  EXPECT_TRUE(fails([&] { run(3); }, Status::invalid_argument, {"TensorRT failed to work out shapes"}));
  rig::state().failing_calls = {"enqueue"};
  EXPECT_TRUE(fails([&] { run(2); }, Status::runtime_error, {"TensorRT failed to enqueue: enqueue"}));
  EXPECT_NO_THROW(run(2));
}

TEST_F(Double, SizesOutputsByTheDataWithTheCallersAllocators) {
  const Engine engine = build(positives_network());
  Context context = engine.create_context();
  int temporaries = 0;
  bool is_exhausted = false;
  context.set_temporary_storage_allocator([&](int64_t bytes) {
    ++temporaries;
    return is_exhausted ? Buffer() : engine.device().allocate(bytes);
  });
  const auto run = [&](const Floats& x) { return to_doubles(context.run({{"x", floats({4}, x)}}).at("y")); };
  EXPECT_EQ(run({1, -1, 2, -1}), (Values{1, 2}));
  EXPECT_EQ(run({1, 2, 3, 4}), (Values{1, 2, 3, 4}));
  EXPECT_EQ(run({0, 0, 0, 0}), Values());
  EXPECT_GE(temporaries, 3);
  is_exhausted = true;
  EXPECT_TRUE(fails([&] { run({1, 2, 3, 4}); }, Status::out_of_memory, {"temporary-storage allocator"}));
  is_exhausted = false;

  context.bind("x", engine.device().upload(floats({4}, {5, 6, 7, 0})));
  context.bind("y", TensorView{DataType::float32, {2}, engine.device().allocate(8)});
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::buffer_too_small, {"12"}));
  Buffer given;
  context.set_output_allocator(
      "y", [&](const Dims&, int64_t bytes) { return given = engine.device().allocate(bytes); });
  context.enqueue();
  EXPECT_EQ(to_doubles(engine.device().download({DataType::float32, context.shape("y"), given})),
            (Values{5, 6, 7}));
}

TEST_F(Double, IsCapturedOnlyAfterAFirstEnqueue) {
  const Engine engine = build(mlp_network(), with_rows());
  Context context = engine.create_context();
  const Tensor x = random_floats({2, 8});
  bind_rows(engine, context, x);
  native::DeferredDevice::Work graph;
  gpu_->capture = &graph;
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::invalid_state, {"enqueue once"}));
  gpu_->capture = nullptr;
  context.enqueue();
  const TensorView y = bind_rows(engine, context, x);
  gpu_->capture = &graph;
  context.enqueue();
  gpu_->capture = nullptr;
  for (const auto& node : graph) node();
  EXPECT_TRUE(are_close(engine.device().download(y), on_cpu(mlp_network(), x)));
}

TEST_F(Double, ProfilesAndThenStopsWaiting) {
  const Engine engine = build(mlp_network(), with_rows());
  Context context = engine.create_context();
  Names timed;
  context.set_profiler([&](std::span<const LayerTime> layers) {
    for (const LayerTime& layer : layers) timed.push_back(layer.name);
  });
  const Tensor x = random_floats({2, 8});
  context.run({{"x", x}});
  ASSERT_EQ(timed.size(), engine.layers().size());
  EXPECT_EQ(timed.back(), engine.layers().back().name);

  context.set_profiler({});
  const TensorView y = bind_rows(engine, context, x);
  context.enqueue();
  const int waits = gpu_->counts.waits;
  context.enqueue();
  EXPECT_EQ(gpu_->counts.waits, waits);
  EXPECT_TRUE(are_close(engine.device().download(y), on_cpu(mlp_network(), x)));
}

TEST_F(Double, ListensWhereTheLineCan) {
  Network network = unary_network("Neg", {2});
  network.add_node({"Abs", {"y"}, {"z"}}).unmark_output("y").mark_output("z");
  Names heard;
  const DebugListener listener([&](const DebugTensor& tensor) {
    heard.push_back(format("{} {}", tensor.name, join(to_doubles(tensor.values()))));
  });
  if (level_ < 1000) {
    EXPECT_TRUE(
        fails([&] { build(network, {.mark_debug = {"y"}}); }, Status::not_supported, {"debug tensors"}));
    EXPECT_TRUE(
        fails([&] { build(network).create_context().set_debug_listener(listener); }, Status::not_supported));
    return;
  }
  const std::string path = plan_of(network, {.mark_debug = {"y"}});
  EXPECT_TRUE(fails([&] { Engine::load(path, {.debug_tensors = {"z"}}); }, Status::not_found,
                    {"'z' was not marked"}));
  for (const Engine& engine :
       {build(network, {.mark_debug = {"y"}}), Engine::load(path, {.debug_tensors = {"y"}})}) {
    Context context = engine.create_context();
    const auto run = [&] {
      heard.clear();
      EXPECT_EQ(to_doubles(context.run({{"x", floats({2}, {1, 2})}}).at("z")), (Values{1, 2}));
      return heard;
    };
    context.set_debug_listener(listener);
    EXPECT_EQ(run(), Names{"y -1, -2"});
    context.set_tensor_debug_state("y", false);
    EXPECT_EQ(run(), Names());
    if (level_ < 1012) continue;
    context.set_unfused_tensors_debug_state(true);
    EXPECT_EQ(run(), Names{"unfused 7"});
    listener.detach();
    EXPECT_EQ(run(), Names());
  }
  EXPECT_EQ(listener.runtime_snapshot().line, line_);
  EXPECT_TRUE(listener.runtime_snapshot().is_real_callback_runtime_proof());
}

TEST_F(Double, ItsSnapshotLeavesEmptyWhatTheEngineLacks) {
  const Engine engine = build(mlp_network(), with_rows());
  Context context = engine.create_context();
  EXPECT_FALSE(context.deployment_snapshot().is_ready_for_enqueue);
  bind_rows(engine, context, random_floats({3, 8}));
  const ExecutionContextDeploymentSnapshot snapshot = context.deployment_snapshot();
  EXPECT_TRUE(snapshot.is_ready_for_enqueue);
  EXPECT_EQ(snapshot.device_memory_size_in_bytes, 4096);
  EXPECT_EQ(snapshot.tensor_states.at(1).context_shape, (Dims{3, 4}));
  EXPECT_EQ(snapshot.unfused_tensors_debug_state, std::nullopt);
  EXPECT_TRUE(mentions(snapshot.diagnostics.at(0), {"unfused_tensors_debug_state: TensorRT"}));
  EXPECT_TRUE(fails([&] { context.set_unfused_tensors_debug_state(true); }, Status::not_supported));
}

}  // namespace
}  // namespace tenon
