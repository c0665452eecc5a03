// Each field of a context's snapshot, together with the behaviour that it reports.
#include "api/harness.h"
#include "native/deferred_device.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Contexts);
TENON_SUITE(DeviceCalls, Target::simulated_gpu);

const NamedTensors& some_input() {
  static const NamedTensors inputs = {{"x", random_floats({2, 8})}};
  return inputs;
}

TEST_P(Contexts, NamesAndCounts) {
  Engine engine = build(mlp_network(), {.profiles = {{}, {}}, .name = "mlp"});
  Context context = engine.create_context();
  const auto before = context.deployment_snapshot();
  context.set_name("line\nbreak");
  engine.set_name("renamed");
  const auto after = context.deployment_snapshot();
  EXPECT_EQ(before.engine_name, "mlp");
  EXPECT_EQ(after.engine_name, "renamed");
  EXPECT_EQ(after.context_name, "line\nbreak");
  EXPECT_EQ(after.to_string().find('\n'), std::string::npos);
  EXPECT_EQ(after.engine_io_tensor_count, 2);
  EXPECT_EQ(after.engine_optimization_profile_count, 2);
  EXPECT_EQ(after.engine_layer_count, 2);
  EXPECT_EQ(reload(engine).name(), "renamed");
}

TEST_P(Contexts, ReadinessFollowsTheBindings) {
  Context context = build(mlp_network()).create_context();
  const auto empty = context.deployment_snapshot();
  EXPECT_FALSE(empty.is_ready_for_enqueue || empty.all_input_dimensions_specified ||
               empty.tensor_states[0].is_address_bound);
  EXPECT_FALSE(empty.device_memory_size_in_bytes || empty.tensor_states[1].context_strides ||
               empty.tensor_states[1].max_output_size_in_bytes);
  EXPECT_FALSE(empty.diagnostics.empty());
  EXPECT_EQ(empty.to_summary().blocker_count, 2);
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_ready, empty.blockers));
  EXPECT_EQ(context.deployment_snapshot().runtime_diagnostics[0].last_status, Status::not_ready);

  const TensorView y = allocate({3, 4});
  context.bind("x", upload(random_floats({3, 8})));
  context.bind("y", y);
  const auto ready = context.deployment_snapshot();
  EXPECT_TRUE(ready.is_ready_for_enqueue && ready.all_input_dimensions_specified &&
              ready.tensor_states[0].is_address_bound);
  EXPECT_TRUE(ready.blockers.empty() && ready.diagnostics.empty());
  EXPECT_GE(ready.device_memory_size_in_bytes, ready.peak_live_memory_in_bytes);
  EXPECT_GE(ready.peak_live_memory_in_bytes, 3 * 64 * 4);
  EXPECT_EQ(ready.tensor_states[1].engine_shape, (Dims{-1, 4}));
  EXPECT_EQ(ready.tensor_states[1].context_shape, (Dims{3, 4}));
  EXPECT_EQ(ready.tensor_states[1].context_strides, (Dims{4, 1}));
  EXPECT_EQ(ready.tensor_states[1].max_output_size_in_bytes, 48);
  EXPECT_TRUE(ready.runtime_diagnostics[0].is_output_tensor_address_set);
  EXPECT_EQ(ready.runtime_diagnostics[0].output_tensor_address_value,
            reinterpret_cast<uintptr_t>(y.buffer.data));
  EXPECT_EQ(ready.to_json(), context.deployment_snapshot().to_json());
  EXPECT_EQ(ready.to_summary().to_json().find("address"), std::string::npos);
  EXPECT_NO_THROW(context.enqueue());
  context.unbind("y");
  EXPECT_FALSE(context.deployment_snapshot().runtime_diagnostics[0].is_output_tensor_address_set);
}

TEST_P(Contexts, ASnapshotSurvivesShapesThatContradictEachOther) {
  Context context = build(add_network({-1, 4})).create_context();
  for (const int64_t rows : {2, 3}) {
    context.set_input_shape("a", {2, 4});
    context.set_input_shape("b", {rows, 4});
    EXPECT_EQ(context.deployment_snapshot().tensor_states[2].context_shape, (Dims{rows == 2 ? 2 : -1, 4}));
  }
  EXPECT_EQ(context.deployment_snapshot().blockers.size(), 4);
}

TEST_P(Contexts, SwitchingProfileChangesWhatFits) {
  Context context =
      build(mlp_network(), {.profiles = {rows_profile({"x"}, 1, 4, 8), rows_profile({"x"}, 5, 16, 8)}})
          .create_context();
  context.bind("x", allocate({2, 8}));
  context.set_profile(1);
  EXPECT_EQ(context.deployment_snapshot().optimization_profile_index, 1);
  EXPECT_FALSE(context.deployment_snapshot().tensor_states[0].is_address_bound);
  EXPECT_TRUE(fails([&] { context.run(some_input()); }, Status::invalid_argument, {"5..16"}));
  EXPECT_TRUE(fails([&] { context.set_profile(2); }, Status::invalid_argument, {"0..1"}));
}

