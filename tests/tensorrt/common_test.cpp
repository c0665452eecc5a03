#include <algorithm>

#include "api/harness.h"
#include "onnx/write.h"
#include "tensorrt/common/layer_info.h"
#include "tensorrt/common/prepare_model.h"

namespace tenon::tensorrt {
namespace {

Network network_of(const PreparedModel& prepared) {
  const std::string bytes = onnx::serialize_model(prepared.model);
  return Network::from_onnx_bytes(std::as_bytes(std::span(bytes)));
}

NamedTensors run(const Network& network, const NamedTensors& inputs) {
  return build(network, {.backend = Backend::cpu, .threads = 1}).create_context().run(inputs);
}

int64_t count_casts(const PreparedModel& prepared) {
  return std::ranges::count(prepared.model.graph.nodes, "Cast", &onnx::Node::op_type);
}

TEST(PrepareModel, RunsProductsInTheNarrowTypeAndNothingElse) {
  // 2049 is no float16 and 257 no bfloat16; the sum needs float32.
  Network network;
  network.add_input("x", DataType::float32, {1, 1})
      .add_weight("one", floats({1, 1}, {1}))
      .add_weight("large", floats({1}, {1e6}))
      .add_node({.op_type = "MatMul", .inputs = {"x", "one"}, .outputs = {"x/float16"}, .name = "product"})
      .add_node({"Add", {"x/float16", "large"}, {"y"}})
      .mark_output("y");
  const auto result = [&](const BuildOptions& options, float x) {
    return to_doubles(
        run(network_of(prepare_model(*network.model(), options, true)), {{"x", floats({1, 1}, {x})}})
            .at("y"));
  };
  EXPECT_EQ(result({.precision = Precision::fp16}, 2049), Values{1002048});
  EXPECT_EQ(result({.precision = Precision::bf16}, 257), Values{1000256});
  EXPECT_EQ(result({.precision = Precision::fp16, .pin_fp32 = {"product"}}, 2049), Values{1002049});
  EXPECT_EQ(result({.precision = Precision::tf32}, 2049), Values{1002049});
  EXPECT_EQ(count_casts(prepare_model(*network.model(), {.precision = Precision::fp16}, false)), 0);
}

TEST(PrepareModel, KeepsRealModelsWithinTheToleranceOfFp16) {
  for (const std::string name : {"bert-dynamo-20", "resnet-torchscript-13", "unet-torchscript-17"}) {
    const std::string folder = "tests/data/models/" + name;
    const Network network = Network::from_onnx(folder + "/model.onnx");
    const PreparedModel prepared = prepare_model(*network.model(), {.precision = Precision::fp16}, true);
    EXPECT_GT(count_casts(prepared), 10);
    const NamedTensors found = run(network_of(prepared), load_tensor_folder(folder + "/test_data_set_0",
                                                                            "input", network.input_names()));
    for (const auto& [output, expected] :
         load_tensor_folder(folder + "/test_data_set_0", "output", network.output_names()))
      EXPECT_TRUE(are_close(found.at(output), expected, 2e-2)) << name;
  }
}

TEST(PrepareModel, LeavesIntegerQuantizedAndWeightlessProductsAlone) {
  Network network;
  network.add_input("i", DataType::int32, {2, 2})
      .add_input("f", DataType::float32, {2, 2})
      .add_weight("j", Tensor::of<int32_t>({2, 1}, {1, 2}))
      .add_weight("q", Tensor::of<int8_t>({2, 1}, {1, 2}))
      .add_weight("scale", floats({}, {0.5}))
      .add_node({"MatMul", {"i", "j"}, {"a"}})
      .add_node({"DequantizeLinear", {"q", "scale"}, {"real"}})
      .add_node({"MatMul", {"f", "f"}, {"square"}})
      .add_node({"MatMul", {"square", "real"}, {"b"}})
      .mark_output("a")
      .mark_output("b");
  const PreparedModel prepared = prepare_model(*network.model(), {.precision = Precision::fp16}, true);
  EXPECT_EQ(count_casts(prepared), 0);
  EXPECT_EQ(prepared.model.graph.outputs[0].type, DataType::int32);
}

TEST(PrepareModel, RefusesNamesThatTheModelLacks) {
  const Network network = mlp_network();
  EXPECT_TRUE(fails([&] { prepare_model(*network.model(), {.pin_fp32 = {"nod"}}, true); }, Status::not_found,
                    {"'nod'"}));
  EXPECT_TRUE(fails(
      [&] {
        prepare_model(*network.model(), {.io_formats = {{"hidden", {}}}}, true);
      },
      Status::not_found, {"'hidden'"}));
}

TEST(LayerInfo, ReadsTheInspectorsJson) {
  const LayerInfo layer =
      read_layer_info(R"({"Name": "a + b", "LayerType": "CaskConvolution", "TacticName": "t",
      "Outputs": [{"Name": "y", "Dimensions": [-1, 8], "Format/Datatype": "Row major linear BFloat16 format"}, {"Name": "z"}],
      "Metadata": "[ONNX Layer: a[0]]\u001f[ONNX Layer: b]\u001e[ONNX Layer: b]"})");
  EXPECT_EQ((Names{layer.name, layer.kind, layer.tactic, layer.shape}),
            (Names{"a + b", "CaskConvolution", "t", "[-1,8]"}));
  EXPECT_EQ(layer.data_type, DataType::bfloat16);
  EXPECT_EQ(layer.outputs, (Names{"y", "z"}));
  EXPECT_EQ(layer.onnx_nodes, (Names{"a[0]", "b"}));
  EXPECT_TRUE(layer.notes.empty());
}

TEST(LayerInfo, SaysWhatItWasNotTold) {
  for (const char* text : {R"("conv")", "conv", R"({"Name": "conv", "Outputs": 3, "Metadata": []})"}) {
    const LayerInfo layer = read_layer_info(text);
    EXPECT_EQ(layer.name, "conv");
    EXPECT_TRUE(mentions(layer.notes.at(0), {"type"}));
  }
}

}  // namespace
}  // namespace tenon::tensorrt
