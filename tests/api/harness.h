#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "tenon/tenon.h"

namespace tenon {
namespace native {
class DeferredDevice;
}

using Floats = std::vector<float>;
using Names = std::vector<std::string>;
using Values = std::vector<double>;

inline Tensor floats(const Dims& shape, const Floats& values) { return Tensor::of(shape, values); }
/// Seeded values between -1 and 1.
Tensor random_floats(const Dims& shape, unsigned seed = 1);

/// Whether the call throws an Error with this status, whose message has all the parts.
testing::AssertionResult fails(const std::function<void()>& call, Status status, const Names& parts = {});
testing::AssertionResult mentions(const std::string& text, const Names& parts);
/// Relative to the largest expected magnitude.
testing::AssertionResult are_close(const Tensor& found, const Tensor& expected, double tolerance = 2e-4);

/// y = op(x)
Network unary_network(const std::string& op, const Dims& shape);
/// y = a + b, where the first axis is named if it is dynamic.
Network add_network(const Dims& shape);
/// y = relu(x W1 + B1) W2, for x [N,8]. The inner tensors are "product", "sum" and "hidden".
Network mlp_network(unsigned seed = 1);
Network case_network(const std::string& name);
Profile rows_profile(const Names& inputs, int64_t min, int64_t max, int64_t columns);

/// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  std::string operator/(const std::string& name) const { return folder_ + "/" + name; }
  Names files() const;

 private:
  std::string folder_;
};

/// `simulated_gpu` has memory that the host cannot touch, and runs nothing until it is waited for.
enum class Target { cpu, cuda, simulated_gpu };

class OnEveryBackend : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;

  Engine build(const Network& network, BuildOptions options = {}) const;
  Engine reload(const Engine& engine) const;
  const Device& device() const { return *device_; }
  bool is_gpu() const { return GetParam() != Target::cpu; }

  TensorView upload(const Tensor& tensor) const { return device().upload(tensor); }
  TensorView allocate(const Dims& shape, DataType type = DataType::float32) const;
  /// Waits for the context first.
  Values read(Context& context, const TensorView& view) const;

  std::shared_ptr<native::DeferredDevice> simulated_;
  Scratch scratch_;

 private:
  std::shared_ptr<void> adoption_;
  std::shared_ptr<Device> device_;
};

std::string target_name(const testing::TestParamInfo<Target>& info);

#define TENON_SUITE(Suite, ...)           \
  class Suite : public OnEveryBackend {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), target_name)
#define TENON_SUITE_ON_EVERY_BACKEND(Suite) \
  TENON_SUITE(Suite, Target::cpu, Target::cuda, Target::simulated_gpu)

}  // namespace tenon
