#include "native/runtime.h"

#include <algorithm>

#include "native/engine.h"
#include "native/io_formats.h"
#include "passes/pipeline.h"

namespace tenon::native {
namespace {

using Ranges = std::map<std::string, ShapeRange> Profile::*;

/// The smallest range that holds those of all profiles; empty if one of them leaves the input free.
std::optional<ShapeRange> hull(std::span<const Profile> profiles, Ranges ranges, const std::string& input) {
  std::optional<ShapeRange> all;
  for (const Profile& profile : profiles) {
    const auto found = (profile.*ranges).find(input);
    if (found == (profile.*ranges).end()) return std::nullopt;
    const ShapeRange& range = found->second;
    if (!all) all = range;
    if (all->min.size() != range.min.size() || all->max.size() != range.max.size()) return std::nullopt;
    std::ranges::transform(all->min, range.min, all->min.begin(), std::ranges::min);
    std::ranges::transform(all->max, range.max, all->max.begin(), std::ranges::max);
  }
  return all;
}

onnx::ImportOptions import_options(const onnx::Model& model, const BuildOptions& options,
                                   std::span<const Profile> profiles) {
  onnx::ImportOptions result{.is_refittable = options.refittable || options.strip_weights,
                             .observed_tensors = {options.mark_debug.begin(), options.mark_debug.end()},
                             .pinned_nodes = {options.pin_fp32.begin(), options.pin_fp32.end()}};
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (const auto shapes = hull(profiles, &Profile::shapes, input.name)) {
      result.inputs[input.name].min_shape = shapes->min;
      result.inputs[input.name].max_shape = shapes->max;
    }
    if (const auto values = hull(profiles, &Profile::values, input.name)) {
      result.inputs[input.name].min_values = values->min;
      result.inputs[input.name].max_values = values->max;
    }
  }
  return result;
}

/// Imports with each profile's opt shapes as constants, which names the node where they do not fit together.
void explain_conflict(const onnx::Model& model, const BuildOptions& options) {
  for (Profile profile : options.profiles) {
    if (profile.shapes.empty() && profile.values.empty()) continue;
    for (const Ranges ranges : {&Profile::shapes, &Profile::values}) {
      for (auto& [name, range] : profile.*ranges) range.min = range.max = range.opt;
    }
    onnx::import_model(model, import_options(model, options, {&profile, 1}));
  }
}

DataType storage_type(Precision precision) {
  switch (precision) {
    case Precision::fp16: return DataType::float16;
    case Precision::bf16: return DataType::bfloat16;
    default: return DataType::float32;
  }
}

/// Packing takes a dozen small kernels, which a GPU engine that is tuned for single rows would notice.
bool packs_rows(const DeviceTraits& traits, std::span<const Profile> profiles) {
  const auto has_batches = [](const Profile& profile) {
    return profile.shapes.empty() || std::ranges::any_of(profile.shapes, [](const auto& input) {
             return input.second.opt.size() > 1 && input.second.opt[0] > 1;
           });
  };
  return traits.packs_rows && (traits.is_host || std::ranges::any_of(profiles, has_batches));
}

class Runtime final : public backend::Runtime {
 public:
  explicit Runtime(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::string line() const override { return "native"; }
  Device& device() const override { return *device_; }

  std::unique_ptr<backend::Engine> build(std::shared_ptr<const onnx::Model> model,
                                         const BuildOptions& options, KernelCache& cache) override {
    try {
      return std::make_unique<Engine>(device_, prepare(*model, options), options, cache);
    } catch (const Error& error) {
      if (error.status() == Status::invalid_argument) explain_conflict(*model, options);
      throw;
    }
  }

 private:
  PreparedModel prepare(const onnx::Model& model, const BuildOptions& options) const {
    const auto report = [&](std::string_view phase, size_t done) {
      if (options.progress) options.progress(phase, done, 1);
    };
    report("import", 0);
    onnx::ImportOptions importing = import_options(model, options, options.profiles);
    importing.is_for_gpu = !device_->traits().is_host;
    // Tensor cores sum float8 products more coarsely than float32 would.
    importing.multiplies_float8 =
        device_->traits().has_float8 && storage_type(options.precision) != DataType::float32;
    PreparedModel prepared{onnx::import_model(model, importing)};
    report("import", 1);
    report("optimize", 0);
    apply_io_formats(prepared.imported.graph, options.io_formats);
    passes::optimize(
        prepared.imported.graph,
        {storage_type(options.precision), device_->traits().max_attention_head, device_->traits().folds_norms,
         packs_rows(device_->traits(), options.profiles), !device_->traits().is_host});
    report("optimize", 1);

    for (const std::string& name : prepared.imported.refittable_weights) prepared.refittable[name];
    for (const onnx::Initializer& initializer : model.graph.initializers) {
      const auto found = prepared.refittable.find(initializer.name);
      if (found != prepared.refittable.end()) found->second = initializer.value;
    }
    return prepared;
  }

  std::shared_ptr<Device> device_;
};

}  // namespace

std::shared_ptr<backend::Runtime> create_runtime(std::shared_ptr<Device> device) {
  return std::make_shared<Runtime>(std::move(device));
}

}  // namespace tenon::native
