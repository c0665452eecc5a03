#include <limits>

#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

bool fits_attention_kernel(const Options& options, const Value* heads) {
  const int64_t width = heads->shape.back().constant().value_or(0);
  return is_unquantized(heads->type) && heads->type != DataType::float64 && width > 0 &&
         width <= options.max_attention_head;
}

Value* decompose_attention(Rewriter& rewriter, Node& node) {
  const auto* op = node.as<Attention>();
  if (!op || (fits_attention_kernel(rewriter.options(), node.inputs[0]) &&
              fits_attention_kernel(rewriter.options(), node.inputs[2]))) {
    return nullptr;
  }
  Value* query = node.inputs[0];
  const Extent batch = query->shape[0];
  const Extent heads = query->shape[1];
  const Extent rows = query->shape[2];
  const Extent groups = node.inputs[1]->shape[1];
  const Extent keys = node.inputs[1]->shape[2];
  const DataType type = register_type(query->type);
  const auto number = [&](double value) { return rewriter.scalar(type, value); };
  // The query heads of a group are further rows, so that keys and values need no repeating.
  const auto grouped = [&](Value* x) {
    return reshaped(rewriter, x, {batch, groups, floor_div(heads, groups) * rows, x->shape[3]});
  };

  Value* scores = rewriter.emit(MatMul{}, {grouped(query), transposed(rewriter, node.inputs[1])}, type,
                                {batch, groups, floor_div(heads, groups) * rows, keys});
  scores = rewriter.apply(ScalarOp::mul,
                          {rewriter.reshape(scores, {batch, heads, rows, keys}), number(op->scale)});
  if (node.inputs.size() > 3) scores = rewriter.apply(ScalarOp::add, {scores, node.inputs[3]});
  if (op->causal_offset) {
    Value* last_key = rewriter.apply(ScalarOp::add, {rewriter.reshape(rewriter.iota(rows), {rows, 1}),
                                                     rewriter.from_extents({*op->causal_offset}, {})});
    scores = rewriter.apply(ScalarOp::select,
                            {rewriter.apply(ScalarOp::less_equal, {rewriter.iota(keys), last_key}), scores,
                             number(-std::numeric_limits<double>::infinity())});
  }
  Value* weights = rewriter.softmax(scores, {3});
  weights->producer->notes.emplace_back(
      "not fused as attention: the kernel does not take heads of this width or type");
  if (op->zeroes_masked_rows) {
    weights =
        rewriter.apply(ScalarOp::select, {rewriter.apply(ScalarOp::is_nan, {weights}), number(0), weights});
  }
  return rewriter.matmul(grouped(rewriter.cast(weights, query->type)), node.inputs[2]);
}

}  // namespace tenon::passes
