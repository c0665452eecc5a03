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
        method_(is_packed_once_ ? word_method(typical_) : nullptr) {
    if (is_packed_once_ && !method_) method_ = onednn_method(typical_);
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
  bool keeps_spare() const { return method_->may_refuse(); }
  int64_t spare_offset() const { return round_up(method_->packed_bytes(typical_), 64); }
  View spare_view() const { return dense_view(typical_.right.type, typical_.right.shape); }

  /// Null if the method refuses.
  LaunchPointer bind_with(const Method& method, bool is_packed, Product product, const Site& site,
                          int64_t right_offset) const {
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Chain chain(site);
    Chain::Buffers inputs = {readable_left(method, product, chain), {product.right, 1, right_offset}};
    if (!is_packed) {
      const Buffer packed = chain.temporary(dense_view(DataType::uint8, {method.packed_bytes(product)}));
      chain.add({std::exchange(inputs[1], packed)}, packed,
                [&](const Site&) { return method.bind_packing(product); });
    }
    product.left = inputs[0].view;
    const DataType sum_type = method.sum_type();
    if (!method.has_epilogue()) product.drop_epilogue();
    product.has_residual &= product.output.type == sum_type || method.can_add(product.output.type);
    const Chain::Buffers extras = complete_tail(product, sum_type, chain);

    const bool finishes = method.can_finish(product);
    const bool can_hold_sums = product.output.type == sum_type && product.is_dense(product.output);
    const Buffer sum =
        finishes || can_hold_sums ? chain.output() : chain.temporary(product.dense(product.output, sum_type));
    if (product.has_bias) inputs.push_back(chain.converted(chain.input(epilogue.bias_input()), sum_type));
    if (product.has_residual)
      inputs.push_back(chain.converted(chain.input(epilogue.residual_input()), sum.view.type));
    Chain::Buffers terms = {sum};
    Chain::Buffers& with_extras = finishes ? inputs : terms;
    with_extras.insert(with_extras.end(), extras.begin(), extras.end());
    ir::Program later;
    if (!finishes) {
      later = std::exchange(product.tail, {});
      product.extras = {};
    }

    product.output = sum.view;
    LaunchPointer launch = method.bind(product);
    if (!launch) return nullptr;
    chain.add(inputs, sum, [&](const Site&) { return std::move(launch); });
    if (!later.empty() || sum.operand < 0)
      chain.add_output(terms, later.empty() ? ir::copy_program(sum_type) : later);
    return chain.finish();
  }

  static Buffer readable_left(const Method& method, const Product& product, Chain& chain) {
    if (method.can_read(product)) return chain.converted(chain.input(0), method.factor_type());
    View padded = product.left;
    int64_t& channels = padded.shape[product.channel_axis(padded)];
    channels = round_up(channels, method.channel_multiple());
    Buffer copy = chain.temporary(product.dense(padded, method.factor_type()));
    copy.view.shape = product.left.shape;
    chain.add_copy(chain.input(0), copy);
    return copy;
  }

  /// Makes the product's tail also add the terms that its method will not, and gives its extras.
  Chain::Buffers complete_tail(Product& product, DataType sum_type, const Chain& chain) const {
    const ir::Epilogue& epilogue = *epilogue_of(spec_.op);
    Chain::Buffers terms;
    if (epilogue.has_bias && !product.has_bias) {
      Buffer& bias = terms.emplace_back(chain.input(epilogue.bias_input()));
      bias.view = {bias.view.type, product.output.shape, Dims(product.output.rank())};
      bias.view.strides[product.channel_axis(bias.view)] = 1;
    }
    if (epilogue.has_residual && !product.has_residual)
      terms.push_back(chain.input(epilogue.residual_input()));
    const int added = static_cast<int>(terms.size());

    Formula formula(sum_type);
    int total = formula.operand(0);
    for (int term = 1; term <= added; ++term)
      total = formula.apply(ir::ScalarOp::add, total, formula.operand(term));
    product.tail = added == 0 ? epilogue.tail : formula.giving(formula.then(total, epilogue.tail, added));
    terms = chain.inputs_from(epilogue.first_extra_input(), terms);
    for (const Buffer& term : terms) product.extras.push_back(term.view);
    return terms;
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

View Product::dense(const View& view, DataType type) const {
  View ranked = view;
  for (int axis = 0; axis < view.rank(); ++axis) ranked.strides[axis] = view.rank() + 1 - axis;
  ranked.strides[channel_axis(view)] = 1;
  return dense_like(ranked, type);
}

bool Product::is_dense(const View& view) const {
  const Dims wanted = dense(view, view.type).strides;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != wanted[axis]) return false;
  }
  return true;
}

std::shared_ptr<const native::Kernel> compile_product(const native::KernelSpec& spec,
                                                      ir::SymbolValues typical,
                                                      const std::shared_ptr<ThreadPool>& pool) {
  return std::make_shared<ProductKernel>(spec, typical, pool);
}

}  // namespace tenon::cpu
