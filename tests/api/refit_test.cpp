#include <cmath>

#include "api/harness.h"
#include "native/deferred_device.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Refit);

Network conv_and_batch_norm() {
  Network network;
  network.add_input("x", DataType::float32, {1, 1, 1, 1}).add_weight("w", floats({1, 1, 1, 1}, {2}));
  for (const auto& [name, value] : {std::pair("scale", 3.0F), {"bias", 1}, {"mean", 0}, {"variance", 1}})
    network.add_weight(name, floats({1}, {value}));
  network.add_node({"Conv", {"x", "w"}, {"c"}});
  return network
      .add_node({"BatchNormalization", {"c", "scale", "bias", "mean", "variance"}, {"y"}, {{"epsilon", 0.0}}})
      .mark_output("y");
}

double answer(Context& context) {
  return to_doubles(context.run({{"x", floats({1, 1, 1, 1}, {1})}}).at("y")).at(0);
}
double answer(const Engine& engine) {
  Context context = engine.create_context();
  return answer(context);
}
Tensor one(float value) { return floats({1}, {value}); }

TEST_P(Refit, GoesThroughFoldingAndIntoTheSavedFile) {
  const Engine engine = build(conv_and_batch_norm(), {.refittable = true});
  Context context = engine.create_context();
  EXPECT_EQ(answer(context), 7);
  Refitter refitter = engine.create_refitter();
  refitter.set_weights("w", one(5));
  EXPECT_EQ(answer(context), 7);
  refitter.refit();
  EXPECT_EQ(answer(context), 16);
  refitter.set_weights("scale", upload(one(4)));
  refitter.refit();
  EXPECT_EQ(answer(context), 21);
  EXPECT_EQ(to_doubles(refitter.weights("w")), Values{5});
  EXPECT_EQ(answer(reload(engine)), 21);
}

TEST_P(Refit, IsAllOrNothing) {
  const Engine engine = build(conv_and_batch_norm(), {.refittable = true});
  Refitter refitter = engine.create_refitter();
  const std::vector<std::tuple<std::string, Tensor, Status>> mistakes = {
      {"bias", floats({2}, {1, 2}), Status::invalid_argument},
      {"bias", Tensor::of<double>({1}, {1}), Status::invalid_argument},
      {"bais", one(1), Status::not_found}};
  for (const auto& mistake : mistakes) {
    const Names name = {"'" + std::get<0>(mistake) + "'"};
    refitter.set_weights("w", one(5));
    EXPECT_TRUE(fails([&] { refitter.set_weights(std::get<0>(mistake), std::get<1>(mistake)); },
                      std::get<2>(mistake), name));
    EXPECT_TRUE(mentions(refitter.diagnostic_snapshot().diagnostics.at(0), name));
    EXPECT_TRUE(fails([&] { refitter.refit(); }, std::get<2>(mistake), name));
    refitter.refit();
    EXPECT_EQ(answer(engine), 7);
  }
}

TEST_P(Refit, RefusesATransposedWeight) {
  Refitter refitter = build(mlp_network(), {.refittable = true}).create_refitter();
  EXPECT_TRUE(fails(
      [&] {
        refitter.set_weights("W1", random_floats({64, 8}));
      },
      Status::invalid_argument, {"[8,64]", "[64,8]"}));
}

TEST_P(Refit, NeedsTheBuildOption) {
  EXPECT_TRUE(
      fails([&] { build(mlp_network()).create_refitter(); }, Status::invalid_state, {"--refittable"}));
}

TEST_P(Refit, ValidatesHostAndDeviceMemory) {
  const Engine engine = build(mlp_network(), {.refittable = true});
  Refitter refitter = engine.create_refitter();
  for (const float bad : {NAN, -INFINITY}) {
    Tensor values = random_floats({8, 64});
    values.values<float>()[300] = bad;
    for (const TensorView& view : {view_of(values), upload(values)}) {
      refitter.set_weights("W1", view);
      refitter.set_weights("B1", upload(floats({64}, Floats(64, 3e38F))));
      EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::invalid_argument, {"infinity in 'W1';"}));
    }
  }
  EXPECT_EQ(refitter.diagnostic_snapshot().weights_validation, true);
  refitter.set_weights_validation(false);
  EXPECT_EQ(refitter.diagnostic_snapshot().weights_validation, false);
  refitter.set_weights("W2", floats({64, 4}, Floats(256, NAN)));
  refitter.refit();
  EXPECT_EQ(statistics_of(engine.create_context().run({{"x", random_floats({1, 8})}}).at("y")).nan_count, 4);
}

TEST_P(Refit, ValidationSeesEveryPartOfALargeWeight) {
  constexpr int64_t kCount = 15 * 4099;
  Network network = unary_network("Neg", {kCount}).add_weight("w", random_floats({kCount}));
  const Engine engine =
      build(network.add_node({"Mul", {"y", "w"}, {"z"}}).mark_output("z"), {.refittable = true});
  for (const int64_t position : {int64_t{0}, kCount / 2, kCount - 1}) {
    Tensor values = random_floats({kCount}, 2);
    Refitter refitter = engine.create_refitter();
    refitter.set_weights("w", upload(values));
    refitter.refit();
    values.values<float>()[position] = NAN;
    refitter.set_weights("w", upload(values));
    EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::invalid_argument, {"'w'"})) << position;
  }
}

