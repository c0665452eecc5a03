#include "cuda/stopwatch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cuda/kernels/library_product.h"
#include "cuda/sequence.h"
#include "cuda/source_writer.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kWeightPoolBytes = 192 << 20;

// With room after a bias for its narrow copy.
int64_t footprint(const native::Operand& operand, ir::SymbolValues symbols) {
  int64_t elements = 1;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
    elements += std::max<int64_t>(operand.shape[axis].evaluate(symbols) - 1, 0) *
                std::abs(operand.strides[axis].evaluate(symbols));
  }
  return (byte_size(operand.type, elements) * (operand.shape.size() == 1 ? 2 : 1) / 1024 + 2) * 1024;
}

// Where the first element lies in its footprint: past whatever negative strides reach, and as misaligned as
// it will be.
int64_t lead(const native::Operand& operand, ir::SymbolValues symbols) {
  int64_t elements = 0;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
    elements -= std::max<int64_t>(operand.shape[axis].evaluate(symbols) - 1, 0) *
                std::min<int64_t>(operand.strides[axis].evaluate(symbols), 0);
  }
  return (byte_size(operand.type, elements) + 255) / 256 * 256 + address_alignment(operand, symbols) % 16;
}

}  // namespace

Stopwatch::Stopwatch(Toolbox& toolbox) {
  const ir::Extent count = ir::Extent::symbol(0, "words", {});
  const KernelSpec spec{"noise", ir::Iota{}, {}, {{DataType::uint32, {count}, {1}}}};
  SourceWriter writer(spec, toolbox);
  writer.size_function("count", count);
  writer.include("noise");
  noise_ = writer.finish("noise", 256, count);
}

std::byte* Stopwatch::reserve(Buffer& buffer, int64_t bytes) {
  if (bytes > buffer.bytes) {
    buffer = {};
    buffer = {allocate_device_memory(bytes), bytes};
    noise_->bind(Dims{bytes / 4})->run({{buffer.memory.get()}}, stream_.get());
    check(cudaStreamSynchronize(stream_.get()), "preparing to time kernels");
  }
  return static_cast<std::byte*>(buffer.memory.get());
}

native::Arguments Stopwatch::arguments_for(const native::Launch& launch, const KernelSpec& spec,
                                           ir::SymbolValues symbols) {
  int64_t weight_bytes = 0;
  int64_t input_bytes = 0;
  for (const native::Operand& input : spec.inputs)
    (input.is_weight ? weight_bytes : input_bytes) += footprint(input, symbols);
  const int64_t output_bytes = footprint(spec.outputs[0], symbols);
  std::byte* weight = reserve(weights_, std::max(weight_bytes, kWeightPoolBytes));
  if (next_weight_ + weight_bytes > weights_.bytes) next_weight_ = 0;
  weight += std::exchange(next_weight_, next_weight_ + weight_bytes);
  std::byte* activation = reserve(inputs_, input_bytes);
  std::byte* output = reserve(outputs_, output_bytes + launch.scratch_bytes());

  native::Arguments arguments{{}, output + output_bytes};
  for (const native::Operand& input : spec.inputs) {
    std::byte*& next = input.is_weight ? weight : activation;
    arguments.operands.push_back(next + lead(input, symbols));
    next += footprint(input, symbols);
  }
  arguments.operands.push_back(output + lead(spec.outputs[0], symbols));
  return arguments;
}

double Stopwatch::elapsed(const std::function<void()>& enqueue) {
  check(cudaEventRecord(start_.get(), stream_.get()), "timing a kernel");
  enqueue();
  check(cudaEventRecord(stop_.get(), stream_.get()), "timing a kernel");
  check(cudaEventSynchronize(stop_.get()), "timing a kernel");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing a kernel");
  return milliseconds * 1000.0;
}

double Stopwatch::measure(native::Launch& launch, const KernelSpec& spec, ir::SymbolValues symbols,
                          double best_so_far) {
  const auto run_once = [&] { launch.run(arguments_for(launch, spec, symbols), stream_.get()); };
  // The first run loads the kernel, and the second tells how many are worth timing.
  run_once();
  const double rough = elapsed(run_once);
  if (rough > 2 * best_so_far + 100 || rough > 2000) return rough;

  const int repeats = std::clamp(static_cast<int>(400 / rough), 2, 20);
  const auto graph = capture(stream_.get(), [&] {
    for (int i = 0; i < repeats; ++i) run_once();
  });
  const auto executable = instantiate(graph.get());
  const auto replay = [&] { check(cudaGraphLaunch(executable.get(), stream_.get()), "timing a kernel"); };
  double best = INFINITY;
  for (int round = 0; round < 3; ++round) {
    // Rewriting half of the pool evicts the weights, and keeps the GPU busy while the graph is submitted.
    noise_->bind(Dims{kWeightPoolBytes / 8})
        ->run({{static_cast<std::byte*>(weights_.memory.get()) +
                (next_weight_ < kWeightPoolBytes / 2 ? kWeightPoolBytes / 2 : 0)}},
              stream_.get());
    best = std::min(best, elapsed(replay) / repeats);
    if (best > 1.5 * best_so_far && round > 0) break;
  }
  return best;
}

}  // namespace tenon::cuda
