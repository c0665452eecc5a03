#include "cpu/product/product.h"

#include "cpu/chain.h"
#include "cpu/formula.h"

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
        method_(is_packed_once_ ? onednn_method(typical_) : nullptr) {
    if (is_packed_once_ && !method_) method_ = winograd_method(typical_);
    if (!method_) method_ = direct_method(typical_);
  }

  std::string tactic() const override { return method_->tactic(); }

  std::vector<native::Packing> packings() const override {
    if (!is_packed_once_) return {};
    return {{1, spare_offset() + (keeps_spare() ? byte_size(spare_view().type, spare_view().size()) : 0)}};
  }

  void pack(size_t /*input*/, const void* source, void* packed, native::Stream stream) const override {
    Chain chain({pool_, {typical_.right}, {{DataType::uint8}}});
    chain.add({chain.input(0)}, chain.output(), [&](const Site&) { return method_->bind_packing(typical_); });
    if (keeps_spare()) chain.add_copy(chain.input(0), chain.output().viewed_as(spare_view(), spare_offset()));
    const LaunchPointer launch = chain.finish();
    Tensor scratch(DataType::uint8, {launch->scratch_bytes()});
    launch->run({{advance(source, 0), packed}, scratch.data()}, stream);
  }

  LaunchPointer bind(ir::SymbolValues symbols) const override {
    Product product = describe(symbols);
    const Site site = site_of(spec_, symbols, pool_);
    if (LaunchPointer launch = bind_with(*method_, is_packed_once_, product, site, 0)) return launch;
    product.right = spare_view();
    return bind_with(*direct_method(product), false, product, site, spare_offset());
  }

 private:
  /// For the extents that its method refuses, the packed weights are followed by a plain copy.
  bool keeps_spare() const { return method_->may_refuse(typical_); }
  int64_t spare_offset() const { return round_up(method_->packed_bytes(typical_), 64); }
  View spare_view() const { return dense_view(typical_.right.type, typical_.right.shape); }

  /// Null if the method refuses.
  LaunchPointer bind_with(const Method& method, bool is_packed, Product product, const Site& site,
                          int64_t right_offset) const {
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Chain chain(site);
    Chain::Buffers inputs = {chain.converted(chain.input(0), method.factor_type()),
                             {product.right, 1, right_offset}};
    if (!is_packed) {
      const Buffer packed = chain.temporary(dense_view(DataType::uint8, {method.packed_bytes(product)}));
      chain.add({std::exchange(inputs[1], packed)}, packed,
                [&](const Site&) { return method.bind_packing(product); });
    }
    const bool takes_tail = method.has_epilogue() && spec_.inputs.size() == epilogue.first_extra_input() &&
                            method.can_apply(epilogue.tail);
    const bool writes_output =
        product.output.type == method.sum_type() || (takes_tail && method.can_write(product.output.type));
    const Buffer sum = chain.result(writes_output ? product.output.type : method.sum_type());
    if (!method.has_epilogue()) product.drop_epilogue();
    if (!takes_tail || !writes_output) product.tail = {};
    if (product.has_bias)
      inputs.push_back(chain.converted(chain.input(epilogue.bias_input()), method.sum_type()));
    if (product.has_residual)
      inputs.push_back(chain.converted(chain.input(epilogue.residual_input()), sum.view.type));

    product.left = inputs[0].view;
    product.output = sum.view;
    LaunchPointer launch = method.bind(product);
    if (!launch) return nullptr;
    chain.add(inputs, sum, [&](const Site&) { return std::move(launch); });
    if (product.tail.empty()) add_rest_of_epilogue(product, sum, chain);
    return chain.finish();
  }

  /// One pass for the tail, and for the terms that the method has not added.
  void add_rest_of_epilogue(const Product& done, const Buffer& sum, Chain& chain) const {
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Chain::Buffers terms = {sum};
    if (epilogue.has_bias && !done.has_bias) {
      Buffer& bias = terms.emplace_back(chain.input(epilogue.bias_input()));
      bias.view = {bias.view.type, sum.view.shape, Dims(sum.view.rank())};
      bias.view.strides[done.window ? 1 : sum.view.rank() - 1] = 1;
    }
    if (epilogue.has_residual && !done.has_residual) terms.push_back(chain.input(epilogue.residual_input()));
    const int added = static_cast<int>(terms.size()) - 1;
    if (added == 0 && epilogue.tail.empty()) return;

    Formula formula(ir::register_type(sum.view.type));
    int total = formula.operand(0);
    for (int term = 1; term <= added; ++term)
      total = formula.apply(ir::ScalarOp::add, total, formula.operand(term));
    chain.add_output(chain.inputs_from(epilogue.first_extra_input(), terms),
                     formula.giving(formula.then(total, epilogue.tail, added)));
  }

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
