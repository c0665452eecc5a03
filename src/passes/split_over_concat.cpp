#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {
namespace {

/// Whether a Pointwise after `part` needs no kernel of its own.
bool absorbs_pointwise(Rewriter& rewriter, Value* part) {
  if (rewriter.is_weight(unbroadcast(part))) return true;
  const ViewChain chain = chain_of(part);
  const Node& producer = *chain.base->producer;
  return chain.is_invertible() && rewriter.uses(part) == 1 && rewriter.uses(chain.base) == 1 &&
         (producer.as<Pointwise>() || producer.as<Norm>() || epilogue_of(producer.op));
}

}  // namespace

Value* split_over_concat(Rewriter& rewriter, Node& node) {
  if (!node.as<Pointwise>() || node.outputs.size() != 1) return nullptr;
  for (Value* whole : node.inputs) {
    const auto* concat = whole->producer->as<Concat>();
    if (!concat || rewriter.is_weight(whole) || !is_private(rewriter, {whole}, node)) continue;
    // Then a part that is a weight stays one.
    const bool has_weight_operands = std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value* operand) {
      return operand == whole || rewriter.is_weight(unbroadcast(operand));
    });
    const Values& parts = whole->producer->inputs;
    if (!has_weight_operands || !std::all_of(parts.begin(), parts.end(), [&](Value* part) {
          return absorbs_pointwise(rewriter, part);
        })) {
      continue;
    }

    Values results;
    Slice slice{Shape(whole->rank(), 0), Shape(whole->rank(), 1)};
    for (Value* part : parts) {
      Values operands;
      for (Value* operand : node.inputs) {
        operands.push_back(operand == whole ? part : sliced(rewriter, operand, slice, part->shape));
      }
      results.push_back(rewriter.emit(node.op, operands, node.output()->type, part->shape));
      slice.starts[concat->axis] = slice.starts[concat->axis] + part->shape[concat->axis];
    }
    return rewriter.concat(results, concat->axis);
  }
  return nullptr;
}

}  // namespace tenon::passes
