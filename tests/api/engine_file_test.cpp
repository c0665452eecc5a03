#include <cstring>
#include <thread>

#include "api/harness.h"
#include "base/os.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(EngineFiles);

constexpr const char* kFormat1 = "tests/data/engines/format-1.tenon";

Tensor output_of(const Engine& engine) {
  return engine.create_context().run({{"x", random_floats({2, 8})}}).at("y");
}

testing::AssertionResult is_refused(const std::string& content, Status status, const std::string& diagnosis) {
  const Scratch scratch;
  os::write_file(scratch / "e.tenon", content);
  return fails([&] { Engine::load(scratch / "e.tenon"); }, status, {"e.tenon", diagnosis});
}

TEST_P(EngineFiles, KeepTheOptionsAndMetadata) {
  const Metadata metadata = {{"classes", "cat,dog"}, {"bytes", std::string("\0\xff", 2)}};
  const Engine built =
      build(mlp_network(), {.precision = Precision::fp16, .pin_fp32 = {"MatMul_0"}, .metadata = metadata});
  const Engine loaded = reload(built);
  EXPECT_EQ(loaded.metadata(), metadata);
  EXPECT_EQ(loaded.precision(), Precision::fp16);
  EXPECT_EQ(loaded.backend(), device().backend());
  EXPECT_TRUE(are_close(output_of(loaded), output_of(built), 0));
  const Engine on_cpu = Engine::load(scratch_ / "reloaded.tenon", {.backend = Backend::cpu});
  EXPECT_EQ(on_cpu.backend(), Backend::cpu);
  EXPECT_TRUE(are_close(output_of(on_cpu), output_of(built), 2e-2));
}

TEST_P(EngineFiles, ALoadedEngineSurvivesItsPathBeingSavedOver) {
  const Engine first = build(mlp_network(1), {.refittable = true});
  const Engine second = build(mlp_network(2), {.refittable = true});
  const Engine first_loaded = reload(first);
  const Engine second_loaded = reload(second);
  EXPECT_TRUE(are_close(output_of(reload(first_loaded)), output_of(first), 0));
  EXPECT_TRUE(are_close(output_of(second_loaded), output_of(second), 0));
  EXPECT_FALSE(are_close(output_of(first), output_of(second)));
}

TEST_P(EngineFiles, ModelsWithEqualNamesShareATimingCacheButNoWeights) {
  const BuildOptions options{.backend = device().backend(), .device = device().number()};
  const TimingCache first;
  tenon::build(mlp_network(1), options, first);
  first.save(scratch_ / "timings");
  const TimingCache loaded = TimingCache::load(scratch_ / "timings");
  EXPECT_TRUE(
      are_close(output_of(tenon::build(mlp_network(2), options, loaded)), output_of(build(mlp_network(2)))));
  EXPECT_EQ(loaded.size(), first.size());
  EXPECT_TRUE(GetParam() != Target::cuda || first.size() > 0);
  EXPECT_TRUE(fails([] { TimingCache::load(kFormat1); }, Status::invalid_argument, {"not a timing cache"}));
}

TEST(EngineFile, OfFormat1StillLoads) {
  const Engine engine = Engine::load(kFormat1);
  EXPECT_EQ(engine.metadata().at("computes"), "y = 2 x + (0, 1, ...)");
  EXPECT_EQ(engine.binding("x").profile_max_shape, (Dims{4, 512}));
  EXPECT_TRUE(engine.is_refittable());
  const Values y = to_doubles(engine.create_context().run({{"x", floats({1, 512}, Floats(512, 5))}}).at("y"));
  for (int i = 0; i < 512; ++i) ASSERT_EQ(y.at(i), 10 + i);
}

TEST(EngineFile, EveryFlippedByteAndEveryCutIsFound) {
  const std::string good(os::map_file(kFormat1).text());
  for (size_t at = 0; at < good.size(); at += at < 64 || at + 64 > good.size() ? 3 : 61) {
    std::string damaged = good;
    damaged[at] ^= 0x10;
    ASSERT_TRUE(is_refused(damaged, Status::invalid_argument, "corrupt")) << at;
    ASSERT_TRUE(is_refused(good.substr(0, at), Status::invalid_argument, at == 0 ? "empty" : "truncated"))
        << at;
  }
  EXPECT_TRUE(is_refused(good + "!", Status::invalid_argument, "follow its end"));
}

TEST(EngineFile, OtherKindsOfFileAreNamed) {
  std::string newer(os::map_file(kFormat1).text());
  const std::array<uint64_t, 2> version = {2, ~uint64_t{2}};
  std::memcpy(&newer[8], version.data(), sizeof version);
  EXPECT_TRUE(is_refused(newer, Status::not_supported, "newer release"));
  EXPECT_TRUE(
      is_refused("version https://git-lfs.github.com/spec/v1\n", Status::invalid_argument, "git lfs pull"));
  EXPECT_TRUE(is_refused(std::string(os::map_file("tests/data/cases/nonzero-counts/model.onnx").text()),
                         Status::invalid_argument, "tenon build"));
  EXPECT_TRUE(fails([] { Engine::load("absent.tenon"); }, Status::not_found, {"absent.tenon"}));
}

TEST(EngineFile, RivalSavesLeaveOneWholeFile) {
  const Scratch scratch;
  {
    std::array<std::jthread, 4> savers;
    for (unsigned seed = 0; seed < savers.size(); ++seed) {
      savers[seed] = std::jthread([&scratch, seed] {
        build(mlp_network(seed), {.backend = Backend::cpu}).save(scratch / "e.tenon");
        EXPECT_NO_THROW(Engine::load(scratch / "e.tenon"));
      });
    }
  }
  EXPECT_EQ(scratch.files(), Names{"e.tenon"});
}

}  // namespace
}  // namespace tenon
