// What a real TensorRT can do without running anything.
#include <filesystem>

#include "api/harness.h"
#include "backend/plan_file.h"
#include "base/format.h"
#include "base/os.h"
#include "conformance/check.h"
#include "native/deferred_device.h"

namespace tenon {
namespace {

class Library : public testing::Test {
 protected:
  void SetUp() override {
    try {
      if (!backend::tensorrt().builds_without_gpu()) backend::open_gpu(0);
    } catch (const Error& error) {
      if (error.status() != Status::dependency_missing) throw;
      GTEST_SKIP() << error.what();
    }
  }

  std::string plan_of(const Network& network, const BuildOptions& options) const {
    build_plan(network, options, scratch_ / "model.plan");
    return std::string(os::map_file(scratch_ / "model.plan").text());
  }

  Scratch scratch_;
};

/// Those that the parser takes. TensorRT for RTX has no NonZero, which the detector needs.
Names model_folders() {
  Names folders;
  for (const auto& entry : std::filesystem::directory_iterator("tests/data/models")) {
    if (!entry.is_directory()) continue;
    const auto refused = Network::from_onnx(entry.path() / "model.onnx").unsupported_nodes(Backend::tensorrt);
    if (refused.empty()) folders.push_back(entry.path());
    for (const UnsupportedNode& node : refused)
      EXPECT_EQ(node.op_type, "NonZero") << entry.path() << node.reason;
  }
  return folders;
}

/// Either parser may know an extent that the other leaves open.
bool agree(const Dims& one, const Dims& other) {
  return std::ranges::equal(one, other, [](int64_t a, int64_t b) { return a == b || a < 0 || b < 0; });
}

TEST_F(Library, ItsParserAgreesWithTheNativeOne) {
  int compared = 0;
  int absent = 0;
  for (const std::string& folder : model_folders()) {
    const Network network = Network::from_onnx(folder + "/model.onnx");
    for (const OnnxLayerOutputTensorMetadata& native : network.layer_outputs()) {
      const auto theirs = network.layer_output(native.layer_name, native.output_index, Backend::tensorrt)
                              .value_or(OnnxLayerOutputTensorMetadata());
      SCOPED_TRACE(format("{}\n{}\n{}", folder, native.to_string(), theirs.to_string()));
      EXPECT_EQ(theirs.tensor_name, native.tensor_name);
      if (!theirs.data_type || !theirs.shape || !native.shape) {
        EXPECT_FALSE(theirs.diagnostics.empty());
        ++absent;
        continue;
      }
      ++compared;
      EXPECT_EQ(theirs.data_type, native.data_type);
      EXPECT_TRUE(agree(*theirs.shape, *native.shape));
      EXPECT_EQ(theirs.is_network_output, native.is_network_output);
    }
  }
  std::cout << format("{} outputs compared, and {} that TensorRT makes no tensor of\n", compared, absent);
  EXPECT_GT(compared, absent);
}

TEST_F(Library, ItsParsersErrorsNameTheNode) {
  Network unknown = unary_network("Relu", {2});
  unknown.add_node({.op_type = "Frobnicate", .inputs = {"y"}, .outputs = {"z"}, .name = "odd"})
      .mark_output("z");
  Network mismatched;
  mismatched.add_input("a", DataType::float32, {2, 3})
      .add_input("b", DataType::float32, {4, 5})
      .add_node({.op_type = "MatMul", .inputs = {"a", "b"}, .outputs = {"y"}, .name = "odd"})
      .mark_output("y");
  for (const Network& network : {unknown, mismatched}) {
    EXPECT_EQ(network.unsupported_nodes(Backend::tensorrt).at(0).name, "odd");
    EXPECT_TRUE(fails([&] { plan_of(network, {}); }, Status::not_supported, {"node 'odd'"}));
  }
  EXPECT_TRUE(scratch_.files().empty());
}

TEST_F(Library, BuildsAPlanOfEveryModel) {
  for (const std::string& folder : model_folders()) {
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      SCOPED_TRACE(format("{} {}", folder, precision));
      std::string plan;
      EXPECT_NO_THROW(
          plan = plan_of(Network::from_onnx(folder + "/model.onnx"),
                         {.precision = precision, .profiles = {conformance::spanning_profile(folder)}}));
      EXPECT_TRUE(backend::PlanFile::find(plan));
    }
  }
}

TEST_F(Library, BuildsWithEachOption) {
  const Profile rows = rows_profile({"x"}, 1, 4, 8);
  const std::vector<BuildOptions> variants = {
      {.precision = Precision::tf32, .profiles = {rows, rows_profile({"x"}, 5, 16, 8)}},
      {.precision = Precision::bf16, .profiles = {rows}, .pin_fp32 = {"MatMul_0"}},
      {.profiles = {rows}, .mark_debug = {"hidden"}},
      {.profiles = {rows}, .io_formats = {{"x", {DataType::float16}}, {"y", {DataType::float16}}}}};
  for (const BuildOptions& options : variants)
    EXPECT_TRUE(backend::PlanFile::find(plan_of(mlp_network(), options)));
  EXPECT_TRUE(
      backend::PlanFile::find(plan_of(unary_network("Relu", {1, 8, 4, 4}),
                                      {.io_formats = {{"x", {DataType::float16, TensorFormat::hwc8}}}})));
  const std::string folder = "tests/data/cases/value-sets-shape";
  EXPECT_TRUE(backend::PlanFile::find(
      plan_of(case_network("value-sets-shape"), {.profiles = {conformance::spanning_profile(folder)}})));
}

TEST_F(Library, RefusesProfilesThatCannotWork) {
  EXPECT_TRUE(
      fails([&] { plan_of(mlp_network(), {}); }, Status::not_supported, {"input 'x'", "--min-shapes"}));
  EXPECT_TRUE(
      fails([&] { plan_of(case_network("value-sets-shape"), {}); }, Status::not_supported, {"--min-values"}));
  const Profile contradictory{.shapes = {{"a", {{2, 4}, {2, 4}, {2, 4}}}, {"b", {{3, 4}, {3, 4}, {3, 4}}}}};
  EXPECT_TRUE(fails(
      [&] {
        plan_of(add_network({-1, 4}), {.profiles = {contradictory}});
      },
      Status::runtime_error, {"TensorRT failed to build", "Error Code"}));
}

TEST_F(Library, ReportsProgressAndCanBeCancelled) {
  int reports = 0;
  const auto cancel_at = [&](int last) {
    reports = 0;
    plan_of(unary_network("Relu", {2}), {.progress = [&](std::string_view, size_t done, size_t total) {
              EXPECT_LE(done, total);
              if (++reports == last) fail(Status::runtime_error, "enough");
            }});
  };
  cancel_at(0);
  // The first two are Tenon's own, around parsing.
  ASSERT_GT(reports, 2);
  EXPECT_TRUE(fails([&] { cancel_at(3); }, Status::runtime_error, {"enough"}));
  EXPECT_EQ(reports, 3);
}

TEST_F(Library, APlanOfAnotherReleaseIsExplained) {
  std::string plan = plan_of(unary_network("Relu", {2}), {});
  const std::optional<std::string> version = backend::PlanFile{{}, plan}.version();
  if (!version) GTEST_SKIP() << "this line's plans do not show their release";
  EXPECT_EQ(version, backend::tensorrt().version());
  plan[25] = 99;
  os::write_file(scratch_ / "other.plan", plan);
  const auto adoption = backend::adopt_gpu(0, std::make_shared<native::DeferredDevice>());
  EXPECT_TRUE(fails([&] { Engine::load(scratch_ / "other.plan"); }, Status::not_supported,
                    {"other.plan", ".99.", *version + " is in use"}));
}

}  // namespace
}  // namespace tenon
