#include <filesystem>

#include "base/os.h"
#include "tensorrt/fixture.h"

namespace tenon {
namespace {

TEST_F(Double, APlanGivesItsProfilesBindingsAndResults) {
  const std::string path =
      plan_of(mlp_network(),
              {.profiles = {rows_profile({"x"}, 1, 4, 8), rows_profile({"x"}, 5, 16, 8)}, .name = "mlp"});
  rig::state().blueprints.back().is_detailed = false;
  const Engine engine = Engine::load(path);
  EXPECT_TRUE(engine.is_plan());
  EXPECT_EQ(engine.backend(), Backend::tensorrt);
  EXPECT_EQ(engine.name(), "mlp");
  EXPECT_TRUE(mentions(engine.device().versions().at(0).first, {"TensorRT"}));
  EXPECT_EQ(engine.binding(0, 1).profile_max_shape, (Dims{16, 8}));
  EXPECT_EQ(engine.binding(1).name, "y");
  EXPECT_EQ(engine.layers().at(0).name, "layer 0");
  EXPECT_FALSE(engine.is_refittable());

  Context context = engine.create_context();
  context.set_nvtx_verbosity(Verbosity::detailed);
  context.set_profile(1);
  const NamedTensors inputs = engine.generate_inputs({}, 1);
  EXPECT_TRUE(are_close(context.run(inputs).at("y"), on_cpu(mlp_network(), inputs.at("x"))));
  EXPECT_TRUE(rig::state().enqueue_settings.contains("nvtx layer_names_only"));
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"x", random_floats({17, 8})}});
      },
      Status::invalid_argument, {"5..16"}));
}

TEST_F(Double, APlanGivesTheRangesOfItsShapeInputs) {
  Network network;
  network.add_input("x", DataType::float32, {1})
      .add_input("count", DataType::int32, {1})
      .add_node({"Cast", {"count"}, {"shape"}, {{"to", int64_t{7}}}})
      .add_node({"Expand", {"x", "shape"}, {"y"}})
      .mark_output("y");
  const Engine engine =
      Engine::load(plan_of(network, {.profiles = {{.values = {{"count", {{1}, {2}, {3}}}}}}}));
  EXPECT_EQ(engine.binding("count").location, Location::host);
  Context context = engine.create_context();
  const auto run = [&](int32_t count) {
    return to_doubles(
        context.run({{"x", floats({1}, {7})}, {"count", Tensor::of<int32_t>({1}, {count})}}).at("y"));
  };
  EXPECT_EQ(run(3), (Values{7, 7, 7}));
  EXPECT_EQ(run(1), Values{7});
  EXPECT_TRUE(fails([&] { run(4); }, Status::invalid_argument, {"1..3"}));
}

TEST_F(Double, UltralyticsMetadataSurvivesASave) {
  const std::string plan(os::map_file(plan_of(mlp_network(), with_rows())).text());
  os::write_file(scratch_ / "yolo.engine", std::string("\x12\0\0\0", 4) + R"({"task": "detect"})" + plan);
  Engine::load(scratch_ / "yolo.engine").save(scratch_ / "copy.engine");
  const Engine copy = Engine::load(scratch_ / "copy.engine");
  EXPECT_TRUE(copy.is_plan());
  EXPECT_EQ(copy.metadata(), (Metadata{{"task", "detect"}}));
}

TEST_F(Double, APlanThatDoesNotLoadIsExplained) {
  const std::string path = plan_of(mlp_network(), with_rows());
  std::string plan(os::map_file(path).text());
  EXPECT_TRUE(
      fails([&] { Engine::load(path, {.plugins = {"libabsent.so"}}); }, Status::not_found, {"libabsent.so"}));
  EXPECT_TRUE(
      fails([&] { Engine::load(path, {.plugins = {path}}); }, Status::dependency_missing, {"does not load"}));
  os::write_file(path, plan.substr(0, plan.size() - 1));
  EXPECT_TRUE(fails([&] { Engine::load(path); }, Status::invalid_argument,
                    {"model.plan", "Serialization assertion", "must be whole"}));
  plan.replace(24, 3, "\x09\x03\x01");
  os::write_file(path, plan);
  EXPECT_TRUE(
      fails([&] { Engine::load(path); }, Status::not_supported, {"built by TensorRT 9.3.1", "is in use"}));
}

TEST_F(Double, APluginLibraryIsRegisteredOnce) {
  const std::string path = plan_of(mlp_network(), with_rows());
  // The double exports getCreators(), so it serves as a plugin library too.
  const std::string library = std::string(std::getenv("TENON_TEST_DOUBLE")) + "/lib" + line_ + "_double.so";
  for (int turn = 0; turn < 2; ++turn) Engine::load(path, {.plugins = {library}});
  EXPECT_EQ(rig::state().plugin_libraries, Names{std::filesystem::canonical(library)});
}

}  // namespace
}  // namespace tenon
