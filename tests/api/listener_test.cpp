#include <cmath>

#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Listeners);

DebugListener collector(NamedTensors& heard) {
  return DebugListener([&heard](const DebugTensor& tensor) { heard[tensor.name] = tensor.values(); });
}

TEST(Statistics, CountWhatIsNotFinite) {
  const TensorStatistics statistics = statistics_of(floats({5}, {NAN, 1, -INFINITY, -3, 8}));
  EXPECT_EQ((Values{statistics.min, statistics.max, statistics.mean}), (Values{-3, 8, 2}));
  EXPECT_TRUE(statistics.nan_count == 1 && statistics.infinity_count == 1);
  EXPECT_TRUE(std::isnan(statistics_of(Tensor()).mean));
}

TEST(Statistics, ReadNarrowTypes) {
  const auto decoded = [](DataType type, int64_t count, std::vector<uint8_t> bytes) {
    return to_doubles(Tensor(type, {count}, bytes.data(), nullptr));
  };
  EXPECT_EQ(decoded(DataType::int4, 3, {0x78, 0x0F}), (Values{-8, 7, -1}));
  EXPECT_EQ(decoded(DataType::float4_e2m1fn, 2, {0xF1}), (Values{0.5, -6}));
  EXPECT_EQ(decoded(DataType::float8_e4m3fn, 2, {0x7E, 0x81}), (Values{448, -0x1p-9}));
  EXPECT_EQ(decoded(DataType::float8_e5m2, 1, {0x7B}), Values{57344});
  EXPECT_EQ(decoded(DataType::bfloat16, 1, {0x40, 0xC0}), Values{-3});
}

TEST_P(Listeners, HearBooleansAndFusedTensorsWithoutChangingResults) {
  Network network = unary_network("Neg", {3}).unmark_output("y");
  network.add_node({"Less", {"x", "y"}, {"is_negative"}})
      .add_node({"Where", {"is_negative", "y", "x"}, {"z"}})
      .mark_output("z");
  Context context = reload(build(network, {.mark_debug = {"is_negative", "y"}})).create_context();
  NamedTensors heard;
  context.set_debug_listener(collector(heard));
  EXPECT_EQ(to_doubles(context.run({{"x", floats({3}, {-1, 2, -3})}}).at("z")), (Values{1, 2, 3}));
  EXPECT_EQ(heard.size(), 2);
  EXPECT_EQ(heard["is_negative"].type(), DataType::boolean);
  EXPECT_EQ(to_doubles(heard["is_negative"]), (Values{1, 0, 1}));
  EXPECT_EQ(to_doubles(heard["y"]), (Values{1, -2, 3}));
}

TEST_P(Listeners, TensorsAreSwitchedPerContext) {
  Context context = build(mlp_network(), {.mark_debug = {"sum"}}).create_context();
  NamedTensors heard;
  context.set_debug_listener(collector(heard));
  context.set_tensor_debug_state("sum", false);
  context.run({{"x", random_floats({2, 8})}});
  EXPECT_TRUE(heard.empty());
  EXPECT_EQ(context.deployment_snapshot().unfused_tensors_debug_state, false);
  context.set_unfused_tensors_debug_state(true);
  EXPECT_EQ(context.deployment_snapshot().unfused_tensors_debug_state, true);
  context.run({{"x", random_floats({2, 8})}});
  EXPECT_TRUE(heard.contains("hidden") && heard.contains("y") && !heard.contains("sum") &&
              !heard.contains("product"));
  EXPECT_TRUE(fails([&] { context.set_tensor_debug_state("hidden", true); }, Status::not_found,
                    {"mark_debug", "'sum'"}));
}

TEST_P(Listeners, HearEachIterationOfALoop) {
  const Network network = case_network("loop-while");
  Names inner;
  for (const auto& output : network.layer_outputs()) {
    if (output.shape == Dims{2} && !output.is_network_output) inner.push_back(output.tensor_name);
  }
  ASSERT_FALSE(inner.empty());
  Context context = build(network, {.mark_debug = {inner[0]}}).create_context();
  std::vector<Tensor> heard;
  context.set_debug_listener(
      DebugListener([&](const DebugTensor& tensor) { heard.push_back(tensor.values()); }));
  const Tensor y = context.run({{"x", floats({2}, {0.25, 0.5})}}).at("y");
  ASSERT_GT(heard.size(), 1);
  EXPECT_TRUE(are_close(heard.back(), y));
}

