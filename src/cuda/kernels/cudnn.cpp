// Convolutions through cuDNN.

#include <algorithm>

#include "cuda/kernels/chain.h"
#include "cuda/kernels/cudnn_graph.h"
#include "cuda/kernels/library_product.h"
#include "cuda/kernels/window.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kTimedFusedPlans = 4;
constexpr int kTimedBarePlans = 2;

struct CudnnLaunch final : native::Launch {
  int64_t scratch_bytes() const override { return plan->workspace_bytes; }

  void run(const native::Arguments& arguments, native::Stream stream) override {
    addresses = arguments.operands;
    addresses[2] = static_cast<std::byte*>(addresses[2]) + bias_offset;
    library->run(*plan, addresses, arguments.scratch, stream);
  }

  std::shared_ptr<Cudnn> library;
  std::shared_ptr<const CudnnPlan> plan;
  int64_t bias_offset = 0;
  std::vector<void*> addresses;
};

class CudnnKernel final : public native::Kernel {
 public:
  CudnnKernel(KernelSpec spec, int64_t bias_offset, int rank, const Toolbox& toolbox)
      : spec_(std::move(spec)),
        bias_offset_(bias_offset),
        rank_(rank),
        allows_tf32_(toolbox.options.allows_tf32),
        library_(toolbox.cudnn) {}

  std::string tactic() const override { return format("cudnn_{}", rank_); }

  std::unique_ptr<native::Launch> bind(ir::SymbolValues symbols) const override {
    for (size_t i = 0; i <= spec_.inputs.size(); ++i) {
      const native::Operand& operand = operand_of(spec_, i);
      if (address_alignment(operand, symbols) < 16 || ir::product(operand.shape).evaluate(symbols) == 0)
        return nullptr;
    }
    const CudnnProblem problem = problem_at(symbols);
    const auto is_negative = [](const Dims& pads) { return *std::min_element(pads.begin(), pads.end()) < 0; };
    if (is_negative(problem.pads_before) || is_negative(problem.pads_after)) return nullptr;
    auto launch = std::make_unique<CudnnLaunch>();
    launch->library = library_;
    launch->plan = library_->plan(problem, rank_);
    launch->bias_offset = bias_offset_;
    return launch->plan ? std::move(launch) : nullptr;
  }

 private:
  CudnnProblem problem_at(ir::SymbolValues symbols) const {
    const ir::Epilogue& epilogue = *ir::epilogue_of(spec_.op);
    const ir::Window& window = window_of(spec_.op);
    CudnnProblem problem{spec_.inputs[0].type,
                         allows_tf32_,
                         std::holds_alternative<ir::ConvTranspose>(spec_.op),
                         epilogue.has_bias,
                         epilogue.has_residual,
                         !epilogue.tail.empty(),
                         ir::evaluate(spec_.inputs[0].shape, symbols),
                         ir::evaluate(spec_.inputs[1].shape, symbols),
                         ir::evaluate(spec_.outputs[0].shape, symbols),
                         window.strides,
                         window.dilations,
                         ir::evaluate(window.pads_before, symbols),
                         ir::evaluate(window.pads_after, symbols)};
    if (window.size.size() == 1) {
      for (Dims* ones :
           {&problem.input, &problem.filter, &problem.output, &problem.strides, &problem.dilations})
        ones->insert(ones->end() - 1, 1);
      for (Dims* zeros : {&problem.pads_before, &problem.pads_after}) zeros->insert(zeros->begin(), 0);
    }
    return problem;
  }

  KernelSpec spec_;
  int64_t bias_offset_;
  int rank_;
  bool allows_tf32_;
  std::shared_ptr<Cudnn> library_;
};

// Few of cuDNN's engines take a part of a larger image, so such a part is copied first.
KernelPointer on_dense_image(KernelSpec spec, int64_t bias_offset, int rank, Toolbox& toolbox) {
  if (is_dense(spec.inputs[0], product_groups(spec)))
    return std::make_shared<CudnnKernel>(spec, bias_offset, rank, toolbox);
  const native::Operand dense = densely(spec.inputs[0], product_groups(spec));
  const KernelSpec copy{
      spec.name, ir::Pointwise{ir::copy_program(ir::register_type(dense.type))}, {spec.inputs[0]}, {dense}};
  const size_t scratch = spec.inputs.size() + 1;
  spec.inputs[0] = dense;
  Chain::Part product{std::make_shared<CudnnKernel>(spec, bias_offset, rank, toolbox),
                      operand_range(0, scratch)};
  product.operands[0] = scratch;
  return std::make_shared<Chain>(
      std::vector<Chain::Part>{{pointwise_kernel(copy, toolbox), {0, scratch}}, product}, std::vector{dense});
}

}  // namespace

std::shared_ptr<Cudnn> open_cudnn() { return std::make_shared<Cudnn>(); }

Tactics cudnn_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const DataType type = spec.inputs[0].type;
  if ((type != DataType::float32 && !is_16_bit_float(type)) || window_of(spec.op).size.size() > 3) return {};
  const auto ranked = [&toolbox](int rank) -> LibraryFactory {
    return [&toolbox, rank](const KernelSpec& product, int64_t bias_offset) {
      return on_dense_image(product, bias_offset, rank, toolbox);
    };
  };
  Tactics tactics;
  for (int rank = 0; rank < kTimedFusedPlans; ++rank)
    add_fused_tactic(tactics, format("cudnn_{}", rank), spec, toolbox, ranked(rank));
  for (int rank = 0; rank < kTimedBarePlans; ++rank)
    add_bare_tactic(tactics, format("cudnn_{}", rank), spec, toolbox, ranked(rank));
  keep_first_choices(tactics);
  return tactics;
}

}  // namespace tenon::cuda
