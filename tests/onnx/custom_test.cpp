#include <dlfcn.h>

#include <algorithm>
#include <cstring>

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

using Copy = int(void* to, const void* from, size_t bytes, void* stream);

/// Moves the first element to the end, by way of scratch memory.
CustomOperator::Kernel rotation(Copy* copy) {
  return [copy](auto inputs, auto outputs, const Attributes&, void* stream) {
    const auto* from = static_cast<const float*>(inputs[0].buffer.data);
    auto* to = static_cast<float*>(outputs[0].buffer.data);
    const int64_t last = element_count(inputs[0].shape) - 1;
    if (last == 0) throw std::logic_error("too short");
    copy(outputs[1].buffer.data, from, sizeof(float), stream);
    copy(to, from + 1, last * sizeof(float), stream);
    copy(to + last, outputs[1].buffer.data, sizeof(float), stream);
  };
}

Engine rotating_engine(const BuildOptions& options, const CustomOperator::Kernel& cpu,
                       const CustomOperator::Kernel& cuda) {
  const auto infer = [](std::span<const TensorType> inputs, const Attributes&) {
    return std::vector<TensorType>{inputs[0], {DataType::float32, {1}}};
  };
  register_operator({.op_type = "Rotate", .infer = infer, .cpu_kernel = cpu, .cuda_kernel = cuda});
  Network network;
  network.add_input("x", DataType::float32, {-1, 2})
      .add_node({"Transpose", {"x"}, {"turned"}})
      .add_node({"MatMul", {"x", "turned"}, {"products"}})
      .add_node({"Rotate", {"products"}, {"rotated"}, {}, "mine"})
      .add_node({"Rotate", {"turned"}, {"z"}})
      .add_node({"Neg", {"rotated"}, {"y"}});
  return build(network.mark_output("y").mark_output("z"), options);
}

void expect_rotations(Backend backend, const CustomOperator::Kernel& cpu,
                      const CustomOperator::Kernel& cuda) {
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    const Engine engine = rotating_engine({.backend = backend, .precision = precision}, cpu, cuda);
    EXPECT_EQ(std::ranges::count(engine.layers(), "custom: Rotate", &LayerInfo::tactic), 2);
    Context context = engine.create_context();
    // From the second run on, a GPU replays a graph.
    for (const float a : {1.0F, 2.0F, 3.0F}) {
      const NamedTensors outputs = context.run({{"x", Tensor::of<float>({2, 2}, {a, 0, 1, 5})}});
      EXPECT_EQ(text_of(outputs.at("y")), format("{}, {}, -26, {}", -a, -a, -a * a));
      EXPECT_EQ(text_of(outputs.at("z")), format("1, 0, 5, {}", a));
    }
    expect_error(
        [&] {
          context.run({{"x", Tensor::of<float>({1, 2}, {1, 2})}});
        },
        Status::runtime_error, {"mine", "too short"});
  }
}

TEST(CustomOperator, HasAKernelForTheCpu) {
  const CustomOperator::Kernel kernel = rotation([](void* to, const void* from, size_t bytes, void*) {
    std::memcpy(to, from, bytes);
    return 0;
  });
  expect_rotations(Backend::cpu, kernel, nullptr);
  expect_error([&] { rotating_engine({.backend = Backend::cpu}, nullptr, kernel); }, Status::not_supported,
               {"Rotate", "cpu_kernel"});
}

TEST(CustomOperator, HasAKernelForCuda) {
  try {
    const Device gpu(Backend::cuda);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  void* copy = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyDtoDAsync_v2");
  expect_rotations(Backend::cuda, nullptr, rotation(reinterpret_cast<Copy*>(copy)));
}

}  // namespace
}  // namespace tenon
