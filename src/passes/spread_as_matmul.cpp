#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

Value* spread_as_matmul(Rewriter& rewriter, Node& node) {
  const auto* conv = node.as<ConvTranspose>();
  if (!conv || !rewriter.options().spreads_by_matmul || conv->groups != 1 || node.inputs.size() != 2)
    return nullptr;
  const Window& window = conv->window;
  const int count = static_cast<int>(window.size.size());
  Value* image = node.inputs[0];
  Value* filter = node.inputs[1];
  if (window.strides != window.size || window.dilations != Dims(count, 1) ||
      window.pads_before != Shape(count, 0))
    return nullptr;

  // [N, rows, columns, height, width, M] becomes [N, M, rows, height, columns, width].
  Axes channels_last = identity_order(count + 2);
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  Value* pixels = rewriter.permute(image, channels_last);
  Value* taps = rewriter.permute(filter, channels_last);
  Shape split(pixels->shape.begin(), pixels->shape.end() - 1);
  split.insert(split.end(), taps->shape.begin() + 1, taps->shape.end());
  Axes order{0, 2 * count + 1};
  for (int i = 1; i <= count; ++i) {
    if (node.output()->shape[i + 1] != split[i] * split[count + i]) return nullptr;
    order.insert(order.end(), {i, count + i});
  }
  Value* columns = rewriter.reshape(taps, {taps->shape[0], product(std::span(taps->shape).subspan(1))});
  return rewriter.permute(rewriter.reshape(rewriter.matmul(pixels, columns), split), order);
}

}  // namespace tenon::passes