TEST_P(Contexts, TheProfilerGetsEveryLayer) {
  const Engine engine = build(mlp_network());
  Context context = engine.create_context();
  Names heard;
  EXPECT_FALSE(context.deployment_snapshot().has_profiler);
  context.set_profiler([&](std::span<const LayerTime> layers) {
    for (const LayerTime& layer : layers) heard.push_back(layer.milliseconds >= 0 ? layer.name : "");
  });
  EXPECT_TRUE(context.deployment_snapshot().has_profiler &&
              context.deployment_snapshot().enqueue_emits_profile);
  EXPECT_TRUE(fails([&] { context.report_to_profiler(); }, Status::invalid_state));
  context.run(some_input());
  EXPECT_EQ(heard, (Names{engine.layers()[0].name, engine.layers()[1].name}));
  context.set_enqueue_emits_profile(false);
  EXPECT_FALSE(context.deployment_snapshot().enqueue_emits_profile);
  context.run(some_input());
  EXPECT_EQ(heard.size(), 2);
  context.report_to_profiler();
  EXPECT_EQ(heard.size(), 4);
}

TEST_P(Contexts, DebugSyncThrowsAFaultFromTheEnqueueItself) {
  Network network;
  network.add_input("ids", DataType::int32, {1}).add_weight("table", random_floats({3, 2}));
  network.add_node({.op_type = "Gather", .inputs = {"table", "ids"}, .outputs = {"y"}, .name = "embedding"})
      .mark_output("y");
  Context context = build(network).create_context();
  EXPECT_FALSE(context.deployment_snapshot().debug_sync);
  context.set_debug_sync(true);
  EXPECT_TRUE(context.deployment_snapshot().debug_sync);
  context.bind("ids", upload(Tensor::of<int32_t>({1}, {-4})));
  context.bind("y", allocate({1, 2}));
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::runtime_error, {"embedding"}));
}

TEST_P(Contexts, InputsMayBeOverwrittenOnceTheEventFires) {
  Context context = build(unary_network("Neg", {1 << 16})).create_context();
  const Event consumed = device().create_event();
  EXPECT_FALSE(context.deployment_snapshot().is_input_consumed_event_set);
  context.set_input_consumed_event(consumed);
  EXPECT_TRUE(context.deployment_snapshot().is_input_consumed_event_set);
  EXPECT_EQ(context.deployment_snapshot().input_consumed_event_address_value,
            reinterpret_cast<uintptr_t>(consumed.handle()));
  const TensorView x = upload(floats({1 << 16}, Floats(1 << 16, 1)));
  const TensorView y = allocate({1 << 16});
  const TensorView next = upload(random_floats({1 << 16}));
  context.bind("x", x);
  context.bind("y", y);
  context.enqueue(device().create_stream());
  const Stream loader = device().create_stream();
  device().wait(loader, consumed);
  device().copy(x.buffer, next.buffer, loader);
  device().synchronize(loader);
  EXPECT_TRUE(device().has_fired(consumed));
  EXPECT_EQ(read(context, y), Values(1 << 16, -1));
}

TEST_P(Contexts, OnlyAGpuHasAPersistentCache) {
  Context context = build(mlp_network()).create_context();
  const Tensor expected = context.run(some_input()).at("y");
  if (is_gpu()) {
    context.set_persistent_cache_limit(4096);
  } else {
    EXPECT_TRUE(fails([&] { context.set_persistent_cache_limit(4096); }, Status::not_supported));
  }
  EXPECT_EQ(context.deployment_snapshot().persistent_cache_limit_in_bytes, is_gpu() ? 4096 : 0);
  EXPECT_TRUE(are_close(context.run(some_input()).at("y"), expected));
  if (simulated_) {
    EXPECT_GT(simulated_->persisted_bytes.at(0), 0);
  }
}

TEST_P(Contexts, ErrorsReachTheRecorderAndTheLogger) {
  const ErrorRecorder recorder(2);
  Names errors;
  const Logger logger = [&](Severity severity, std::string_view message) {
    if (severity == Severity::error) errors.emplace_back(message);
    throw std::runtime_error("a logger's own failure is ignored");
  };
  EXPECT_THROW(build(mlp_network(), {.mark_debug = {"absent"}, .logger = logger, .error_recorder = recorder}),
               Error);
  Context context = build(mlp_network(), {.logger = logger, .error_recorder = recorder}).create_context();
  EXPECT_TRUE(context.deployment_snapshot().runtime_diagnostics[0].has_error_recorder);
  EXPECT_THROW(context.enqueue(), Error);
  EXPECT_FALSE(recorder.snapshot().has_overflowed);
  EXPECT_THROW(context.unbind("absent"), Error);
  const ErrorRecorderSnapshot kept = recorder.snapshot();
  ASSERT_EQ(errors.size(), 3);
  EXPECT_TRUE(kept.has_overflowed && kept.error_count == 2);
  EXPECT_EQ(kept.records[1].code, Status::not_ready);
  EXPECT_EQ(kept.records[1].description, errors[1]);
  recorder.clear();
  context.set_error_recorder({});
  EXPECT_THROW(context.enqueue(), Error);
  EXPECT_EQ(recorder.snapshot().error_count, 0);
  EXPECT_FALSE(context.deployment_snapshot().runtime_diagnostics[0].has_error_recorder);
}

