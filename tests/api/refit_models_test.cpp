#include <algorithm>
#include <filesystem>

#include "api/harness.h"
#include "onnx/read.h"
#include "onnx/write.h"

namespace tenon {
namespace {

TENON_SUITE(RefitModels, Target::cpu, Target::cuda);

/// The same graph with its weights all zeros, all ones or all equal in turn: values that invite folding and
/// sharing.
Network with_dull_weights(const std::string& path, const Names& weights) {
  onnx::Model model = onnx::read_model(path);
  for (size_t count = 0; onnx::Initializer & weight : model.graph.initializers) {
    if (weight.value.type() != DataType::float32 || std::ranges::count(weights, weight.name) == 0) continue;
    weight.value =
        floats(weight.value.shape(), Floats(weight.value.size(), std::array{0.0F, 1.0F, 0.5F}[count++ % 3]));
  }
  const std::string bytes = onnx::serialize_model(model);
  return Network::from_onnx_bytes(std::as_bytes(std::span(bytes)));
}

TEST_P(RefitModels, ARefitGivesTheAnswersOfTheNewModel) {
  int model_count = 0;
  for (const auto& folder : std::filesystem::directory_iterator("tests/data/models")) {
    SCOPED_TRACE(folder.path());
    const std::string path = folder.path() / "model.onnx";
    const Network network = Network::from_onnx(path);
    const Engine fresh = build(network, {.refittable = true});
    const Names weights = fresh.create_refitter().diagnostic_snapshot().all_named_weights;
    const Engine refitted = build(with_dull_weights(path, weights), {.refittable = true});
    Context context = refitted.create_context();
    Refitter refitter = refitted.create_refitter();
    refitter.load_weights(path);
    refitter.refit();

    const std::string data = folder.path() / "test_data_set_1";
    const NamedTensors inputs = load_tensor_folder(data, "input", network.input_names());
    const NamedTensors found = context.run(inputs);
    const NamedTensors built = fresh.create_context().run(inputs);
    for (const auto& [name, expected] : load_tensor_folder(data, "output", network.output_names())) {
      EXPECT_TRUE(are_close(found.at(name), expected)) << name;
      // Two builds for a GPU may time their way to different kernels.
      EXPECT_TRUE(are_close(found.at(name), built.at(name), is_gpu() ? 2e-4 : 0)) << name;
    }
    ++model_count;
  }
  EXPECT_GT(model_count, 0);
}

}  // namespace
}  // namespace tenon
