#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {
namespace {

/// With more channels a convolution fills vector units as it is, and the copy into patches is not worth it.
constexpr int64_t kMostChannels = 4;

}  // namespace

Value* patches_as_matmul(Rewriter& rewriter, Node& node) {
  const auto* conv = node.as<Conv>();
  if (!conv || conv->groups != 1 || node.inputs.size() != 2) return nullptr;
  const Window& window = conv->window;
  const int count = static_cast<int>(window.size.size());
  Value* image = node.inputs[0];
  if (window.strides != window.size || element_count(window.size) == 1 ||
      window.dilations != Dims(count, 1) || window.pads_before != Shape(count, 0) ||
      window.pads_after != Shape(count, 0) || image->shape[1].bounds().max > kMostChannels) {
    return nullptr;
  }

  // [N, C, rows, height, columns, width] becomes [N, rows, columns, C * height * width].
  const Shape& output = node.output()->shape;
  Shape split{output[0], image->shape[1]};
  Shape patches{output[0]};
  Axes order(2 * count + 2, 0);
  order[count + 1] = 1;
  Axes channels_first{0, count + 1};
  for (int i = 0; i < count; ++i) {
    image = rewriter.slice(image, i + 2, 0, output[i + 2] * window.size[i]);
    split.insert(split.end(), {output[i + 2], window.size[i]});
    patches.push_back(output[i + 2]);
    order[i + 1] = 2 * i + 2;
    order[count + i + 2] = 2 * i + 3;
    channels_first.push_back(i + 1);
  }
  patches.push_back(image->shape[1] * element_count(window.size));
  Value* rows = rewriter.reshape(rewriter.permute(rewriter.reshape(image, split), order), patches);
  Value* filter = transposed(rewriter, rewriter.reshape(node.inputs[1], {output[1], patches.back()}));
  return rewriter.permute(rewriter.matmul(rows, filter), channels_first);
}

}  // namespace tenon::passes
