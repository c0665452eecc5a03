#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE_ON_EVERY_BACKEND(Bindings);

EngineTensorBinding described(DataType type, size_t rank, TensorFormat format = TensorFormat::linear) {
  return {.name = "t", .data_type = type, .engine_shape = Dims(rank, -1), .format = format};
}

TEST(ByteSize, IsExact) {
  using enum DataType;
  EXPECT_EQ(described(int8, 4, TensorFormat::chw32).estimate_byte_size({1, 3, 8, 8}), 2048);
  EXPECT_EQ(described(float16, 4, TensorFormat::hwc8).estimate_byte_size({2, 9, 3, 5}), 2 * 16 * 15 * 2);
  EXPECT_EQ(described(float16, 5, TensorFormat::cdhw32).estimate_byte_size({1, 33, 2, 2, 2}), 64 * 8 * 2);
  EXPECT_EQ(described(float32, 4, TensorFormat::hwc).estimate_byte_size({1, 3, 2, 2}), 48);
  EXPECT_EQ(described(int64, 0).estimate_byte_size({}), 8);
  EXPECT_EQ(described(float32, 3).estimate_byte_size({INT64_MAX, 4, 0}), 0);
  EXPECT_EQ(described(int4, 2).estimate_byte_size({3, 3}), 5);
  EXPECT_EQ(described(float32, 2).estimate_byte_size({65536, 65536}), int64_t{1} << 34);
}

TEST(ByteSize, RefusesWhatHasNone) {
  const EngineTensorBinding binding = described(DataType::float32, 2);
  EXPECT_TRUE(fails(
      [&] {
        binding.estimate_byte_size({-1, 0});
      },
      Status::invalid_argument, {"'t'", "unknown extent"}));
  EXPECT_TRUE(
      fails([&] { binding.estimate_byte_size({2}); }, Status::invalid_argument, {"rank 2", "rank 1"}));
  EXPECT_TRUE(fails(
      [&] {
        binding.estimate_byte_size({1LL << 31, 1LL << 31});
      },
      Status::invalid_argument, {"64 bits"}));
  EXPECT_TRUE(fails(
      [&] {
        described(DataType::int8, 2, TensorFormat::chw4).estimate_byte_size({1, 1});
      },
      Status::invalid_argument, {"chw4"}));
}

TEST(ByteSize, PrefersWhatWasReported) {
  EngineTensorBinding binding = described(DataType::float16, 3, TensorFormat::chw4);
  EXPECT_TRUE(binding.uses_data_type_size_fallback());
  EXPECT_EQ(binding.effective_bytes_per_component(), 2);
  EXPECT_EQ(binding.effective_components_per_element(), 4);
  binding.bytes_per_component = 4;
  EXPECT_TRUE(binding.uses_data_type_size_fallback());
  binding.components_per_element = 8;
  binding.vectorized_dimension = 2;
  EXPECT_FALSE(binding.uses_data_type_size_fallback());
  EXPECT_EQ(binding.estimate_byte_size({1, 2, 3}), 2 * 8 * 4);
}

