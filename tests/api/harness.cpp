#include "api/harness.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "backend/load.h"
#include "native/deferred_device.h"

namespace tenon {
namespace {

constexpr int kSimulatedGpuNumber = 1000;

/// Kept open, since opening a GPU takes longer than most tests.
const Device& real_gpu() {
  static const auto* const device = new Device(Backend::cuda);
  return *device;
}

}  // namespace

Tensor random_floats(const Dims& shape, unsigned seed) {
  std::mt19937 random(seed);
  Tensor tensor(DataType::float32, shape);
  for (float& value : tensor.values<float>()) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return tensor;
}

testing::AssertionResult mentions(const std::string& text, const Names& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult fails(const std::function<void()>& call, Status status, const Names& parts) {
  try {
    call();
  } catch (const Error& error) {
    if (error.status() == status) return mentions(error.what(), parts);
    return testing::AssertionFailure() << "threw " << to_string(error.status()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "threw nothing";
}

testing::AssertionResult are_close(const Tensor& found, const Tensor& expected, double tolerance) {
  if (found.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "shape " << to_string(found.shape()) << ", not " << to_string(expected.shape());
  }
  const Values a = to_doubles(found);
  const Values b = to_doubles(expected);
  const TensorStatistics range = statistics_of(expected);
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i] && !(std::abs(a[i] - b[i]) <= tolerance * std::max(range.max, -range.min))) {
      return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", not " << b[i];
    }
  }
  return testing::AssertionSuccess();
}

Network unary_network(const std::string& op, const Dims& shape) {
  return Network().add_input("x", DataType::float32, shape).add_node({op, {"x"}, {"y"}}).mark_output("y");
}

Network add_network(const Dims& shape) {
  return Network()
      .add_input("a", DataType::float32, shape, {"N"})
      .add_input("b", DataType::float32, shape, {"N"})
      .add_node({.op_type = "Add", .inputs = {"a", "b"}, .outputs = {"y"}, .name = "the_sum"})
      .mark_output("y");
}

Network mlp_network(unsigned seed) {
  return Network()
      .add_input("x", DataType::float32, {-1, 8})
      .add_weight("W1", random_floats({8, 64}, seed))
      .add_weight("B1", random_floats({64}, seed + 100))
      .add_weight("W2", random_floats({64, 4}, seed + 200))
      .add_node({"MatMul", {"x", "W1"}, {"product"}})
      .add_node({"Add", {"product", "B1"}, {"sum"}})
      .add_node({"Relu", {"sum"}, {"hidden"}})
      .add_node({"MatMul", {"hidden", "W2"}, {"y"}})
      .mark_output("y");
}

Network case_network(const std::string& name) {
  return Network::from_onnx("tests/data/cases/" + name + "/model.onnx");
}

Profile rows_profile(const Names& inputs, int64_t min, int64_t max, int64_t columns) {
  Profile profile;
  for (const std::string& input : inputs)
    profile.shapes[input] = {{min, columns}, {(min + max) / 2, columns}, {max, columns}};
  return profile;
}

Scratch::Scratch()
    : folder_(testing::TempDir() + "tenon t\u00e9st " + std::to_string(std::random_device()())) {
  std::filesystem::create_directories(folder_);
}

Scratch::~Scratch() { std::filesystem::remove_all(folder_); }

Names Scratch::files() const {
  Names names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void OnEveryBackend::SetUp() {
  if (GetParam() == Target::cpu) {
    device_ = std::make_shared<Device>(Backend::cpu);
  } else if (GetParam() == Target::simulated_gpu) {
    simulated_ = std::make_shared<native::DeferredDevice>();
    adoption_ = backend::adopt_gpu(kSimulatedGpuNumber, simulated_);
    device_ = std::make_shared<Device>(Backend::cuda, kSimulatedGpuNumber);
  } else {
    try {
      device_ = std::make_shared<Device>(real_gpu());
    } catch (const Error& error) {
      if (error.status() != Status::dependency_missing) throw;
      GTEST_SKIP() << error.what();
    }
  }
}

Engine OnEveryBackend::build(const Network& network, BuildOptions options) const {
  options.backend = device().backend();
  options.device = device().number();
  return tenon::build(network, options);
}

Engine OnEveryBackend::reload(const Engine& engine) const {
  engine.save(scratch_ / "reloaded.tenon");
  return Engine::load(scratch_ / "reloaded.tenon", {.device = device().number()});
}

TensorView OnEveryBackend::allocate(const Dims& shape, DataType type) const {
  return {type, shape, device().allocate(byte_size(type, element_count(shape)))};
}

Values OnEveryBackend::read(Context& context, const TensorView& view) const {
  context.synchronize();
  return to_doubles(device().download(view));
}

std::string target_name(const testing::TestParamInfo<Target>& info) {
  return Names{"cpu", "cuda", "simulated_gpu"}[static_cast<size_t>(info.param)];
}

}  // namespace tenon
