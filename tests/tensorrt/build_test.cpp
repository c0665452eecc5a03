#include <filesystem>
#include <thread>

#include "base/format.h"
#include "base/os.h"
#include "conformance/check.h"
#include "tensorrt/fixture.h"

namespace tenon {
namespace {

using Words = std::set<std::string>;

TEST_F(Double, PassesTheConformanceSuite) {
  int passed = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/data")) {
    if (entry.path().filename() != "model.onnx") continue;
    const std::string folder = entry.path().parent_path();
    const conformance::Verdict verdict =
        conformance::check(folder, {.build = {.backend = Backend::tensorrt}}, scratch_ / "engine");
    if (level_ < 1000 && mentions(verdict.reason, {"the double does not narrow int64"})) continue;
    EXPECT_EQ(verdict.outcome, conformance::Outcome::passed) << folder << ": " << verdict.reason;
    ++passed;
  }
  EXPECT_GT(passed, 10);
}

TEST_F(Double, SetsPrecisionAsTheLineWantsIt) {
  const Tensor x = random_floats({2, 8});
  const auto settings_for = [&](Precision precision, const Names& pins = {}) {
    const Engine engine = build(mlp_network(), with_rows({.precision = precision, .pin_fp32 = pins}));
    EXPECT_TRUE(are_close(engine.create_context().run({{"x", x}}).at("y"), on_cpu(mlp_network(), x), 2e-2));
    Words words = rig::state().build_settings;
    for (const auto& output : rig::state().blueprints.back().network.layer_outputs()) {
      if (output.data_type != DataType::float32) words.insert("casts");
    }
    return words;
  };
  const bool has_flags = level_ < 1100;
  EXPECT_EQ(settings_for(Precision::fp32), Words());
  EXPECT_EQ(settings_for(Precision::tf32), Words{"tf32"});
  EXPECT_EQ(settings_for(Precision::fp16), Words{has_flags ? "fp16" : "casts"});
  EXPECT_EQ(settings_for(Precision::fp16, {"MatMul_0", "MatMul_3"}),
            (has_flags ? Words{"fp16", "obey", "pinned MatMul_0", "pinned MatMul_3"} : Words()));
  if (level_ < 1000) {
    EXPECT_TRUE(
        fails([&] { settings_for(Precision::bf16); }, Status::not_supported, {"bf16", "TensorRT 10"}));
  } else {
    EXPECT_EQ(settings_for(Precision::bf16), Words{has_flags ? "bf16" : "casts"});
  }
}

TEST_F(Double, KeepsTheModelsOrderAndNamesUnderOtherIoFormats) {
  Network network;
  network.add_input("b", DataType::float32, {1, 3, 1, 2})
      .add_input("a", DataType::float32, {1})
      .add_node({"Add", {"b", "a"}, {"z"}})
      .add_node({"Neg", {"z"}, {"y"}})
      .mark_output("z")
      .mark_output("y");
  const Engine engine = build(network, {.io_formats = {{"b", {.format = TensorFormat::hwc8}},
                                                       {"a", {DataType::int32}},
                                                       {"z", {DataType::int32}}}});
  Names described;
  for (const EngineTensorBinding& binding : engine.bindings())
    described.push_back(format("{} {} {}", binding.name, binding.data_type, binding.format));
  EXPECT_EQ(described, (Names{"b float32 hwc8", "a int32 linear", "z int32 linear", "y float32 linear"}));
  const NamedTensors outputs = engine.create_context().run(
      {{"b", floats({1, 3, 1, 2}, {0.5, 1, 2, 3, 4, 5})}, {"a", Tensor::of<int32_t>({1}, {10})}});
  EXPECT_EQ(to_doubles(outputs.at("z")), (Values{10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(to_doubles(outputs.at("y")), (Values{-10.5, -11, -12, -13, -14, -15}));
}

TEST_F(Double, ParsesForLayerOutputsAndUnsupportedNodes) {
  const auto hidden =
      mlp_network().layer_output("Relu_2", 0, Backend::tensorrt).value_or(OnnxLayerOutputTensorMetadata());
  EXPECT_EQ((Names{hidden.line, hidden.tensor_name}), (Names{line_, "hidden"}));
  EXPECT_EQ(hidden.shape, (Dims{-1, 64}));
  Network network = unary_network("Relu", {2});
  network.add_node({.op_type = "Frobnicate", .inputs = {"y"}, .outputs = {"z"}, .name = "odd"})
      .mark_output("z");
  EXPECT_EQ(network.unsupported_nodes(Backend::tensorrt).at(0).op_type, "Frobnicate");
  EXPECT_TRUE(
      fails([&] { build(network); }, Status::not_supported, {"node 'odd' (Frobnicate): no importer"}));
}

TEST_F(Double, PassesOnWarningsAndErrors) {
  std::string log;
  const ErrorRecorder recorder;
  const BuildOptions options = with_rows({.logger =
                                              [&](Severity severity, std::string_view text) {
                                                if (severity == Severity::warning) log += text;
                                              },
                                          .error_recorder = recorder});
  rig::state().failing_calls = {"build"};
  EXPECT_TRUE(fails([&] { build(mlp_network(), options); }, Status::runtime_error,
                    {"failed to build the model: build"}));
  EXPECT_EQ(log, "TensorRT: this is only a double");
  rig::state().failing_calls = {"deserialize"};
  EXPECT_TRUE(fails([&] { build(mlp_network(), options); }, Status::out_of_memory));
  EXPECT_EQ(recorder.snapshot().error_count, 2);
  EXPECT_TRUE(
      fails([&] { build(mlp_network()); }, Status::not_supported, {"input 'x'", "[-1,8]", "profile 0"}));
}

TEST_F(Double, ReportsProgressOnTheBuildingThreadAndCanBeCancelled) {
  Names steps;
  size_t last = 0;
  const BuildOptions options = with_rows({.progress = [&, thread = std::this_thread::get_id()](
                                                          std::string_view phase, size_t done, size_t total) {
    EXPECT_EQ(std::this_thread::get_id(), thread);
    steps.push_back(format("{} {}/{}", phase, done, total));
    if (steps.size() == last) throw std::logic_error("enough");
  }});
  build(mlp_network(), options);
  Names expected = {"parsing 0/1", "parsing 1/1", "tuning 1/3", "tuning 3/3"};
  expected.resize(level_ < 1000 ? 2 : 4);
  EXPECT_EQ(steps, expected);
  for (last = 1; last <= expected.size(); ++last) {
    steps.clear();
    EXPECT_THROW(build(mlp_network(), options), std::logic_error);
    EXPECT_EQ(steps.size(), last);
  }
}

TEST_F(Double, UpdatesATimingCacheButNeverOverwritesAnotherFile) {
  const BuildOptions options = with_rows({.tensorrt_timing_cache = scratch_ / "timings"});
  const auto build_with_cache = [&] { build(mlp_network(), options); };
  if (line_ == "tensorrt_rtx") {
    EXPECT_TRUE(fails(build_with_cache, Status::not_supported, {"no timing cache"}));
    return;
  }
  build_with_cache();
  build_with_cache();
  EXPECT_EQ(os::map_file(scratch_ / "timings").text(), "++");
  os::write_file(scratch_ / "timings", "my notes");
  EXPECT_TRUE(fails(build_with_cache, Status::invalid_argument, {"timings", "another device"}));
  EXPECT_EQ(os::map_file(scratch_ / "timings").text(), "my notes");
}

TEST_F(Double, AnEngineFileReusesItsPlanAndStillLoadsElsewhere) {
  const Tensor x = random_floats({3, 8});
  build(mlp_network(), with_rows()).save(scratch_ / "engine");
  for (const Backend backend : {Backend::tensorrt, Backend::cpu}) {
    const Engine engine = Engine::load(scratch_ / "engine", {.backend = backend});
    EXPECT_FALSE(engine.is_plan());
    EXPECT_TRUE(are_close(engine.create_context().run({{"x", x}}).at("y"), on_cpu(mlp_network(), x)));
  }
  EXPECT_EQ(rig::state().builds, 1);
}

}  // namespace
}  // namespace tenon
