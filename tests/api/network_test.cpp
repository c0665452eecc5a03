#include <set>

#include "api/harness.h"
#include "onnx/read.h"

namespace tenon {
namespace {

Tensor run_on_cpu(const Network& network, const Tensor& x, const std::string& output = "y") {
  return build(network, {.backend = Backend::cpu}).create_context().run({{"x", x}}).at(output);
}

TEST(Networks, EditingChangesNeitherCopiesNorEngines) {
  const Network original = unary_network("Neg", {1});
  const Engine engine = build(original, {.backend = Backend::cpu});
  Network edited = original;
  edited.add_weight("two", floats({}, {2}))
      .add_node({"Mul", {"y", "two"}, {"z"}})
      .mark_output("z")
      .unmark_output("y");
  EXPECT_EQ(original.output_names(), Names{"y"});
  EXPECT_EQ(engine.bindings().back().name, "y");
  const Scratch scratch;
  edited.save_onnx(scratch / "edited.onnx");
  EXPECT_EQ(to_doubles(run_on_cpu(Network::from_onnx(scratch / "edited.onnx"), floats({1}, {3}), "z")),
            Values{-6});
}

TEST(Networks, BadEditsAreRefused) {
  Network network = unary_network("Neg", {1});
  EXPECT_TRUE(fails([&] { network.add_node({"Neg", {"absent"}, {"z"}}); }, Status::not_found, {"'absent'"}));
  EXPECT_TRUE(fails([&] { network.add_node({"Neg", {"x"}, {"y"}}); }, Status::invalid_argument, {"'y'"}));
  EXPECT_TRUE(
      fails([&] { network.add_input("z", DataType::int8, {-2}); }, Status::invalid_argument, {"[-2]"}));
  EXPECT_TRUE(fails([&] { network.mark_output("z"); }, Status::not_found));
  EXPECT_TRUE(fails([&] { build(network.unmark_output("y")); }, Status::invalid_argument, {"no output"}));
}

TEST(Networks, ASubgraphStopsAtTheGivenTensors) {
  const Tensor product = random_floats({3, 64});
  const Network part = mlp_network().subgraph({{"product", product}, {"x", random_floats({3, 8})}},
                                              {{"B1", floats({1}, {-9})}}, {"hidden"});
  ASSERT_EQ(part.nodes().size(), 2);
  EXPECT_EQ(part.nodes()[0].inputs, (Names{"product", "B1"}));
  ASSERT_EQ(part.inputs().size(), 1);
  EXPECT_EQ(part.inputs()[0].shape, (Dims{3, 64}));
  const NamedTensors outputs = build(part).create_context().run({{"product", product}});
  EXPECT_EQ(to_doubles(outputs.at("hidden")), Values(192, 0));
  EXPECT_TRUE(fails([&] { part.subgraph({}, {}, {"hiden"}); }, Status::not_found, {"did you mean 'hidden'"}));
}

TEST(Networks, ANodeReadsWhatItsBranchesRead) {
  const NodeInfo node = Network::from_onnx("tests/data/networks/branches.onnx").nodes().at(0);
  EXPECT_EQ(std::set(node.inputs.begin(), node.inputs.end()), (std::set<std::string>{"condition", "x"}));
  EXPECT_EQ(node.inner_nodes.size(), 4);
}

TEST(Networks, OverwritingTheModelFileChangesNothing) {
  const Scratch scratch;
  const std::string path = scratch / "model.onnx";
  mlp_network().save_onnx(path);
  const Network network = Network::from_onnx(path);
  std::fclose(std::fopen(path.c_str(), "w"));
  EXPECT_TRUE(are_close(run_on_cpu(network, random_floats({1, 8})),
                        run_on_cpu(mlp_network(), random_floats({1, 8})), 0));
}

TEST(Networks, EveryUnsupportedNodeIsListedWithoutBuilding) {
  Network network = unary_network("Mystery", {1});
  EXPECT_EQ(network.unsupported_nodes().size(), 1);
  network.add_node({.op_type = "Enigma", .inputs = {"y"}, .outputs = {"z"}, .name = "second"})
      .mark_output("z");
  const std::vector<UnsupportedNode> nodes = network.unsupported_nodes();
  ASSERT_EQ(nodes.size(), 2);
  EXPECT_TRUE(nodes[1].name == "second" && nodes[1].op_type == "Enigma");
  EXPECT_TRUE(mentions(network.layer_outputs().at(1).to_json(),
                       {R"("data_type":null)", R"("shape":null)", R"("has_dynamic_dimension":true)"}));
  EXPECT_TRUE(fails([&] { build(network); }, Status::not_supported, {"Mystery", "Enigma"}));
}

TEST(LayerOutputs, TellShapeTensorsFromExecutionTensors) {
  Network network;
  network.add_input("x", DataType::float32, {-1, 3, 2, 2});
  network.add_node({.op_type = "Shape", .inputs = {"x"}, .outputs = {"extents"}, .name = "measure"});
  network.add_node({.op_type = "ConstantOfShape", .inputs = {"extents"}, .outputs = {"y"}, .name = "fill"})
      .mark_output("y");
  const auto extents = network.layer_output("measure").value_or(OnnxLayerOutputTensorMetadata());
  EXPECT_TRUE(extents.line == "native" && extents.tensor_name == "extents" &&
              extents.data_type == DataType::int64 && extents.shape == Dims{4});
  EXPECT_TRUE(extents.is_shape_tensor && !extents.is_execution_tensor && !extents.is_network_output &&
              !extents.has_dynamic_dimension());
  EXPECT_EQ(extents.location, Location::host);
  EXPECT_EQ(extents.allowed_formats, 1);
  const auto y = network.layer_output("fill").value_or(OnnxLayerOutputTensorMetadata());
  EXPECT_EQ(y.shape, (Dims{-1, 3, 2, 2}));
  EXPECT_TRUE(!y.is_shape_tensor && y.is_execution_tensor && y.is_network_output &&
              y.has_dynamic_dimension());
  EXPECT_EQ(y.location, Location::device);
  EXPECT_NE(y.allowed_formats & 1U << static_cast<int>(TensorFormat::chw32), 0);
  EXPECT_FALSE(network.layer_output("fill", 1) || network.layer_output("absent"));
}

TEST(LayerOutputs, AnswerForEveryNodeOfAModel) {
  const std::string path = "tests/data/models/bert-torchscript-14/model.onnx";
  const Network network = Network::from_onnx(path);
  for (const onnx::Node& node : onnx::read_model(path).graph.nodes) {
    const auto output = network.layer_output(node.name);
    EXPECT_TRUE(output && output->tensor_name == node.outputs[0] && output->data_type && output->shape)
        << node.name;
  }
}

TEST(TensorFolders, ASetReplacesALongerOne) {
  const Scratch scratch;
  const NamedTensors tensors = {{"a", floats({1}, {1})}, {"b", floats({1}, {2})}};
  save_tensor_folder(scratch / "", "input", {"a", "b"}, tensors);
  save_tensor_folder(scratch / "", "input", {"b"}, tensors);
  EXPECT_EQ(scratch.files(), Names{"input_0.pb"});
}

TEST(Builds, ProgressCanCancel) {
  struct Cancelled {};
  EXPECT_THROW(
      build(mlp_network(), {.progress = [](std::string_view, size_t, size_t) { throw Cancelled(); }}),
      Cancelled);
}

TEST(Builds, SuggestWhatAnOptionMisspells) {
  EXPECT_TRUE(fails([] { build(mlp_network(), {.mark_debug = {"hiddne"}}); }, Status::not_found,
                    {"did you mean 'hidden'"}));
  EXPECT_TRUE(fails([] { build(mlp_network(), {.pin_fp32 = {"matmul0"}}); }, Status::not_found,
                    {"did you mean 'MatMul_0'"}));
}

TEST(Builds, NeverFallBack) {
  EXPECT_THROW(build(mlp_network(), {.backend = Backend::cuda, .device = 999}), Error);
  EXPECT_TRUE(fails([] { build(mlp_network(), {.backend = Backend::cpu, .device = 1}); },
                    Status::invalid_argument, {"device 1"}));
}

}  // namespace
}  // namespace tenon
