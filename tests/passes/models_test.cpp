#include <gtest/gtest.h>

#include <map>

#include "base/format.h"
#include "native/deferred_device.h"
#include "native/runtime.h"
#include "onnx/read.h"

// The layers that exported models come to, copies included: at batch 1 their number is the latency.
namespace tenon::passes {
namespace {

struct Expectation {
  const char* model;
  const char* layers;
};

constexpr Expectation kExpectations[] = {
    {"bert-dynamo-20", "2 attention, 2 gather, 9 matmul, 5 norm, 3 pointwise"},
    {"bert-torchscript-14", "2 attention, 2 gather, 9 matmul, 5 norm, 3 pointwise"},
    {"gpt2-dynamo-18", "2 attention, 1 gather, 9 matmul, 5 norm, 2 pointwise"},
    {"llama-dynamo-21", "2 attention, 1 gather, 1 iota, 9 matmul, 5 norm, 10 pointwise"},
    {"mobilenetv3-dynamo-18", "53 conv, 1 matmul, 10 pointwise, 10 reduce"},
    {"resnet-torchscript-13", "16 conv, 1 matmul, 1 pointwise, 1 pool, 1 reduce"},
    {"vit-dynamo-23", "2 attention, 1 copy, 10 matmul, 5 norm, 1 pointwise"},
    {"vit-torchscript-17", "2 attention, 1 copy, 10 matmul, 5 norm, 1 pointwise"},
};

std::string count_layers(const char* name, bool is_refittable) {
  const auto model =
      std::make_shared<onnx::Model>(onnx::read_model(format("tests/data/models/{}/model.onnx", name)));
  native::KernelCache cache;
  const auto engine =
      native::create_runtime(std::make_shared<native::DeferredDevice>())
          ->build(model, {.precision = Precision::fp16, .profiles = {{}}, .refittable = is_refittable},
                  cache);
  std::map<std::string, int> counts;
  for (const LayerInfo& layer : engine->layers()) ++counts[layer.kind];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [kind, count] : counts) parts.push_back(format("{} {}", count, kind));
  return join(parts);
}

TEST(Models, FuseToFewLayersWhetherRefittableOrNot) {
  for (const auto& [model, layers] : kExpectations) {
    EXPECT_EQ(count_layers(model, false), layers) << model;
    // Refittable index tables are gathered from, where constant ones become views.
    if (!std::string_view(model).starts_with("bert-dynamo")) {
      EXPECT_EQ(count_layers(model, true), layers) << model;
    }
  }
}

}  // namespace
}  // namespace tenon::passes
