#include <cmath>

#include "tensorrt/fixture.h"

namespace tenon {
namespace {

const Tensor& rows() {
  static const Tensor x = random_floats({3, 8});
  return x;
}

Tensor run(const Engine& engine) { return engine.create_context().run({{"x", rows()}}).at("y"); }

/// Those of mlp_network(seed).
void stage_all(Refitter& refitter, unsigned seed) {
  refitter.set_weights("W1", random_floats({8, 64}, seed));
  refitter.set_weights("B1", random_floats({64}, seed + 100));
  refitter.set_weights("W2", random_floats({64, 4}, seed + 200));
}

TEST_F(Double, RefitsAsAFreshBuildWouldAndSavesTheResult) {
  const Engine engine = build(mlp_network(1), with_rows({.refittable = true}));
  Context context = engine.create_context();
  context.run({{"x", rows()}});
  Refitter refitter = engine.create_refitter();
  EXPECT_EQ(refitter.diagnostic_snapshot().line, line_);
  EXPECT_EQ(refitter.diagnostic_snapshot().all_named_weights, (Names{"W1", "B1", "W2"}));
  refitter.set_weights(mlp_network(2));
  refitter.refit();
  EXPECT_TRUE(are_close(context.run({{"x", rows()}}).at("y"), on_cpu(mlp_network(2), rows())));

  // One of a fused pair is enough, and may be on the device.
  refitter.set_weights("W1", random_floats({8, 64}, 3));
  refitter.refit();
  refitter.set_weights("B1", engine.device().upload(random_floats({64}, 103)));
  refitter.set_weights("W2", random_floats({64, 4}, 203));
  refitter.refit();
  engine.save(scratch_ / "engine");
  EXPECT_TRUE(are_close(run(Engine::load(scratch_ / "engine")), on_cpu(mlp_network(3), rows())));
  EXPECT_EQ(rig::state().builds, 1);
}

TEST_F(Double, ARefitThatFailsHalfWayIsUndone) {
  const Engine engine = build(mlp_network(1), with_rows({.refittable = true}));
  Refitter refitter = engine.create_refitter();
  stage_all(refitter, 2);
  rig::state().failing_calls = {"refit"};
  EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::runtime_error, {"failed to refit"}));
  refitter.set_weights("B1", engine.device().upload(floats({64}, Floats(64, NAN))));
  EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::invalid_argument, {"NaN", "B1"}));
  EXPECT_TRUE(are_close(run(engine), on_cpu(mlp_network(1), rows())));
}

TEST_F(Double, ADynamicRangeRefitsItsScale) {
  Network network;
  network.add_input("x", DataType::float32, {1})
      .add_weight("scale", floats({}, {1}))
      .add_weight("zero", Tensor::of<int8_t>({}, {0}))
      .add_node({"QuantizeLinear", {"x", "scale", "zero"}, {"q"}})
      .add_node({"DequantizeLinear", {"q", "scale", "zero"}, {"y"}})
      .mark_output("y");
  const Engine engine = build(network, {.refittable = true});
  Refitter refitter = engine.create_refitter();
  EXPECT_EQ(refitter.diagnostic_snapshot().dynamic_range_tensor_names, Names{"x"});
  refitter.set_dynamic_range("x", -254, 254);
  refitter.refit();
  EXPECT_EQ(to_doubles(engine.create_context().run({{"x", floats({1}, {200.5})}}).at("y")), Values{200});
}

TEST_F(Double, StrippedEnginesAndPlansRunOnceRefitted) {
  const BuildOptions options = with_rows({.strip_weights = true});
  if (level_ < 1000) {
    EXPECT_TRUE(fails([&] { build(mlp_network(), options); }, Status::not_supported, {"stripped"}));
    return;
  }
  build(mlp_network(), options).save(scratch_ / "stripped");
  for (const std::string& path : {scratch_ / "stripped", plan_of(mlp_network(), options)}) {
    const Engine engine = Engine::load(path);
    EXPECT_TRUE(fails([&] { run(engine); }, Status::not_ready, {"stripped"}));
    Refitter refitter = engine.create_refitter();
    EXPECT_EQ(refitter.diagnostic_snapshot().missing_named_weight_count(), 3);
    stage_all(refitter, 2);
    refitter.refit();
    engine.save(scratch_ / "whole");
    EXPECT_TRUE(are_close(run(Engine::load(scratch_ / "whole")), on_cpu(mlp_network(2), rows())));
  }
}

TEST_F(Double, APlanIsRefittedByName) {
  const Engine engine = Engine::load(plan_of(mlp_network(1), with_rows({.refittable = true})));
  if (level_ < 1000) {
    EXPECT_TRUE(fails([&] { engine.create_refitter(); }, Status::invalid_state, {"TensorRT 10"}));
    return;
  }
  Refitter refitter = engine.create_refitter();
  EXPECT_TRUE(fails([&] { refitter.weights("W1"); }, Status::not_supported, {"gives no weights back"}));
  refitter.set_weights("W1", random_floats({8, 64}, 2));
  EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::not_ready, {"nothing was refitted", "'B1'"}));
  EXPECT_TRUE(are_close(run(engine), on_cpu(mlp_network(1), rows())));
  stage_all(refitter, 2);
  rig::state().failing_calls = {"refit"};
  EXPECT_TRUE(fails([&] { refitter.refit(); }, Status::runtime_error, {"load the plan again"}));
  stage_all(refitter, 3);
  refitter.refit();
  engine.save(scratch_ / "new.plan");
  EXPECT_TRUE(are_close(run(Engine::load(scratch_ / "new.plan")), on_cpu(mlp_network(3), rows())));
  EXPECT_TRUE(
      fails([&] { refitter.set_weights("B1", random_floats({63})); }, Status::invalid_argument, {"[64]"}));
  EXPECT_TRUE(fails([&] { refitter.set_weights(mlp_network(2)); }, Status::not_supported, {"by name"}));
}

}  // namespace
}  // namespace tenon