TEST_P(Refit, AStrippedEngineWaitsForAllItsWeights) {
  const Engine engine = reload(build(conv_and_batch_norm(), {.strip_weights = true}));
  Context context = engine.create_context();
  EXPECT_TRUE(fails([&] { answer(context); }, Status::not_ready, {"stripped"}));
  Refitter refitter = engine.create_refitter();
  EXPECT_EQ(refitter.diagnostic_snapshot().missing_named_weights,
            (Names{"w", "scale", "bias", "mean", "variance"}));
  for (const char* name : {"w", "scale", "bias", "variance"}) refitter.set_weights(name, one(4));
  EXPECT_EQ(refitter.diagnostic_snapshot().to_summary().missing_named_weight_count, 1);
  EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::not_ready, {"'mean'"}));
  refitter.set_weights("mean", one(2));
  refitter.refit();
  EXPECT_EQ(answer(context), 8);
  EXPECT_EQ(refitter.diagnostic_snapshot().missing_named_weight_count(), 0);
  EXPECT_EQ(answer(reload(engine)), 8);
}

TEST_P(Refit, ADynamicRangeSetsTheScale) {
  Network network;
  network.add_input("x", DataType::float32, {2})
      .add_weight("s", floats({}, {1}))
      .add_weight("s2", floats({}, {1}));
  network.add_weight("zero", Tensor::of<int8_t>({}, {0}))
      .add_node({"QuantizeLinear", {"x", "s", "zero"}, {"q"}});
  const Engine engine =
      build(network.add_node({"DequantizeLinear", {"q", "s2", "zero"}, {"y"}}).mark_output("y"),
            {.refittable = true});
  const auto run = [&] {
    return to_doubles(engine.create_context().run({{"x", floats({2}, {1.25, 500})}}).at("y"));
  };
  EXPECT_EQ(run(), (Values{1, 127}));
  Refitter refitter = engine.create_refitter();
  EXPECT_EQ(refitter.diagnostic_snapshot().dynamic_range_tensor_names, Names{"x"});
  refitter.set_dynamic_range("x", -31.75F, 2);
  refitter.refit();
  EXPECT_EQ(run(), (Values{1.25, 31.75}));
  EXPECT_TRUE(fails([&] { refitter.set_dynamic_range("y", -1, 1); }, Status::not_found, {"'x'"}));
  EXPECT_TRUE(fails([&] { refitter.set_dynamic_range("x", 0, 0); }, Status::invalid_argument));
}

TEST_P(Refit, TheSnapshotReportsItsSettings) {
  Refitter refitter = build(mlp_network(), {.refittable = true}).create_refitter();
  const RefitterDiagnosticSnapshot before = refitter.diagnostic_snapshot();
  EXPECT_FALSE(before.has_logger || before.has_error_recorder || before.error_recorder.has_recorder);
  EXPECT_EQ(before.all_named_weights, (Names{"W1", "B1", "W2"}));
  std::string log;
  refitter.set_logger([&](Severity, std::string_view message) { log += message; });
  refitter.set_error_recorder(ErrorRecorder());
  refitter.set_max_threads(7);
  EXPECT_THROW(refitter.set_max_threads(0), Error);
  refitter.set_weights(mlp_network(2));
  refitter.refit();
  if (simulated_) {
    EXPECT_EQ(simulated_->thread_limit, 7);
  }
  EXPECT_TRUE(mentions(log, {"max_threads", "refitted 3 of 3"}));
  EXPECT_TRUE(mentions(refitter.diagnostic_snapshot().to_json(),
                       {R"("line":"native","max_threads":7)", R"("has_logger":true)", R"("error_count":1)",
                        R"("code":"invalid_argument")", R"("all_named_weight_count":3)"}));
}

/// y = op(x * first, second) ^ power, with the weights under any names.
Network chain(const Names& names, const Floats& values, const std::string& op = "Add", float power = 2) {
  Network network;
  network.add_input("x", DataType::float32, {1, 1, 1, 1})
      .add_weight("power", floats({}, {power}))
      .add_weight(names[0], one(values[0]));
  if (values.size() > 1) {
    network.add_weight(names[1], one(values[1]));
  } else {
    network.add_node({"Identity", {names[0]}, {names[1]}});
  }
  network.add_node({"Mul", {"x", names[0]}, {"m"}}).add_node({op, {"m", names[1]}, {"a"}});
  return network.add_node({"Pow", {"a", "power"}, {"y"}}).mark_output("y");
}

TEST_P(Refit, ASecondExportIsMatchedByPosition) {
  const Engine engine = build(chain({"onnx::1", "onnx::2"}, {1, 2}, "Sub"), {.refittable = true});
  Refitter refitter = engine.create_refitter();
  refitter.set_weights(chain({"onnx::2", "onnx::3"}, {10, 3}, "Sub"));
  refitter.refit();
  EXPECT_EQ(to_doubles(refitter.weights("onnx::2")), Values{3});
  EXPECT_NEAR(answer(engine), 49, 1e-4);
  refitter.set_weights(chain({"merged", "alias"}, {4}, "Sub"));
  refitter.refit();
  EXPECT_EQ(answer(engine), 0);
}

TEST_P(Refit, AnotherGraphIsRefused) {
  const Engine engine = build(chain({"a1", "a2"}, {1}), {.refittable = true});
  const auto refused = [&](const Network& other, const Names& parts) {
    return fails([&] { engine.create_refitter().set_weights(other); }, Status::invalid_argument, parts);
  };
  EXPECT_TRUE(refused(chain({"a1", "a2"}, {1}, "Sub"), {"Sub node", "Add node"}));
  EXPECT_TRUE(refused(chain({"a1", "a2"}, {1}, "Add", 3), {"'power'"}));
  EXPECT_TRUE(refused(chain({"a1", "a2"}, {1, 2}), {"'a1'", "merges equal weights"}));
  EXPECT_TRUE(refused(mlp_network(), {"input 'x'"}));
  EXPECT_TRUE(fails([&] { engine.create_refitter().set_weights("power", floats({}, {3})); },
                    Status::invalid_argument, {"structure"}));
}

}  // namespace
}  // namespace tenon
