// Products on AVX-512's dot-product instructions, which multiply four bytes or two bfloat16 in each lane.
// Taken as 32-bit words along the summed axis, the factors are gathered and packed just as floats are.

#include <algorithm>

#include "cpu/formula.h"
#include "cpu/instruction_sets.h"
#include "cpu/product/direct.h"
#include "cpu/product/tail.h"

namespace tenon::cpu {
namespace {

int64_t per_word(DataType type) { return 4 / byte_size(type); }

int summed_axis_of_right(const Product& product) {
  return product.window && !product.window->is_transposed ? 1 : 0;
}

/// The right factor becomes dense.
Product in_words(Product product) {
  const int64_t count = per_word(product.left.type);
  const int summed = product.channel_axis(product.left);
  for (int64_t& stride : product.left.strides) stride /= count;
  product.left.strides[summed] = 1;
  product.left.shape[summed] = divide_up(product.left.shape[summed], count);
  product.left.type = DataType::float32;
  int64_t& depth = product.right.shape[summed_axis_of_right(product)];
  depth = divide_up(depth, count);
  product.right = dense_like(product.right, DataType::float32);
  return product;
}

/// The chain's input, with zeros after it up to `extent` along one axis.
Chain::Buffer zero_padded(Chain& chain, int axis, int64_t extent) {
  Chain::Buffer input = chain.input(0);
  if (input.view.shape[axis] == extent) return input;
  Dims shape = input.view.shape;
  shape[axis] = extent;
  Chain::Buffer padded = chain.temporary(dense_view(input.view.type, shape));
  Formula zero(input.view.type);
  chain.add({}, padded, zero.giving(zero.integer(0)));
  chain.add_copy(input, padded.viewed_as({input.view.type, input.view.shape, padded.view.strides}));
  return padded;
}

class WordMethod final : public Method {
 public:
  explicit WordMethod(DataType type) : type_(type) {}

  std::string tactic() const override { return own_tactic("direct", type_, type_); }
  DataType factor_type() const override { return type_; }
  DataType sum_type() const override { return ir::sum_type(type_); }

  bool can_read(const Product& product) const override {
    Dims strides = product.left.strides;
    const int summed = product.channel_axis(product.left);
    strides[summed] = product.left.shape[summed];
    return std::ranges::all_of(strides, [&](int64_t stride) { return stride % per_word(type_) == 0; });
  }
  int64_t channel_multiple() const override { return per_word(type_); }
  bool can_finish(const Product& product) const override { return Tail::can_follow(product); }

  int64_t packed_bytes(const Product& product) const override {
    return Arrangement(in_words(product), DataType::float32, false).panels.bytes();
  }

  LaunchPointer bind_packing(const Product& product) const override {
    const Product words = in_words(product);
    const int64_t count = per_word(type_);
    const int summed = summed_axis_of_right(product);
    Chain chain({product.pool, {product.right}, {{DataType::float32}}});
    const Chain::Buffer source = zero_padded(chain, summed, words.right.shape[summed] * count);
    // Both get a last axis for the parts of a word.
    View from = source.view;
    from.shape = words.right.shape;
    from.shape.push_back(count);
    from.strides.push_back(from.strides[summed]);
    from.strides[summed] *= count;
    View to{from.type, from.shape, words.right.strides};
    for (int64_t& stride : to.strides) stride *= count;
    to.strides.push_back(1);

    const Chain::Buffer joined = chain.temporary(words.right);
    chain.add_copy(source.viewed_as(from), joined.viewed_as(to));
    Arrangement(words, DataType::float32, false).add_packing(chain, joined);
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override {
    const Product words = in_words(product);
    return bind_blocked(product, Arrangement(words, DataType::float32, false).blocked(words, *this));
  }

 private:
  DataType type_;
};

}  // namespace

std::unique_ptr<Method> word_method(const Product& typical) {
  const DataType type = typical.left.type;
  const bool is_native = type == DataType::bfloat16
                             ? has_instructions(dnnl_cpu_isa_avx512_core_bf16)
                             : type == DataType::uint8 && typical.right.type == DataType::int8 &&
                                   has_instructions(dnnl_cpu_isa_avx512_core_vnni);
  // oneDNN has the kernels for AMX, which is several times faster.
  if (!is_native || has_instructions(dnnl_cpu_isa_avx512_core_amx)) return nullptr;
  if (!typical.window && typical.right.rank() != 2) return nullptr;
  const int64_t depth = typical.left.shape[typical.channel_axis(typical.left)] / typical.groups;
  // Zero weights cancel whatever pads a row of integers, but not a NaN.
  const bool can_pad = !is_floating(type) && typical.groups == 1;
  return can_pad || depth % per_word(type) == 0 ? std::make_unique<WordMethod>(type) : nullptr;
}

}  // namespace tenon::cpu
