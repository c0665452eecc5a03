#include "cpu/product/product.h"

#include <algorithm>

#include "cpu/chain.h"

namespace tenon::cpu {
namespace {

using Buffer = Chain::Buffer;

/// Wraps a method in whatever conversions, packing and tail it does not do itself.
class ProductKernel final : public native::Kernel {
 public:
  ProductKernel(const native::KernelSpec& spec, ir::SymbolValues symbols, std::shared_ptr<ThreadPool> pool)
      : spec_(spec),
        pool_(std::move(pool)),
        typical_(describe(symbols)),
        is_packed_once_(spec.inputs[1].is_weight && constant_dims(spec.inputs[1].shape) &&
                        constant_dims(spec.inputs[1].strides) && typical_.right.size() > 0),
        method_(direct_method(typical_)) {}

  std::string tactic() const override { return method_->tactic(); }

  std::vector<native::Packing> packings() const override {
    if (!is_packed_once_) return {};
    return {{1, method_->packed_bytes(typical_)}};
  }

  void pack(size_t /*input*/, const void* source, void* packed, native::Stream stream) const override {
    const LaunchPointer launch = method_->bind_packing(typical_);
    Tensor scratch(DataType::uint8, {launch->scratch_bytes()});
    launch->run({{advance(source, 0), packed}, scratch.data()}, stream);
  }

  LaunchPointer bind(ir::SymbolValues symbols) const override {
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Product product = describe(symbols);
    Chain chain(site_of(spec_, symbols, pool_));

    Chain::Buffers inputs = {chain.converted(chain.input(0), method_->factor_type()), chain.input(1)};
    if (!is_packed_once_) {
      inputs[1] = chain.temporary(dense_view(DataType::uint8, {method_->packed_bytes(product)}));
      chain.add({chain.input(1)}, inputs[1], [&](const Site&) { return method_->bind_packing(product); });
    }
    const bool takes_tail =
        spec_.inputs.size() == epilogue.first_extra_input() && method_->can_apply(epilogue.tail);
    const bool writes_output =
        product.output.type == method_->sum_type() || (takes_tail && method_->can_write(product.output.type));
    const Buffer sum = chain.result(writes_output ? product.output.type : method_->sum_type());
    if (epilogue.has_bias)
      inputs.push_back(chain.converted(chain.input(epilogue.bias_input()), method_->sum_type()));
    if (epilogue.has_residual)
      inputs.push_back(chain.converted(chain.input(epilogue.residual_input()), sum.view.type));

    product.left = inputs[0].view;
    product.output = sum.view;
    if (!takes_tail || !writes_output) product.tail = {};
    chain.add(inputs, sum, [&](const Site&) { return method_->bind(product); });
    if (product.tail.empty()) chain.add_tail(epilogue.tail, epilogue.first_extra_input());
    return chain.finish();
  }

 private:
  Product describe(ir::SymbolValues symbols) const {
    const Site site = site_of(spec_, symbols, pool_);
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Product product{pool_, site.inputs[0],    site.inputs[1],        site.outputs[0], std::nullopt,
                    1,     epilogue.has_bias, epilogue.has_residual, epilogue.tail};
    const auto set_window = [&](const auto* op, bool is_transposed) {
      if (op == nullptr) return;
      product.window.emplace(op->window, symbols, is_transposed);
      product.groups = op->groups;
    };
    set_window(std::get_if<ir::Conv>(&spec_.op), false);
    set_window(std::get_if<ir::ConvTranspose>(&spec_.op), true);
    return product;
  }

  native::KernelSpec spec_;
  std::shared_ptr<ThreadPool> pool_;
  Product typical_;
  bool is_packed_once_;
  std::unique_ptr<Method> method_;
};

}  // namespace

std::shared_ptr<const native::Kernel> compile_product(const native::KernelSpec& spec,
                                                      ir::SymbolValues typical,
                                                      const std::shared_ptr<ThreadPool>& pool) {
  return std::make_shared<ProductKernel>(spec, typical, pool);
}

}  // namespace tenon::cpu