TEST_P(Listeners, HearOnlyTheBranchThatIsTaken) {
  const Engine engine =
      build(Network::from_onnx("tests/data/networks/branches.onnx"), {.mark_debug = {"negated", "squared"}});
  Context context = engine.create_context();
  for (bool condition : {true, false}) {
    NamedTensors heard;
    context.set_debug_listener(collector(heard));
    const Tensor flag(DataType::boolean, {}, &condition, nullptr);
    context.run({{"condition", flag}, {"x", floats({2}, {2, 3})}});
    ASSERT_EQ(heard.size(), 1);
    EXPECT_EQ(to_doubles(heard[condition ? "negated" : "squared"]),
              condition ? (Values{-2, -3}) : (Values{4, 9}));
  }
}

TEST_P(Listeners, TheSnapshotFollowsTheCalls) {
  Context context = build(mlp_network(), {.mark_debug = {"hidden"}}).create_context();
  const NamedTensors inputs = {{"x", random_floats({2, 8})}};
  bool throws = false;
  const DebugListener listener([&](const DebugTensor& tensor) {
    EXPECT_EQ(tensor.statistics().min, 0);
    if (throws) throw Error(Status::not_supported, "no thanks");
  });
  EXPECT_GT(DebugListener([](const DebugTensor&) {}).runtime_snapshot().owner_id,
            listener.runtime_snapshot().owner_id);
  EXPECT_TRUE(mentions(listener.runtime_snapshot().to_json(), {R"("line":null)", R"("is_attached":false)",
                                                               R"("tensor_name":null)", "runtime-attempt"}));

  context.set_debug_listener(listener);
  EXPECT_TRUE(context.deployment_snapshot().has_debug_listener);
  const Tensor expected = context.run(inputs).at("y");
  const auto good = listener.runtime_snapshot();
  EXPECT_TRUE(good.is_attached && good.attach_count == 1 && good.invocation_count == 1 &&
              good.last_callback_succeeded);
  EXPECT_TRUE(good.line == "native" && good.tensor_name == "hidden" && good.data_type == DataType::float32 &&
              good.location == device().location());
  EXPECT_EQ(good.shape_dimensions, (Dims{2, 64}));
  EXPECT_EQ(good.runtime_evidence_kind(), "local-callback-runtime");

  throws = true;
  EXPECT_TRUE(are_close(context.run(inputs).at("y"), expected));
  const auto bad = listener.runtime_snapshot();
  EXPECT_TRUE(bad.failure_count == 1 && !bad.last_callback_succeeded &&
              bad.last_status == Status::not_supported);
  EXPECT_TRUE(bad.real_callback_runtime() && !bad.is_real_callback_runtime_proof());
  EXPECT_TRUE(mentions(bad.to_string(), {"no thanks", "hidden"}));

  listener.detach();
  context.run(inputs);
  EXPECT_FALSE(context.deployment_snapshot().has_debug_listener);
  context.set_debug_listener({});
  const auto detached = listener.runtime_snapshot();
  EXPECT_TRUE(!detached.is_attached && detached.detach_count == 1 && detached.invocation_count == 2);
}

TEST_P(Listeners, AHandlerMayReadButNotDisturbItsContext) {
  const Engine engine = build(mlp_network(), {.refittable = true, .mark_debug = {"sum", "hidden"}});
  auto context = std::make_unique<Context>(engine.create_context());
  const DebugListener listener([&](const DebugTensor&) {
    EXPECT_FALSE(context->deployment_snapshot().is_ready_for_enqueue);
    EXPECT_TRUE(fails([&] { context->enqueue(); }, Status::invalid_state));
    EXPECT_TRUE(fails([&] { engine.create_refitter().refit(); }, Status::invalid_state));
    context->set_debug_listener({});
    context.reset();
  });
  context->set_debug_listener(listener);
  const NamedTensors inputs = {{"x", random_floats({2, 8})}};
  const Tensor y = context->run(inputs).at("y");
  EXPECT_TRUE(are_close(y, engine.create_context().run(inputs).at("y")));
  EXPECT_EQ(listener.runtime_snapshot().invocation_count, 1);
}

}  // namespace
}  // namespace tenon
