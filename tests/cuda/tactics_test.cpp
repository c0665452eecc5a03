// Every tactic of every case against the CPU's kernels, which share no code with them but the scalar maths.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "cpu/device.h"
#include "cuda/device.h"
#include "cuda/specs.h"
#include "cuda/tail.h"
#include "cuda/tuned_kernel.h"
#include "ir/number.h"
#include "tenon/error.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kGuardElements = 64;

Tensor storage_for(const native::Operand& operand, const Dims& symbols) {
  int64_t count = 1 + kGuardElements;
  for (size_t a = 0; a < operand.shape.size(); ++a)
    count += (operand.shape[a].evaluate(symbols) - 1) * operand.strides[a].evaluate(symbols);
  Tensor tensor(operand.type, {count});
  // NaN in every floating type: an element that is not written, or one written past the end, stands out.
  std::memset(tensor.data(), 0xff, tensor.byte_size());
  return tensor;
}

// Sets the rows past the live ones to NaN: in inputs, which may hold anything there, and in outputs, which
// may too.
void clear_dead_rows(Tensor& tensor, const native::Operand& operand, const Case& test) {
  const bool is_attention = std::holds_alternative<ir::Attention>(test.spec.op);
  if (test.row_ends.empty() || operand.is_weight) return;
  const int64_t pitch = operand.strides[is_attention ? 2 : 0].evaluate(test.symbols);
  const int64_t first = byte_size(operand.type, test.row_ends.back() * pitch);
  if (pitch > 0)
    std::memset(static_cast<std::byte*>(tensor.data()) + first, 0xff, tensor.byte_size() - first);
}

std::vector<Tensor> random_inputs(const Case& test) {
  std::mt19937 random(7);
  std::vector<Tensor> inputs;
  for (const native::Operand& operand : test.spec.inputs) {
    Tensor tensor = storage_for(operand, test.symbols);
    const bool is_factor = inputs.size() == 1 && ir::epilogue_of(test.spec.op) != nullptr;
    const bool is_mask = inputs.size() == 3 && std::holds_alternative<ir::Attention>(test.spec.op);
    std::normal_distribution<double> normal(0, is_factor ? 0.1 : 1);
    for (int64_t i = 0; i < tensor.size() - kGuardElements; ++i) {
      const double masked = random() % 2 == 0 ? -INFINITY : -3.4e38;
      ir::store(
          tensor, i,
          {is_mask && random() % 3 == 0 ? masked : normal(random), static_cast<int64_t>(random() % 100)});
    }
    clear_dead_rows(tensor, operand, test);
    inputs.push_back(tensor);
  }
  return inputs;
}

// Runs it three times, which on a GPU is directly, as a new graph, and as that graph patched with a new
// address.
std::vector<Tensor> run(native::Device& device, const native::Kernel& kernel, const Case& test,
                        const std::vector<Tensor>& inputs) {
  const std::shared_ptr<void> stream = device.create_stream();
  std::vector<native::Memory> kept;
  const auto allocate = [&](int64_t bytes) { return kept.emplace_back(device.allocate(bytes)).get(); };
  const auto upload = [&](const Tensor& tensor) {
    void* address = allocate(tensor.byte_size());
    device.copy(address, tensor.data(), tensor.byte_size(), stream.get());
    return address;
  };
  const std::unique_ptr<native::Launch> launch = kernel.bind(test.symbols);
  native::Call call{launch.get(), {{}, allocate(launch->scratch_bytes())}};

  std::vector<void*>& operands = call.arguments.operands;
  for (const Tensor& input : inputs) operands.push_back(upload(input));
  if (!test.row_ends.empty()) {
    const int64_t bytes = std::ssize(test.row_ends) * 4;
    void* ends = allocate(bytes);
    device.copy(ends, test.row_ends.data(), bytes, stream.get());
    call.arguments.row_ends = static_cast<const int32_t*>(ends);
  }
  for (const native::Packing& packing : kernel.packings()) {
    void* packed = allocate(packing.bytes);
    kernel.pack(packing.input, operands[packing.input], packed, stream.get());
    operands[packing.input] = packed;
  }
  std::vector<Tensor> outputs;
  for (const native::Operand& output : test.spec.outputs)
    outputs.push_back(storage_for(output, test.symbols));
  const std::unique_ptr<native::Sequence> sequence = device.create_sequence(true);
  for (int round = 0; round < (device.traits().is_host ? 1 : 3); ++round) {
    operands.resize(inputs.size());
    for (const Tensor& output : outputs) operands.push_back(upload(output));
    device.synchronize(stream.get());
    sequence->run({&call, 1}, true, stream.get());
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    device.copy(outputs[i].data(), operands[inputs.size() + i], outputs[i].byte_size(), stream.get());
  device.synchronize(stream.get());
  for (size_t i = 0; i < outputs.size(); ++i) clear_dead_rows(outputs[i], test.spec.outputs[i], test);
  return outputs;
}

// Relative to the largest expected magnitude.
double difference(const Tensor& found, const Tensor& expected) {
  double worst = 0;
  double largest = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const ir::Number a = ir::load(found, i);
    const ir::Number b = ir::load(expected, i);
    if (a.integer != b.integer || std::isnan(a.real) != std::isnan(b.real)) return INFINITY;
    worst = std::fmax(worst, std::abs(a.real - b.real));
    largest = std::fmax(largest, std::abs(b.real));
  }
  return worst == 0 ? 0 : worst / largest;
}

