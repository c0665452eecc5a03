#include "onnx/import.h"

#include <algorithm>
#include <cstdlib>

#include "base/os.h"
#include "onnx/limits.h"
#include "onnx/models.h"
#include "onnx/operators.h"
#include "onnx/read.h"

namespace tenon::onnx {
namespace {

Model sum_of(const std::string& first_axis, const std::string& second_axis) {
  return model_of({input("a", {-1, 4}, {first_axis}), input("b", {-1, 4}, {second_axis})},
                  {node("Add", {"a", "b"}, {"y"})});
}

void expect_refusal(const Model& model, Status status, const std::vector<std::string_view>& parts) {
  expect_error([&] { import_model(model); }, status, parts);
}

NodeOutput output_named(const ModelReport& report, const std::string& tensor) {
  const auto found = std::ranges::find(report.node_outputs, tensor, &NodeOutput::tensor);
  return report.node_outputs.at(found - report.node_outputs.begin());
}

TEST(Import, OnlyRealNamesShareASymbol) {
  EXPECT_EQ(import_model(sum_of("N", "N")).graph.symbols->size(), 1);
  for (const char* name : {"", "?", "-1"})
    EXPECT_EQ(import_model(sum_of(name, name)).graph.symbols->size(), 2);
}

TEST(Import, ProfilesBoundAndFixExtents) {
  const ir::Graph bounded = import_model(sum_of("N", "N"), {{{"b", {Dims{2, 4}, Dims{9, 4}}}}}).graph;
  EXPECT_EQ(bounded.inputs[0].shape[0].bounds().max, 9);
  const ir::Graph fixed = import_model(sum_of("N", "N"), {{{"a", {Dims{3, 4}, Dims{3, 4}}}}}).graph;
  EXPECT_EQ(ir::constant_dims(fixed.outputs[0].shape), (Dims{3, 4}));
  const ImportOptions clashing{{{"a", {Dims{2, 4}, Dims{2, 4}}}, {"b", {Dims{3, 4}, Dims{3, 4}}}}};
  expect_error([&] { import_model(sum_of("N", "N"), clashing); }, Status::invalid_argument,
               {"make_y", "[2,4]", "[3,4]"});
}

TEST(Import, NamesInOptionsMustExist) {
  const Model model = sum_of("N", "N");
  expect_error([&] { import_model(model, {.inputs = {{"c", {}}}}); }, Status::not_found, {"'c'", "a, b"});
  expect_error([&] { import_model(model, {.observed_tensors = {"z"}}); }, Status::not_found, {"'z'"});
  expect_error([&] { import_model(model, {.pinned_nodes = {"add"}}); }, Status::not_found, {"'add'"});
  const ir::Graph graph = import_model(model, {.observed_tensors = {"y"}, .pinned_nodes = {"make_y"}}).graph;
  EXPECT_TRUE(graph.outputs[0].value->is_observed);
  EXPECT_TRUE(graph.outputs[0].value->producer->is_pinned_fp32);
}

TEST(Import, AllUnknownOperatorsAreListedAtOnce) {
  const Model model = model_of(
      {input("x", {1})}, {node("Foo", {"x"}, {"a"}), node("Foo", {"a"}, {"b"}), node("Bar", {"b"}, {"y"})});
  expect_refusal(model, Status::not_supported, {"Foo (node 'make_a' and 1 more)", "Bar (node 'make_y')"});
}

TEST(Import, AReportGoesOnPastUnsupportedNodes) {
  Model model = model_of({input("x", {2, 3})}, {node("Foo", {"x"}, {"a"}), node("Transpose", {"a"}, {"b"}),
                                                node("Gelu", {"b"}, {"c"}, {{"approximate", "roughly"}}),
                                                node("Relu", {"c"}, {"y"})});
  model.graph.value_info = {input("a", {4, 5})};
  const ModelReport report = describe_model(model);
  ASSERT_EQ(report.unsupported.size(), 2);
  EXPECT_EQ(report.unsupported[0].node, "make_a");
  EXPECT_EQ(report.unsupported[1].node, "make_c");
  EXPECT_EQ(output_named(report, "b").shape, (ir::Shape{5, 4}));
  EXPECT_FALSE(output_named(report, "y").shape);
  EXPECT_TRUE(output_named(report, "y").is_graph_output);
}

Model reshaping_model() {
  Model model = model_of(
      {input("x", {-1, 6})},
      {node("Mul", {"x", "half"}, {"scaled"}), node("Add", {"scaled", "bias"}, {"sum"}),
       node("PRelu", {"sum", "slope"}, {"active"}), node("QuantizeLinear", {"active", "step"}, {"codes"}),
       node("Shape", {"codes"}, {"rows"}, {{"end", int64_t{1}}}),
       node("Concat", {"rows", "tail"}, {"shape"}, {{"axis", int64_t{0}}}),
       node("Reshape", {"codes", "shape"}, {"y"})});
  model.graph.initializers = {{"half", Tensor::of<float>({}, {0.5})},
                              {"bias", Tensor::of({6}, std::vector<float>(6))},
                              {"slope", Tensor::of<float>({1}, {0.1F})},
                              {"step", Tensor::of<float>({}, {0.1F})},
                              {"tail", Tensor::of<int64_t>({2}, {2, 3})}};
  return model;
}

TEST(Import, TellsShapeTensorsFromExecutionTensors) {
  const ModelReport report = describe_model(reshaping_model());
  for (const NodeOutput& output : report.node_outputs) {
    EXPECT_EQ(output.is_shape_tensor, output.tensor == "rows" || output.tensor == "shape") << output.tensor;
    EXPECT_NE(output.is_execution_tensor, output.is_shape_tensor) << output.tensor;
  }
  EXPECT_EQ(output_named(report, "y").type, DataType::uint8);
}

TEST(Import, StructureIsNotRefittable) {
  const ImportedModel imported = import_model(reshaping_model(), {.is_refittable = true});
  EXPECT_EQ(join(imported.refittable_weights), "bias, slope, step");
  ASSERT_EQ(imported.quantized_activations.size(), 1);
  EXPECT_EQ(imported.quantized_activations[0].tensor, "active");
  EXPECT_EQ(imported.quantized_activations[0].scale, "step");
}

TEST(Import, IndicesAndMasksAreNotRefittable) {
  Model model = model_of({input("x", {2})}, {node("Gather", {"table", "order"}, {"picked"}),
                                             node("Where", {"mask", "picked", "x"}, {"y"})});
  model.graph.initializers = {{"table", Tensor::of<float>({2}, {1, 2})},
                              {"order", Tensor::of<int64_t>({2}, {1, 0})},
                              {"mask", Tensor::copy_of(DataType::boolean, {2}, std::array<std::byte, 2>{})}};
  EXPECT_EQ(join(import_model(model, {.is_refittable = true}).refittable_weights), "table");
}

TEST(Import, WeightsBeforeASizeThatFollowsTheDataStayRefittable) {
  const Model model = read_model("tests/data/models/detector-torchscript-16/model.onnx");
  const std::vector<std::string> weights = import_model(model, {.is_refittable = true}).refittable_weights;
  for (const Node& each : model.graph.nodes) {
    if (each.op_type == "Conv") {
      EXPECT_EQ(std::ranges::count(weights, each.inputs[1]), 1) << each.name;
    }
  }
}

TEST(Import, BrokenGraphsAreRefused) {
  expect_refusal(model_of({}, {node("Relu", {"z"}, {"y"}), node("Relu", {"y"}, {"z"})}),
                 Status::invalid_argument, {"is read"});
  expect_refusal(model_of({input("y", {1})}, {node("Relu", {"y"}, {"y"})}), Status::invalid_argument,
                 {"defined twice"});
  expect_refusal(model_of({input("x", {2})}, {node("Softmax", {"x"}, {"y"}, {{"axis", int64_t{3}}})}),
                 Status::invalid_argument, {"make_y", "axis 3", "rank 1"});
}

TEST(Limits, RankAndSize) {
  const Model deep = model_of(
      {input("x", Dims(kMaxRank, 1))},
      {node("Gather", {"x", "indices"}, {"y"}), node("Cast", {"x"}, {"indices"}, {{"to", int64_t{7}}})});
  expect_refusal(deep, Status::not_supported, {"rank 63", "limit of 32"});
  const Model huge =
      model_of({}, {node("Constant", {}, {"shape"}, {{"value_ints", Dims{1LL << 40, 1LL << 40}}}),
                    node("ConstantOfShape", {"shape"}, {"y"})});
  expect_refusal(huge, Status::invalid_argument, {"make_y", "64 bits"});
}

TEST(Limits, FunctionsCannotRecurseOrExplode) {
  Model model = model_of({input("x", {1})}, {node("F0", {"x"}, {"y"})});
  model.functions = {{.name = "F0", .inputs = {"x"}, .outputs = {"y"}, .nodes = model.graph.nodes}};
  expect_refusal(model, Status::not_supported, {"nest deeper"});

  model.functions.clear();
  for (int level = 0; level < 8; ++level) {
    Function& function = model.functions.emplace_back(
        Function{.name = format("F{}", level), .inputs = {"x"}, .outputs = {"x"}});
    for (int i = 0; level < 7 && i < 20; ++i)
      function.nodes.push_back(node(format("F{}", level + 1), {"x"}, {""}));
  }
  expect_refusal(model, Status::not_supported, {"expands to over"});
}

TEST(Manual, IsCurrent) {
  if (std::getenv("TENON_UPDATE_DOCS") != nullptr) os::write_file("docs/operators.md", operator_manual());
  EXPECT_TRUE(os::map_file("docs/operators.md").text() == operator_manual())
      << "run with TENON_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace tenon::onnx
