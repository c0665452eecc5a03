#include <algorithm>

#include "onnx/models.h"
#include "tenon/custom_operator.h"
#include "tenon/tenon.h"

namespace tenon {
namespace {

using Attributes = CustomOperator::Attributes;
using onnx::expect_error;

/// Gives its input sorted, and the elements above `floor`.
CustomOperator sort_and_filter(const std::string& name) {
  return {.op_type = name,
          .infer =
              [](std::span<const TensorType> inputs, const Attributes&) {
                return std::vector<TensorType>{inputs[0], {DataType::float32, {-1}}};
              },
          .compute =
              [](std::span<const Tensor> inputs, const Attributes& attributes) {
                Tensor sorted = inputs[0].clone();
                std::ranges::sort(sorted.values<float>());
                std::vector<float> above;
                for (const float value : inputs[0].values<float>()) {
                  if (value > std::get<double>(attributes.at("floor"))) above.push_back(value);
                }
                return std::vector{sorted, Tensor::of({std::ssize(above)}, above)};
              }};
}

Engine engine_with(const std::string& op_type) {
  Network network;
  network.add_input("x", DataType::float32, {-1})
      .add_node({op_type, {"x"}, {"sorted", "above"}, {{"floor", 1.5}}, "mine"})
      .add_node({"Sub", {"sorted", "x"}, {"moves"}})
      .add_node({"Neg", {"above"}, {"negated"}});
  return build(network.mark_output("moves").mark_output("negated"), {.backend = Backend::cpu});
}

std::string text_of(const Tensor& tensor) { return join(tensor.values<float>()); }

TEST(CustomOperator, RunsBetweenBuiltInOnes) {
  expect_error([] { engine_with("SortAndFilter"); }, Status::not_supported, {"SortAndFilter"});
  register_operator(sort_and_filter("SortAndFilter"));
  Context context = engine_with("SortAndFilter").create_context();
  NamedTensors outputs = context.run({{"x", Tensor::of<float>({3}, {3, 1, 2})}});
  EXPECT_EQ(text_of(outputs.at("moves")), "-2, 1, 1");
  EXPECT_EQ(text_of(outputs.at("negated")), "-3, -2");
  outputs = context.run({{"x", Tensor::of<float>({2}, {1, 0})}});
  EXPECT_EQ(text_of(outputs.at("moves")), "-1, 1");
  EXPECT_EQ(outputs.at("negated").shape(), Dims{0});
}

TEST(CustomOperator, FaultsNameTheNode) {
  CustomOperator faulty = sort_and_filter("Faulty");
  faulty.compute = [](std::span<const Tensor> inputs, const Attributes&) {
    if (inputs[0].size() == 1) throw std::logic_error("too short");
    return std::vector{Tensor::of<float>({1}, {0}), Tensor()};
  };
  register_operator(faulty);
  Context context = engine_with("Faulty").create_context();
  expect_error(
      [&] {
        context.run({{"x", Tensor::of<float>({1}, {1})}});
      },
      Status::runtime_error, {"mine", "too short"});
  EXPECT_THROW(context.run({{"x", Tensor::of<float>({2}, {1, 2})}}), Error);
  expect_error([] { register_operator(sort_and_filter("Relu")); }, Status::invalid_argument, {"built in"});
}

}  // namespace
}  // namespace tenon
