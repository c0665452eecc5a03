#include "cuda/tuned_kernel.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cuda/kernels/library_product.h"

namespace tenon::cuda {
namespace {

constexpr size_t kBiasInput = 2;

}  // namespace

double work_size(const KernelSpec& spec, ir::SymbolValues symbols) {
  double size = 0;
  for (const native::Operand* operand : {&spec.inputs[0], &spec.inputs[1], &spec.outputs[0]}) {
    for (const ir::Extent& extent : operand->shape)
      size += std::log(std::max<int64_t>(extent.evaluate(symbols), 1));
  }
  return size;
}

TunedKernel::TunedKernel(KernelSpec spec, std::vector<Choice> choices, std::vector<KernelPointer> fallbacks,
                         Toolbox& toolbox)
    : spec_(std::move(spec)),
      ordinal_(toolbox.gpu.ordinal),
      choices_(std::move(choices)),
      fallbacks_(std::move(fallbacks)) {
  if (!narrow_bias_offset(spec_)) return;
  const native::Operand wide{DataType::float32, {ir::Extent::symbol(0, "count", {})}, {1}};
  const native::Operand narrow{spec_.outputs[0].type, wide.shape, {1}};
  const native::CompileOptions options{false, {{1}}};
  Toolbox with_one_symbol{toolbox.gpu, toolbox.compiler, options};
  narrow_bias_ = pointwise_kernel({spec_.name, ir::Pointwise{ir::copy_program(wide.type)}, {wide}, {narrow}},
                                  with_one_symbol);
}

std::unique_ptr<native::Launch> TunedKernel::bind(ir::SymbolValues symbols) const {
  const DeviceScope scope(ordinal_);
  const double size = work_size(spec_, symbols);
  std::vector<Choice> nearest = choices_;
  // A tactic suffers more above its size, where it needs another wave of blocks, than below it.
  const auto distance = [&](const Choice& choice) {
    return choice.size >= size ? choice.size - size : 2 * (size - choice.size);
  };
  std::stable_sort(nearest.begin(), nearest.end(),
                   [&](const Choice& a, const Choice& b) { return distance(a) < distance(b); });
  for (const KernelPointer& fallback : fallbacks_) nearest.push_back({0, fallback});
  for (const Choice& choice : nearest) {
    if (std::unique_ptr<native::Launch> launch = choice.kernel->bind(symbols)) return launch;
  }
  fail(Status::not_supported, "no CUDA kernel can run {} at these shapes", spec_.name);
}

std::string TunedKernel::tactic() const {
  std::vector<std::string> names;
  for (const Choice& choice : choices_) {
    if (std::count(names.begin(), names.end(), choice.kernel->tactic()) == 0)
      names.push_back(choice.kernel->tactic());
  }
  return names.empty() ? fallbacks_.front()->tactic() : join(names, " | ");
}

std::vector<native::Packing> TunedKernel::packings() const {
  const std::optional<int64_t> offset = narrow_bias_offset(spec_);
  if (!offset) return {};
  return {{kBiasInput, *offset + *offset / 2}};
}

void TunedKernel::pack(size_t input, const void* source, void* packed, native::Stream stream) const {
  const DeviceScope scope(ordinal_);
  const int64_t count = spec_.inputs[input].shape[0].evaluate({});
  check(cudaMemcpyAsync(packed, source, byte_size(DataType::float32, count), cudaMemcpyDefault,
                        stream_of(stream)),
        "packing a bias");
  narrow_bias_->bind(Dims{count})
      ->run({{packed, static_cast<std::byte*>(packed) + narrow_bias_offset(spec_).value()}}, stream);
}

}  // namespace tenon::cuda
