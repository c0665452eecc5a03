#include "backend/plan_file.h"

#include "api/harness.h"
#include "base/os.h"

namespace tenon {
namespace {

using backend::PlanFile;

/// A plan's first 32 bytes as TensorRT for RTX 1.6.1 wrote them, for a plan of 40.
const std::string kPlan("vtrt\0\0\0\0\2\0\0\0\0\0\0\0\x28\0\0\0\0\0\0\0\1\6\1\x78vtrt12345678", 40);

std::string with_metadata(const std::string& json, const std::string& plan = kPlan) {
  const auto length = static_cast<uint32_t>(json.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json + plan;
}

PlanFile found_in(std::string_view content) { return PlanFile::find(content).value_or(PlanFile()); }

TEST(PlanFile, IsRecognisedByItsContentWhateverItsName) {
  const Scratch scratch;
  for (const std::string& content : Names{kPlan, "ptrt...", "ftrt...", with_metadata("{}")}) {
    os::write_file(scratch / "model.onnx", content);
    EXPECT_TRUE(Engine::is_engine_file(scratch / "model.onnx"));
  }
  for (const std::string& content :
       Names{"", "trt", "xtrt....", with_metadata("{}", "no plan"), "\xff\xff\xff\xff{}ftrt"})
    EXPECT_FALSE(PlanFile::find(content));
  EXPECT_FALSE(Engine::is_engine_file("tests/data/models/resnet-torchscript-13/model.onnx"));
}

TEST(PlanFile, KeepsUltralyticsMetadata) {
  const std::string content =
      with_metadata(R"({"task": "detect", "stride": 32, "names": {"2": "car", "10": "caf\u00e9"}})");
  const PlanFile file = found_in(content);
  EXPECT_EQ(file.plan, kPlan);
  EXPECT_EQ(std::string(file.prefix) + kPlan, content);
  EXPECT_EQ(
      file.metadata(),
      (Metadata{{"task", "detect"}, {"stride", "32"}, {"names", "{\"2\":\"car\",\"10\":\"caf\u00e9\"}"}}));
  EXPECT_TRUE(found_in(kPlan).metadata().empty());
}

TEST(PlanFile, RefusesBrokenMetadata) {
  const std::string deep = "{\"a\":" + std::string(100000, '[') + std::string(100000, ']') + "}";
  for (const std::string& json : Names{"{\"a\": ", "{\"a\": \"\xff\"}", deep})
    EXPECT_TRUE(
        fails([&] { found_in(with_metadata(json)).metadata(); }, Status::invalid_argument, {"metadata"}));
}

TEST(PlanFile, GivesTheReleaseOnlyIfItsHeaderFits) {
  EXPECT_EQ(found_in(kPlan).version(), "1.6.1");
  EXPECT_EQ(found_in(with_metadata("{}")).version(), "1.6.1");
  for (size_t size = 4; size < kPlan.size(); ++size) EXPECT_FALSE(found_in(kPlan.substr(0, size)).version());
}

TEST(PlanFile, RunsOnNoOtherBackEnd) {
  const Scratch scratch;
  os::write_file(scratch / "a.plan", kPlan);
  EXPECT_TRUE(fails([&] { Engine::load(scratch / "a.plan", {.backend = Backend::cpu}); },
                    Status::not_supported, {"a.plan", "TensorRT plan", "ONNX"}));
  const Network network = unary_network("Relu", {2});
  EXPECT_TRUE(fails([&] { build(network, {.backend = Backend::cpu, .plugins = {"a.so"}}); },
                    Status::invalid_argument, {"tensorrt back end"}));
  EXPECT_TRUE(fails([&] { build_plan(network, {.backend = Backend::cpu}, scratch / "b.plan"); },
                    Status::invalid_argument, {"tensorrt back end"}));
}

TEST(WithoutTensorRt, EveryWayInNamesWhatWasLookedFor) {
  if (!fails([] { backend::tensorrt(); }, Status::dependency_missing))
    GTEST_SKIP() << "TensorRT is installed";
  const Scratch scratch;
  os::write_file(scratch / "a.plan", kPlan);
  const Network network = unary_network("Relu", {2});
  // Each line's library if its module was built, and else the module.
  Names sought = {"tensorrt back end is unavailable"};
  for (const auto& [module, library] : {std::pair("libtenon_tensorrt8.so", "libnvinfer.so.8"),
                                        {"libtenon_tensorrt10.so", "libnvinfer.so.10"},
                                        {"libtenon_tensorrt11.so", "libnvinfer.so.11"},
                                        {"libtenon_tensorrt_rtx.so", "libtensorrt_rtx.so.1"}})
    sought.emplace_back(os::find_module(module) ? library : module);
  const std::vector<std::function<void()>> calls = {
      [] { const Device device(Backend::tensorrt); }, [&] { build(network, {.backend = Backend::tensorrt}); },
      [&] { build_plan(network, {}, scratch / "b.plan"); }, [&] { network.layer_outputs(Backend::tensorrt); },
      [&] { Engine::load(scratch / "a.plan"); }};
  for (const auto& call : calls) EXPECT_TRUE(fails(call, Status::dependency_missing, sought));
  EXPECT_EQ(scratch.files(), Names{"a.plan"});
}

}  // namespace
}  // namespace tenon
