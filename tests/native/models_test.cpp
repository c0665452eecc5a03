#include <filesystem>

#include "base/format.h"
#include "native/harness.h"
#include "native/runtime.h"
#include "onnx/read.h"

// Exported models on a device that behaves like a GPU.
namespace tenon::native {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> folders() {
  std::vector<std::string> paths;
  for (const char* parent : {"tests/data/models", "tests/data/cases"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(parent)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

/// The paths that exist of those made from 0, 1, 2 and so on.
std::vector<std::string> numbered(const std::string& prefix, const std::string& suffix = {}) {
  std::vector<std::string> paths;
  while (fs::exists(format("{}{}{}", prefix, paths.size(), suffix)))
    paths.push_back(format("{}{}{}", prefix, paths.size(), suffix));
  return paths;
}

Tensors tensors_in(const std::string& data_set, const std::string& kind) {
  Tensors tensors;
  for (const std::string& path : numbered(format("{}/{}_", data_set, kind), ".pb"))
    tensors.push_back(onnx::read_tensor(path).value);
  return tensors;
}

class Models : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<backend::Engine> build(bool is_refittable) {
    KernelCache cache;
    return create_runtime(device)->build(model, {.profiles = {{}}, .refittable = is_refittable}, cache);
  }

  void check(Runner& runner, const std::string& data_set) {
    const Tensors outputs = runner.run(tensors_in(data_set, "input"));
    const Tensors expected = tensors_in(data_set, "output");
    ASSERT_EQ(outputs.size(), expected.size());
    const bool is_half = GetParam().find("half-") != std::string::npos;
    for (size_t i = 0; i < outputs.size(); ++i) expect_close(outputs[i], expected[i], is_half ? 2e-2 : 2e-4);
  }

  std::shared_ptr<DeferredDevice> device = std::make_shared<DeferredDevice>();
  std::shared_ptr<onnx::Model> model =
      std::make_shared<onnx::Model>(onnx::read_model(GetParam() + "/model.onnx"));
  std::vector<std::string> data_sets = numbered(GetParam() + "/test_data_set_");
};

TEST_P(Models, GiveTheRightAnswersInLittleMemory) {
  const std::unique_ptr<backend::Engine> engine = build(false);
  const CompiledPlan& compiled = static_cast<Engine&>(*engine).compiled();
  Runner runner(*device, *engine);
  for (const std::string& data_set : data_sets) {
    check(runner, data_set);
    EXPECT_LE(runner.resolution.memory_bytes * 4, runner.resolution.live_bytes.value_or(0) * 5);
    if (compiled.plan.has_host_steps()) continue;
    device->counts = {};
    runner.enqueue();
    EXPECT_LE(device->counts.sequence_runs, 1);
    EXPECT_EQ(device->counts.waits + device->counts.allocations + device->counts.new_arguments, 0);
  }

  runner.options.has_listener = true;
  check(runner, data_sets.front());
  const Tensors outputs = runner.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensors& heard = runner.heard[model->graph.outputs[i].name];
    ASSERT_EQ(heard.size(), 1) << model->graph.outputs[i].name;
    expect_close(heard.front(), outputs[i], 0);
  }
}

TEST_P(Models, RefitFromZerosGivesTheRightAnswers) {
  const std::vector<std::string> names = build(true)->weight_names();
  const std::vector<onnx::Initializer> originals = model->graph.initializers;
  std::vector<backend::NamedWeight> weights;
  for (size_t i = 0; i < originals.size(); ++i) {
    const Tensor& value = originals[i].value;
    if (std::ranges::count(names, originals[i].name) == 0) continue;
    weights.push_back({originals[i].name, view_of(value)});
    model->graph.initializers[i].value =
        Tensor::copy_of(value.type(), value.shape(), std::vector<std::byte>(value.byte_size()));
  }
  const std::unique_ptr<backend::Engine> engine = build(true);
  Runner runner(*device, *engine);
  runner.bind(tensors_in(data_sets.front(), "input"));
  // In two parts, so that some results are remade from a new weight and an old one.
  engine->refit(std::span(weights).first(weights.size() / 2), 0);
  engine->refit(std::span(weights).subspan(weights.size() / 2), 1);
  check(runner, data_sets.front());
}

INSTANTIATE_TEST_SUITE_P(All, Models, testing::ValuesIn(folders()), [](const auto& test) {
  std::string name = fs::path(test.param).filename();
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace tenon::native
