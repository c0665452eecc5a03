#include <algorithm>

#include "passes/products.h"
#include "passes/program_writer.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

struct Tail {
  Program program;
  Values extras;
};

/// `tail`, whose operand 0 has the type `first`, followed by `node`, which reads its result through `chain`.
std::optional<Tail> extend(Rewriter& rewriter, DataType first, const Tail& tail, const ViewChain& chain,
                           const Node& node, const Value* link) {
  ProgramWriter writer(first);
  const int earlier = writer.write_tail(tail.program, 0, tail.extras);
  std::vector<int> operands;
  for (Value* input : node.inputs) {
    Value* extra = input == link ? nullptr : rewind(rewriter, chain, input);
    if (extra && extra != input && !is_strided(extra)) return std::nullopt;
    operands.push_back(extra ? writer.load(extra) : earlier);
  }
  const std::vector<int> results = writer.write(node.as<Pointwise>()->program, operands);
  if (!writer.fits(1)) return std::nullopt;
  // A change of storage type needs no program.
  if (results[0] == 0 && writer.inputs().empty()) return Tail{};
  return Tail{writer.finish(results), writer.inputs()};
}

Value* fuse_into(Rewriter& rewriter, const ViewChain& chain, const Node& node, const Value* link) {
  const Node& kernel = *chain.base->producer;
  const DataType type = node.output()->type;
  const DataType factor_type = kernel.inputs[0]->type;
  if (is_floating(factor_type) && (!is_floating(type) || register_type(type) != register_type(factor_type)))
    return nullptr;

  if (const auto* norm = kernel.as<Norm>()) {
    std::optional<Tail> tail =
        extend(rewriter, factor_type, {norm->tail, {kernel.inputs.begin() + 1, kernel.inputs.end()}}, chain,
               node, link);
    if (!tail) return nullptr;
    tail->extras.insert(tail->extras.begin(), kernel.inputs[0]);
    return rewriter.emit(Norm{norm->axis_count, norm->epsilon, norm->centered, tail->program}, tail->extras,
                         type, chain.base->shape);
  }
  Product product(kernel);
  if (product.residual && product.residual->type != type) product.demote_residual();
  const std::optional<Tail> tail =
      extend(rewriter, sum_type(factor_type), {product.tail, product.extras}, chain, node, link);
  if (!tail) return nullptr;
  product.tail = tail->program;
  product.extras = tail->extras;
  product.type = type;
  return product.build(rewriter);
}

}  // namespace

Value* fuse_tail(Rewriter& rewriter, Node& node) {
  if (!node.as<Pointwise>() || node.outputs.size() != 1) return nullptr;
  for (Value* input : node.inputs) {
    const ViewChain chain = chain_of(input);
    const Node& kernel = *chain.base->producer;
    if ((!kernel.as<Norm>() && !epilogue_of(kernel.op)) || !chain.is_invertible() ||
        !is_private(rewriter, chain, node) || rewriter.is_weight(chain.base) ||
        (node.is_pinned_fp32 && !kernel.is_pinned_fp32)) {
      continue;
    }
    if (Value* fused = fuse_into(rewriter, chain, node, input)) return replay(rewriter, chain, fused);
  }
  return nullptr;
}

Value* fuse_dequantization(Rewriter& rewriter, Node& node) {
  // A scale that is broadcast to a dynamic shape is no weight itself.
  const auto is_activation = [&](Value* input) { return !rewriter.is_weight(chain_of(input).base); };
  if (!node.as<Pointwise>() || std::ranges::count_if(node.inputs, is_activation) != 1) return nullptr;
  const Node& kernel = *chain_of(*std::ranges::find_if(node.inputs, is_activation)).base->producer;
  if (!epilogue_of(kernel.op) || bit_width(kernel.inputs[0]->type) != 8) return nullptr;
  // Codes are the least to store, so whoever reads them decodes them.
  return bit_width(kernel.output()->type) > 8 ? fuse_tail(rewriter, node) : nullptr;
}

}  // namespace tenon::passes