double tolerance(DataType type) {
  return type == DataType::bfloat16 ? 2e-2 : bit_width(type) <= 16 ? 3e-3 : 2e-5;
}

class EveryTactic : public testing::TestWithParam<size_t> {};

TEST_P(EveryTactic, AgreesWithTheCpu) {
  Gpu gpu;
  try {
    gpu = find_gpu(0);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  const Case test = all_cases()[GetParam()];
  const std::vector<Tensor> inputs = random_inputs(test);
  const native::CompileOptions options{test.allows_tf32, {test.symbols}};
  native::KernelCache cache;

  const std::shared_ptr<native::Device> device = open_device(0);
  Compiler compiler(gpu, cache);
  Toolbox toolbox{gpu, compiler, options, open_cublas(), open_cudnn()};
  const Tactics tactics = tactics_for(test.spec, toolbox);
  std::vector<KernelPointer> kernels;
  std::vector<KernelPointer> with_packing;
  for (const Tactic& tactic : tactics) {
    kernels.push_back(tactic.create());
    with_packing.push_back(tactics.size() == 1
                               ? kernels.back()
                               : std::make_shared<TunedKernel>(test.spec, std::vector<TunedKernel::Choice>{},
                                                               std::vector{kernels.back()}, toolbox));
  }
  compiler.load(options);
  // The CPU has no row moments or float8. There the plain kernel is the reference, and whole models check it.
  const std::shared_ptr<native::Device> host = cpu::open_device(0);
  const std::vector<Tensor> expected =
      std::holds_alternative<ir::MatMul>(test.spec.op) &&
              (uses_moments(test.spec) || test.spec.inputs[0].type == DataType::float8_e4m3fn)
          ? run(*device, *kernels.back(), test, inputs)
          : run(*host, *host->compile({&test.spec, 1}, options, cache)[0], test, inputs);
  for (size_t i = 0; i < tactics.size(); ++i) {
    SCOPED_TRACE(tactics[i].name);
    if (!kernels[i]->bind(test.symbols)) {
      EXPECT_TRUE(tactics[i].name.starts_with("cu") || std::isinf(tactics[i].estimate(test.symbols)));
      continue;
    }
    const std::vector<Tensor> found = run(*device, *with_packing[i], test, inputs);
    for (size_t o = 0; o < found.size(); ++o)
      EXPECT_LE(difference(found[o], expected[o]),
                tolerance(test.allows_tf32 ? DataType::float16 : test.spec.inputs[0].type));
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, EveryTactic, testing::Range<size_t>(0, all_cases().size()),
                         [](const auto& test) { return all_cases()[test.param].spec.name; });

}  // namespace
}  // namespace tenon::cuda
