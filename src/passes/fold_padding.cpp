#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {

Value* fold_padding(Rewriter& rewriter, Node& node) {
  if (!node.as<Conv>()) return nullptr;
  const Node& padded = *node.inputs[0]->producer;
  const auto* concat = padded.as<Concat>();
  if (!concat || concat->axis < 2) return nullptr;

  Conv conv = *node.as<Conv>();
  Extent& before = conv.window.pads_before[concat->axis - 2];
  Extent& after = conv.window.pads_after[concat->axis - 2];
  if (before.bounds().min < 0 || after.bounds().min < 0) return nullptr;
  Value* image = nullptr;
  for (Value* part : padded.inputs) {
    if (uniform(part, Search::arrays) == 0) {
      Extent& pad = image ? after : before;
      pad = pad + part->shape[concat->axis];
    } else if (std::exchange(image, part)) {
      return nullptr;
    }
  }
  if (!image) return nullptr;
  Values inputs = node.inputs;
  inputs[0] = image;
  return rewriter.emit(std::move(conv), std::move(inputs), node.output()->type, node.output()->shape);
}

}  // namespace tenon::passes