TEST_P(Contexts, CostsFollowTheShapesOfTheLastEnqueue) {
  Context context = build(mlp_network()).create_context();
  EXPECT_TRUE(fails([&] { context.layer_costs(); }, Status::invalid_state, {"enqueue"}));
  context.run({{"x", random_floats({5, 8})}});
  const std::vector<LayerCost> costs = context.layer_costs();
  ASSERT_EQ(costs.size(), 2);
  EXPECT_TRUE(costs[0].sources.empty() && costs[1].sources == std::vector{0});
  EXPECT_EQ(costs[0].product_operations, 2 * 5 * 8 * 64);
  EXPECT_EQ(costs[1].moved_bytes, 4 * (5 * 64 + 64 * 4 + 5 * 4));
  EXPECT_EQ(costs[1].live_bytes, 4 * 5 * 64);
}

TEST_P(Contexts, TheFirstInputsThatGiveNaNAreSaved) {
  Context context = build(unary_network("Log", {-1})).create_context();
  std::string log;
  context.set_logger([&](Severity, std::string_view message) { log += message; });
  context.save_inputs_if_not_finite(scratch_ / "bad");
  context.run({{"x", floats({2}, {1, 2})}});
  EXPECT_TRUE(scratch_.files().empty() && log.empty());
  context.bind("x", upload(floats({3}, {1, -1, 2})));
  context.bind("y", allocate({3}));
  context.enqueue();
  context.run({{"x", floats({1}, {-5})}});
  EXPECT_TRUE(mentions(log, {"'y'", scratch_ / "bad"}));
  EXPECT_EQ(to_doubles(load_tensor_folder(scratch_ / "bad", "input", {"x"}).at("x")), (Values{1, -1, 2}));
}

TEST_P(DeviceCalls, VerbosityDecidesTheRanges) {
  Context context = build(mlp_network()).create_context();
  for (const auto& [verbosity, count] :
       {std::pair(Verbosity::none, 0), {Verbosity::layer_names_only, 1}, {Verbosity::detailed, 3}}) {
    simulated_->ranges.clear();
    context.set_nvtx_verbosity(verbosity);
    context.run(some_input());
    EXPECT_EQ(context.deployment_snapshot().nvtx_verbosity, verbosity);
    EXPECT_EQ(simulated_->ranges.size(), count);
    EXPECT_EQ(simulated_->open_ranges, 0);
  }
}

TEST_P(DeviceCalls, AnEnqueueOnlyLaunchesAndARunCopiesTwice) {
  Context context = build(add_network({4})).create_context();
  const NamedTensors inputs = {{"a", random_floats({4})}, {"b", random_floats({4})}};
  context.run(inputs);
  auto& counts = simulated_->counts = {};
  context.run(inputs);
  EXPECT_EQ((std::array{counts.copies, counts.waits, counts.allocations, counts.new_arguments}),
            (std::array{2, 1, 0, 0}));

  for (const char* name : {"a", "b", "y"}) context.bind(name, upload(inputs.at("a")));
  const Stream stream = device().create_stream();
  context.enqueue(stream);
  counts = {};
  context.enqueue(stream);
  EXPECT_EQ(counts.copies + counts.waits + counts.allocations + counts.records, 0);
  context.enqueue(device().create_stream());
  EXPECT_EQ(counts.records, 1) << "a change of stream is ordered by an event";
}

TEST_P(DeviceCalls, ACapturedEnqueueOutlivesGrowthAndTrim) {
  Context context = build(mlp_network()).create_context();
  const Tensor expected = context.run(some_input()).at("y");
  const TensorView x = upload(some_input().at("x"));
  const TensorView y = allocate({2, 4});
  context.bind("x", x);
  context.bind("y", y);
  native::DeferredDevice::Work graph;
  simulated_->capture = &graph;
  context.set_debug_sync(true);
  EXPECT_TRUE(fails([&] { context.enqueue(); }, Status::not_supported, {"captured"}));
  context.set_debug_sync(false);
  context.enqueue();
  simulated_->capture = nullptr;
  context.run({{"x", random_floats({500, 8})}});
  context.trim();
  for (const auto& work : graph) work();
  EXPECT_TRUE(are_close(device().download(y), expected));
}

}  // namespace
}  // namespace tenon
