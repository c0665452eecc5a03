#include "backend/tensorrt.h"
#include "tensorrt/builder.h"
#include "tensorrt/engine.h"
#include "tensorrt/library.h"
#include "tensorrt/network.h"

namespace tenon::tensorrt {
namespace {

PreparedModel prepared(const onnx::Model& model, const BuildOptions& options) {
  return prepare_model(model, options, !line::kHasPrecisionFlags);
}

class Runtime final : public backend::Runtime {
 public:
  explicit Runtime(backend::Gpu gpu) : gpu_(std::move(gpu)), traits_(gpu_.device->traits()) {
    traits_.versions.emplace(traits_.versions.begin(), line::kIsRtx ? "TensorRT for RTX" : "TensorRT",
                             library::version());
    traits_.cache_key += " " + line::name() + " " + library::version();
    traits_.buffer_alignment = line::kAlignment;
  }

  std::string line() const override { return line::name(); }
  native::Device& device() const override { return *gpu_.device; }
  const native::DeviceTraits& traits() const override { return traits_; }

  std::unique_ptr<backend::Engine> build(std::shared_ptr<const onnx::Model> model,
                                         const BuildOptions& options, native::KernelCache& cache) override {
    const PreparedModel source = prepared(*model, options);
    std::string& plan = cache["plan"];
    const bool is_cached = !plan.empty();
    if (!is_cached) gpu_.as_current([&] { plan = build_plan(source, options, Target::current_gpu); });
    auto engine = std::make_unique<Engine>(plan, &source, options, gpu_);
    // A cached plan has the weights of its build, and the model those of the last refit. A stripped one also
    // lacks the parser's own constants, which must not wait for a refit that nobody can give.
    if (options.strip_weights ? engine->weight_names().empty() : options.refittable && is_cached)
      engine->refit({}, 1);
    return engine;
  }

 private:
  backend::Gpu gpu_;
  native::DeviceTraits traits_;
};

class Module final : public backend::TensorRt {
 public:
  std::string version() const override { return library::version(); }
  bool builds_without_gpu() const override { return line::kBuildsWithoutGpu; }

  backend::ParseReport parse(const onnx::Model& model) const override {
    Errors errors;
    const Errors::Scope scope(errors);
    library::load_plugins({});
    const PreparedModel source = prepared(model, {});
    return ParsedNetwork(source, Precision::fp32, errors).report();
  }

  std::string build_plan(const onnx::Model& model, const BuildOptions& options) const override {
    return tensorrt::build_plan(prepared(model, options), options, Target::any_gpu);
  }

  backend::LoadedPlan load_plan(std::string_view plan, const BuildOptions& options,
                                backend::Gpu gpu) const override {
    auto engine = std::make_unique<Engine>(plan, nullptr, options, std::move(gpu));
    backend::LoadedPlan loaded = engine->describe();
    loaded.engine = std::move(engine);
    return loaded;
  }

  std::shared_ptr<backend::Runtime> create_runtime(backend::Gpu gpu) const override {
    return std::make_shared<Runtime>(std::move(gpu));
  }
};

}  // namespace
}  // namespace tenon::tensorrt

extern "C" TENON_API const tenon::backend::TensorRt* tenon_open_tensorrt() {
  static const tenon::tensorrt::Module module;
  module.version();  // Throws unless the library is there and suits the headers.
  return &module;
}
