#include "cpu/product/tail.h"

#include "cpu/product/activation.h"

namespace tenon::cpu {
namespace {

/// Its operands are the extras, then the output.
Nest positions_of(const Product& product) {
  std::vector<View> operands = product.extras;
  operands.push_back(product.output);
  return Nest::over(operands, other_axes({product.channel_axis(product.output)}, product.output.rank()));
}

}  // namespace

bool Tail::can_follow(const Product& product) {
  return product.extras.empty() || positions_of(product).axes.size() <= 1;
}

Tail::Tail(const Product& product, DataType sum_type)
    : sum_size_(byte_size(sum_type)), output_{1, 1, product.output.element_size()} {
  const DataType type = product.output.type;
  if (!product.tail.empty() && product.extras.empty() && sum_type == DataType::float32)
    activation_ = match_activation(product.tail);
  const bool only_stores = activation_ || product.tail.empty();
  if (only_stores && type == sum_type) return;

  if (sum_type == DataType::int32) requantizing_ = match_requantization(product);
  if (!requantizing_) {
    std::vector<DataType> inputs = types_of(product.extras);
    inputs.insert(inputs.begin(), sum_type);
    program_.emplace(only_stores ? ir::copy_program(sum_type) : product.tail, inputs, std::vector{type});
  }
  if (product.extras.empty()) return;
  const int channel_axis = product.channel_axis(product.output);
  const Nest::Axis rows = positions_of(product).take();
  output_.row_stride = rows.extent > 1 ? rows.strides.back() : product.output.shape[channel_axis];
  for (const View& extra : product.extras) {
    extras_.push_back({rows.strides[extras_.size()], extra.strides[channel_axis], extra.element_size()});
  }
}

void Tail::requantize(const RequantizingTail& tail, const ProductAddresses& addresses, int64_t start,
                      SumBlock block) const {
  const int64_t channel = (start + block.out_rows[0]) % output_.row_stride;
  for (int i = 0; i < Requantization::kTermCount; ++i) {
    const auto& [extra, bits] = tail.terms[i];
    const int64_t stride = extra < 0 ? 0 : extras_[extra].column_stride;
    block.terms[i] = {advance(extra < 0 ? &bits : addresses.extras[extra], 4 * channel * stride), 0, stride};
  }
  if (tail.residual >= 0)
    block.residual = static_cast<const uint8_t*>(addresses.extras[tail.residual]) + start;
  block.out = advance(addresses.output, start * output_.element_size);
  vector_kernels().requantize(block, tail.form);
}

void Tail::apply(const ProductAddresses& addresses, void* sums, int64_t sum_stride, int64_t start,
                 const int64_t* offsets, int64_t rows, int64_t columns) const {
  if (requantizing_) {
    return requantize(
        *requantizing_, addresses, start,
        {.sums = sums, .sum_stride = sum_stride, .out_rows = offsets, .rows = rows, .columns = columns});
  }
  if (!program_) return;
  TileRunner runner(*program_);
  for (int64_t first = 0, end = 1; first < rows; first = end++) {
    const int64_t stride = end < rows ? offsets[end] - offsets[first] : columns;
    while (end < rows && offsets[end] - offsets[end - 1] == stride) ++end;
    const int64_t offset = start + offsets[first];
    const Strided out{advance(addresses.output, offset * output_.element_size), stride, 1};
    runner.operand(0) =
        sums != nullptr ? Strided{advance(sums, first * sum_stride * sum_size_), sum_stride, 1} : out;
    for (size_t i = 0; i < extras_.size(); ++i) {
      const auto [row_stride, column_stride, size] = extras_[i];
      const int64_t at =
          offset / output_.row_stride * row_stride + offset % output_.row_stride * column_stride;
      runner.operand(i + 1) = {advance(addresses.extras[i], at * size),
                               stride / output_.row_stride * row_stride, column_stride};
    }
    runner.operand(extras_.size() + 1) = out;
    runner.run(end - first, columns);
  }
}

}  // namespace tenon::cpu
