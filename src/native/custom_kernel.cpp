#include "native/custom_kernel.h"

#include "base/format.h"

namespace tenon::native {
namespace {

class CustomLaunch final : public Launch {
 public:
  CustomLaunch(const KernelSpec& spec, Location location, ir::SymbolValues symbols) : spec_(spec) {
    for (const std::vector<Operand>* operands : {&spec.inputs, &spec.outputs}) {
      for (const Operand& operand : *operands) {
        const Dims shape = ir::evaluate(operand.shape, symbols);
        views_.push_back(
            {operand.type, shape, {nullptr, byte_size(operand.type, element_count(shape)), location}});
      }
    }
  }

  void run(const Arguments& arguments, Stream stream) override {
    for (size_t i = 0; i < views_.size(); ++i) views_[i].buffer.data = arguments.operands[i];
    const std::span<const TensorView> views = views_;
    try {
      std::get<ir::Custom>(spec_.op).launch(views.first(spec_.inputs.size()),
                                            views.last(spec_.outputs.size()), stream);
    } catch (const Error& error) {
      fail(error.status(), "node '{}': {}", spec_.name, error.what());
    }
  }

 private:
  const KernelSpec& spec_;
  std::vector<TensorView> views_;
};

class CustomKernel final : public Kernel {
 public:
  CustomKernel(KernelSpec spec, Location location) : spec_(std::move(spec)), location_(location) {}

  std::unique_ptr<Launch> bind(ir::SymbolValues symbols) const override {
    return std::make_unique<CustomLaunch>(spec_, location_, symbols);
  }
  std::string tactic() const override { return format("custom: {}", std::get<ir::Custom>(spec_.op).name); }

 private:
  KernelSpec spec_;
  Location location_;
};

}  // namespace

std::shared_ptr<const Kernel> custom_kernel(const KernelSpec& spec, const DeviceTraits& device) {
  const auto& op = std::get<ir::Custom>(spec.op);
  if (!op.launch) {
    fail(Status::not_supported,
         "node '{}': the custom operator {} cannot run here; give it `{}` or `compute`", spec.name, op.name,
         device.is_host ? "cpu_kernel" : "cuda_kernel");
  }
  return std::make_shared<CustomKernel>(spec, device.is_host ? Location::host : Location::device);
}

}  // namespace tenon::native
