#include "native/engine.h"

#include "native/context.h"
#include "native/custom_kernel.h"
#include "native/layers.h"
#include "native/profiles.h"

namespace tenon::native {
namespace {

Kernels compile(Device& device, const Plan& plan, const BuildOptions& options, KernelCache& cache) {
  CompileOptions compile_options{.tuning_points = tuning_points(plan, options.profiles),
                                 .progress = options.progress};
  const std::vector<KernelSpec> specs = kernel_specs(plan);
  Kernels kernels(specs.size());
  // One call, unless some nodes may use TF32 and others are pinned.
  for (const bool allows_tf32 : {false, true}) {
    std::vector<KernelSpec> chosen;
    std::vector<size_t> places;
    for (size_t i = 0; i < specs.size(); ++i) {
      if (allows_tf32 != (options.precision == Precision::tf32 && !plan.steps[i].node->is_pinned_fp32))
        continue;
      if (std::holds_alternative<ir::Custom>(specs[i].op)) {
        kernels[i] = custom_kernel(specs[i], device.traits());
        continue;
      }
      chosen.push_back(specs[i]);
      places.push_back(i);
    }
    if (chosen.empty()) continue;
    compile_options.allows_tf32 = allows_tf32;
    Kernels compiled = device.compile(chosen, compile_options, cache);
    for (size_t i = 0; i < places.size(); ++i) kernels[places[i]] = std::move(compiled[i]);
  }
  return kernels;
}

backend::IoTensor io_tensor(const ir::Port& port, IoMode mode, const BuildOptions& options) {
  backend::IoTensor tensor{port.name, port.type, mode, {}, !port.value_symbols.empty()};
  for (const ir::Extent& extent : port.shape) tensor.shape.push_back(extent.constant().value_or(-1));
  if (const auto found = options.io_formats.find(port.name); found != options.io_formats.end()) {
    tensor.format = found->second.format;
  }
  return tensor;
}

}  // namespace

Engine::Engine(std::shared_ptr<Device> device, PreparedModel model, const BuildOptions& options,
               KernelCache& cache)
    : device_(std::move(device)),
      model_(std::move(model.imported)),
      plan_(schedule(model_.graph, device_->traits())),
      kernels_(compile(*device_, plan_, options, cache)),
      weights_(*device_, plan_, kernels_, model.refittable),
      compiled_{*device_, plan_, kernels_, weights_} {
  for (const ir::Port& port : model_.graph.inputs)
    io_tensors_.push_back(io_tensor(port, IoMode::input, options));
  for (const ir::Port& port : model_.graph.outputs)
    io_tensors_.push_back(io_tensor(port, IoMode::output, options));
  for (const Profile& profile : options.profiles) profile_bytes_.push_back(bytes_for(profile));
}

std::optional<int64_t> Engine::bytes_for(const Profile& profile) const {
  BindingCache bindings(compiled_);
  int64_t bytes = 0;
  // Smaller shapes count too, since their tactics may want more scratch.
  for (const Corner corner : {&ShapeRange::max, &ShapeRange::opt, &ShapeRange::min}) {
    try {
      const Point point = point_at(plan_, profile, corner);
      if (!point.is_complete) return std::nullopt;
      bytes = std::max(bytes, bindings.needs(point.symbols).arena_bytes);
    } catch (const Error& error) {
      // Shapes at a corner need not fit together. Without the largest, memory grows on demand.
      if (error.status() != Status::invalid_argument || corner == &ShapeRange::opt) throw;
      if (corner == &ShapeRange::max) return std::nullopt;
    }
  }
  return bytes;
}

std::vector<LayerInfo> Engine::layers() const { return describe_layers(compiled_); }

std::unique_ptr<backend::Context> Engine::create_context() {
  return std::make_unique<Context>(compiled_, profile_bytes_);
}

std::vector<backend::RangedTensor> Engine::ranged_tensors() const {
  std::vector<backend::RangedTensor> tensors;
  tensors.reserve(model_.quantized_activations.size());
  for (const auto& [tensor, scale, type] : model_.quantized_activations)
    tensors.push_back({tensor, scale, type});
  return tensors;
}

void Engine::refit(std::span<const backend::NamedWeight> weights, int max_threads) {
  device_->with_thread_limit(max_threads, [&] { weights_.refit(weights); });
}

}  // namespace tenon::native