TEST(Pack, FollowsTensorRtsLayouts) {
  const Tensor dense = floats({1, 3, 1, 2}, {1, 2, 3, 4, 5, 6});
  const auto packed = [&](TensorFormat format) {
    const Buffer buffer = described(DataType::float32, 4, format).pack(dense).buffer;
    return to_doubles(Tensor(DataType::float32, {buffer.byte_size / 4}, buffer.data, nullptr));
  };
  EXPECT_EQ(packed(TensorFormat::chw2), (Values{1, 3, 2, 4, 5, 0, 6, 0}));
  EXPECT_EQ(packed(TensorFormat::hwc), (Values{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(packed(TensorFormat::hwc8), (Values{1, 3, 5, 0, 0, 0, 0, 0, 2, 4, 6, 0, 0, 0, 0, 0}));
}

TEST_P(Bindings, EveryFormatWorksInAndOut) {
  using enum TensorFormat;
  for (const TensorFormat format : {chw2, hwc8, chw4, chw16, chw32, dhwc8, cdhw32, hwc, hwc16, dhwc}) {
    SCOPED_TRACE(to_string(format));
    const FormatLayout layout = layout_of(format);
    const Dims shape = layout.spatial_rank == 3 ? Dims{2, 35, 2, 1, 3} : Dims{2, 35, 2, 3};
    Dims declared = shape;
    declared[0] = -1;
    Network network =
        unary_network("Identity", declared).add_node({"Identity", {"x"}, {"plain"}}).mark_output("plain");
    const Engine engine =
        reload(build(network, {.io_formats = {{"x", {.format = format}}, {"y", {.format = format}}}}));
    const Tensor x = random_floats(shape);
    Context context = engine.create_context();
    const NamedTensors outputs = context.run({{"x", x}});
    EXPECT_TRUE(are_close(outputs.at("plain"), x, 0));
    EXPECT_TRUE(are_close(outputs.at("y"), x, 0));

    const EngineTensorBinding binding = engine.binding("y");
    const bool is_vectorized = layout.vector_width > 1;
    EXPECT_EQ(binding.format, format);
    EXPECT_EQ(binding.vectorized_dimension, is_vectorized ? 1 : -1);
    EXPECT_EQ(binding.components_per_element, is_vectorized ? layout.vector_width : -1);
    EXPECT_EQ(binding.bytes_per_component, is_vectorized ? 4 : -1);
    EXPECT_TRUE(mentions(binding.format_description, {std::string(to_string(format))}));
    EXPECT_TRUE(fails([&] { context.bind("x", x); }, Status::invalid_argument, {"pack"}));
  }
}

TEST_P(Bindings, StridesCountVectors) {
  const BuildOptions options{
      .io_formats = {{"x", {.format = TensorFormat::chw4}}, {"y", {.format = TensorFormat::hwc8}}}};
  const auto states = build(unary_network("Relu", {1, 9, 2, 3}), options)
                          .create_context()
                          .deployment_snapshot()
                          .tensor_states;
  EXPECT_EQ(states[0].context_strides, (Dims{18, 6, 3, 1}));
  EXPECT_EQ(states[1].context_strides, (Dims{12, 1, 6, 2}));
  EXPECT_EQ(states[1].max_output_size_in_bytes, 16 * 6 * 4);
}

TEST_P(Bindings, TypesAreChosenAtBuild) {
  const Engine engine = reload(build(unary_network("Sqrt", {2}),
                                     {.io_formats = {{"x", {DataType::uint8}}, {"y", {DataType::float16}}}}));
  EXPECT_EQ(engine.binding("x").data_type, DataType::uint8);
  const Tensor y = engine.create_context().run({{"x", Tensor::of<uint8_t>({2}, {4, 225})}}).at("y");
  EXPECT_EQ(y.type(), DataType::float16);
  EXPECT_EQ(to_doubles(y), (Values{2, 15}));
}

TEST_P(Bindings, ReportEachProfile) {
  const Engine engine = reload(
      build(mlp_network(), {.profiles = {rows_profile({"x"}, 1, 4, 8), rows_profile({"x"}, 5, 16, 8)}}));
  const EngineTensorBinding x = engine.binding("x", 1);
  EXPECT_EQ(x.profile_index, 1);
  EXPECT_EQ(x.engine_shape, (Dims{-1, 8}));
  EXPECT_EQ(x.profile_min_shape, (Dims{5, 8}));
  EXPECT_EQ(x.profile_opt_shape, (Dims{10, 8}));
  EXPECT_EQ(x.profile_max_shape, (Dims{16, 8}));
  EXPECT_EQ(x.location, device().location());
  EXPECT_EQ(engine.binding(0).profile_max_shape, (Dims{4, 8}));
  EXPECT_TRUE(x.diagnostics.empty());
  EXPECT_TRUE(mentions(x.to_json(), {R"("io_mode":"input")", R"("profile_min_shape":[5,8])",
                                     R"("uses_data_type_size_fallback":true)"}));
  const EngineTensorBinding y = engine.binding("y");
  EXPECT_EQ(y.io_mode, IoMode::output);
  EXPECT_TRUE(mentions(y.to_json(), {R"("profile_max_shape":null)", "only inputs"}));
  EXPECT_TRUE(fails([&] { engine.binding("x", 2); }, Status::invalid_argument, {"profile 2"}));
  EXPECT_TRUE(fails([&] { engine.binding(2); }, Status::not_found));
}

TEST_P(Bindings, AShapeInputHasARangeOfValues) {
  const Engine engine =
      reload(build(case_network("value-sets-shape"), {.profiles = {{.values = {{"n", {{1}, {3}, {6}}}}}}}));
  EXPECT_TRUE(engine.binding("n").is_shape_inference_io);
  EXPECT_EQ(engine.binding("n").location, Location::host);
  EXPECT_FALSE(engine.binding("y").is_shape_inference_io);
  Context context = engine.create_context();
  EXPECT_FALSE(context.deployment_snapshot().all_input_shapes_specified);
  context.bind("n", engine.generate_inputs().at("n"));
  EXPECT_TRUE(context.deployment_snapshot().all_input_shapes_specified);
  EXPECT_EQ(context.shape("y"), Dims{3});
  EXPECT_TRUE(fails([&] { context.bind("n", Tensor::of<int64_t>({}, {7})); }, Status::invalid_argument,
                    {"'n'", "is 7", "1..6"}));
  EXPECT_FALSE(context.deployment_snapshot().all_input_shapes_specified);
}

TEST_P(Bindings, GeneratedInputsAreValid) {
  const Engine engine = build(Network::from_onnx("tests/data/models/gpt2-dynamo-18/model.onnx"));
  EXPECT_TRUE(fails([&] { engine.generate_inputs(); }, Status::invalid_argument, {"'input_ids'", "dynamic"}));
  const NamedTensors inputs = engine.generate_inputs({{"input_ids", {4, 16}}});
  EXPECT_EQ(to_doubles(inputs.at("attention_mask")), Values(64, 1));
  EXPECT_GT(statistics_of(inputs.at("input_ids")).max, 50);
  EXPECT_EQ(statistics_of(engine.create_context().run(inputs).at("logits")).nan_count, 0);
}

}  // namespace
}  // namespace tenon
