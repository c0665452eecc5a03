#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// Repeats what views, concatenations and gathers do to the rows of one tensor on the numbers of those rows.
class Shuffle {
 public:
  explicit Shuffle(Rewriter& rewriter) : rewriter_(rewriter) {}

  /// The row of `source` that each run of a row's length in `x` is; null if `x` is anything else.
  Value* row_numbers(Value* x) {
    const Node& node = *x->producer;
    if (--budget_ < 0 || x->rank() == 0) return nullptr;
    if (node.as<MatMul>() || node.as<Norm>()) return numbered(x);
    if (const auto* gather = node.as<Gather>()) {
      const bool takes_rows =
          gather->sources == Axes{-1, x->rank() - 1} && node.inputs[1]->type == DataType::int64 &&
          x->shape.back() == node.inputs[0]->shape.back() && unbroadcast(node.inputs[1])->shape.back() == 1;
      if (!takes_rows || !adopt(node.inputs[0])) return nullptr;
      copy_count += 1;
      return rewriter_.broadcast(unbroadcast(node.inputs[1]), in_rows(x->shape));
    }
    if (!keeps_rows(node)) return nullptr;

    Values inputs;
    for (Value* input : node.inputs) {
      inputs.push_back(row_numbers(input));
      if (!inputs.back()) return nullptr;
    }
    if (x->shape.back().divisor() % width_ != 0) return nullptr;
    if (node.as<Concat>()) copy_count += static_cast<int>(inputs.size());
    return rewriter_.emit(node.op, std::move(inputs), DataType::int64, in_rows(x->shape));
  }

  Value* source = nullptr;
  int copy_count = 0;

 private:
  static bool keeps_rows(const Node& node) {
    const int last = node.output()->rank() - 1;
    return node.as<Concat>() || node.as<Reshape>() || (is_view(node.op) && axis_before(node, last) == last);
  }

  bool adopt(Value* rows) {
    rows = rows_of(rows);
    width_ = rows->shape.back().constant().value_or(0);
    const bool is_dense = rows->producer->as<MatMul>() || rows->producer->as<Norm>();
    const Value* earlier = std::exchange(source, rows);
    return is_dense && width_ > 0 && !rewriter_.is_weight(rows) && (!earlier || earlier == rows);
  }

  Value* numbered(Value* x) {
    if (!adopt(x)) return nullptr;
    const Shape shape = in_rows(x->shape);
    return rewriter_.reshape(rewriter_.iota(product(shape)), shape);
  }

  Shape in_rows(Shape shape) const {
    shape.back() = floor_div(shape.back(), width_);
    return shape;
  }

  Rewriter& rewriter_;
  int64_t width_ = 0;
  int budget_ = 64;
};

/// Whether `x` is a product that nothing else reads, and whose rows are no cheaper to move than its input's.
bool takes_gather(const Rewriter& rewriter, const Value* x) {
  const Node& node = *x->producer;
  if (!node.as<MatMul>() || rewriter.uses(x) != 1) return false;
  const Product product(node);
  return product.right->rank() == 2 && !product.residual && product.tail.empty() &&
         is_less(product.shape.back(), product.left->shape.back()) == 0;
}

Value* gathered_rows(Rewriter& rewriter, Value* x, Value* numbers) {
  const Extent& width = x->shape.back();
  Value* rows = reshaped(rewriter, x, {product(std::span(x->shape).first(x->rank() - 1)), width});
  const Extent count = product(numbers->shape);
  return rewriter.gather(rows, {rewriter.reshape(numbers, {count, 1})}, {-1, 1}, {count, width});
}

}  // namespace

Value* shuffle_as_gather(Rewriter& rewriter, Node& node) {
  const bool is_copying_reshape = node.as<Reshape>() && !is_strided(node.output());
  if ((!node.as<Concat>() && !is_copying_reshape) || !is_floating(node.output()->type)) return nullptr;
  Shuffle shuffle(rewriter);
  Value* numbers = shuffle.row_numbers(node.output());
  // A lone reshape is one copy either way, but only a gather can move before a product.
  if (!numbers || (shuffle.copy_count == 0 && !takes_gather(rewriter, shuffle.source))) return nullptr;
  return gathered_rows(rewriter, shuffle.source, numbers);
}

Value* gather_before_product(Rewriter& rewriter, Node& node) {
  const auto* gather = node.as<Gather>();
  if (!gather || gather->sources != Axes{-1, 1} || node.output()->rank() != 2) return nullptr;
  Value* rows = node.inputs[0];
  Value* numbers = unbroadcast(node.inputs[1]);
  const bool keeps_all = node.output()->shape == rows->shape && numbers->shape == Shape{rows->shape[0], 1};
  if (!keeps_all || rewriter.uses(rows) != 1 || !takes_gather(rewriter, rows_of(rows))) return nullptr;
  Product product(*rows_of(rows)->producer);
  product.left = gathered_rows(rewriter, product.left, numbers);
  product.shape = rows->shape;
  return product.build(rewriter);
}

}  // namespace tenon::passes
