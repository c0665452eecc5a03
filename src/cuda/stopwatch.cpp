#include "cuda/stopwatch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cuda/kernels/library_product.h"
#include "cuda/sequence.h"
#include "cuda/source_writer.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kBallastBytes = 16 << 20;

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
  return round_up(byte_size(operand.type, elements), 256) + address_alignment(operand, symbols) % 16;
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

void Stopwatch::fill(const Buffer& buffer) {
  noise_->bind(Dims{buffer.bytes / 4})->run({{buffer.memory.get()}}, stream_.get());
}

std::byte* Stopwatch::reserve(Buffer& buffer, int64_t bytes) {
  if (bytes > buffer.bytes) {
    buffer = {};
    buffer = {allocate_device_memory(bytes), bytes};
    fill(buffer);
    check(cudaStreamSynchronize(stream_.get()), "preparing to time kernels");
  }
  return static_cast<std::byte*>(buffer.memory.get());
}

native::Arguments Stopwatch::arguments_for(const native::Launch& launch, const KernelSpec& spec,
                                           ir::SymbolValues symbols) {
  const auto total = [&](const std::vector<native::Operand>& operands) {
    int64_t bytes = 0;
    for (const native::Operand& operand : operands) bytes += footprint(operand, symbols);
    return bytes;
  };
  native::Arguments arguments;
  const auto place = [&](const std::vector<native::Operand>& operands, std::byte* next) {
    for (const native::Operand& operand : operands) {
      arguments.operands.push_back(next + lead(operand, symbols));
      next += footprint(operand, symbols);
    }
    return next;
  };
  place(spec.inputs, reserve(inputs_, total(spec.inputs)));
  arguments.scratch = place(spec.outputs, reserve(outputs_, total(spec.outputs) + launch.scratch_bytes()));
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
  reserve(ballast_, kBallastBytes);
  const native::Arguments arguments = arguments_for(launch, spec, symbols);
  const auto run_once = [&] { launch.run(arguments, stream_.get()); };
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
    // Keeps the GPU busy while the graph is submitted, so that the host's time does not count.
    fill(ballast_);
    best = std::min(best, elapsed(replay) / repeats);
    if (best > 1.5 * best_so_far && round > 0) break;
  }
  return best;
}

}  // namespace tenon::cuda
