#include <cmath>

#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// Adding any score to a fill this low leaves the fill.
constexpr double kAbsorbingFill = -1e30;
/// A key whose score is replaced by this gets no weight, unless the whole row is replaced.
constexpr double kNegligibleFill = -1e4;
constexpr size_t kLongestPath = 12;

bool keeps_matrices(const Node& node) {
  if (!node.as<Reshape>()) return false;
  const Shape& from = node.inputs[0]->shape;
  const Shape& to = node.output()->shape;
  return from.size() >= 2 && to.size() >= 2 && std::equal(from.end() - 2, from.end(), to.end() - 2);
}

/// A node between the first product and the softmax, and which of its inputs is the scores.
struct Step {
  const Node* node = nullptr;
  size_t input = 0;
};

bool passes_scores(const Node& node, size_t input) {
  if (keeps_matrices(node) || is_floating_cast(node)) return true;
  if (const auto scaled = as_scaled(node)) return scaled->value == node.inputs[input] && scaled->factor > 0;
  const std::optional<ScalarOp> op = operation_of(node);
  if (op == ScalarOp::select)
    return input > 0 && uniform(node.inputs[3 - input]).value_or(0) <= kNegligibleFill;
  if (op == ScalarOp::max) return uniform(node.inputs[1 - input]).value_or(0) <= kAbsorbingFill;
  return op == ScalarOp::add || (op == ScalarOp::sub && input == 0);
}

/// The product of two activations that `scores` come from. `path` gets the steps, the last one first.
const Node* find_product(Rewriter& rewriter, const Value* scores, std::vector<Step>& path) {
  const Node& node = *scores->producer;
  if (node.as<MatMul>())
    return node.inputs.size() == 2 && !rewriter.is_weight(node.inputs[1]) ? &node : nullptr;
  for (size_t input = 0; input < node.inputs.size() && path.size() < kLongestPath; ++input) {
    if (!passes_scores(node, input)) continue;
    path.push_back({&node, input});
    if (const Node* found = find_product(rewriter, node.inputs[input], path)) return found;
    path.pop_back();
  }
  return nullptr;
}

/// Replays the path on a mask that starts as zero, which turns it into scale * product + mask.
class ScoreTerms {
 public:
  explicit ScoreTerms(Rewriter& rewriter) : rewriter_(rewriter) {}

  double scale = 1;
  Value* mask = nullptr;

  /// False if no mask has the step's effect. `is_alone` says that no other step masks.
  bool add(const Step& step, bool is_alone) {
    const Node& node = *step.node;
    const std::optional<ScalarOp> op = operation_of(node);
    if (const auto scaled = as_scaled(node)) {
      scale *= scaled->factor;
      if (mask) mask = rewriter_.apply(ScalarOp::mul, {mask, number(scaled->factor)});
    } else if (node.as<Reshape>()) {
      if (mask) mask = reshaped(rewriter_, mask, node.output()->shape);
    } else if (op == ScalarOp::select) {
      double fill = uniform(node.inputs[3 - step.input]).value_or(0);
      if (fill > kAbsorbingFill && !is_alone) return false;
      fill = std::min(fill, kAbsorbingFill);
      Values operands{node.inputs[0], number(fill), number(fill)};
      operands[step.input] = mask ? mask : number(0);
      mask = rewriter_.apply(ScalarOp::select, operands);
    } else if (!is_floating_cast(node)) {
      Value* term = rewriter_.cast(node.inputs[1 - step.input], DataType::float32);
      if (mask || op != ScalarOp::add)
        term = rewriter_.apply(op.value_or(ScalarOp::add), {mask ? mask : number(0), term});
      mask = term;
    }
    return true;
  }

 private:
  Value* number(double value) { return rewriter_.scalar(DataType::float32, value); }

  Rewriter& rewriter_;
};

/// The softmax that `weights` come from, through casts, reshapes and a guard that turns NaN into 0.
Node* find_softmax(const Rewriter& rewriter, Value* weights, Attention& op, bool& is_shared) {
  int expected_uses = 1;
  for (size_t step = 0; step < kLongestPath; ++step) {
    is_shared |= rewriter.uses(weights) != std::exchange(expected_uses, 1);
    Node& node = *weights->producer;
    if (const auto* softmax = node.as<Softmax>()) {
      return softmax->axis == weights->rank() - 1 && !softmax->logarithm ? &node : nullptr;
    }
    const Node* test =
        operation_of(node) == ScalarOp::select ? made_by(node.inputs[0], ScalarOp::is_nan) : nullptr;
    if (test && test->inputs[0] == node.inputs[2] && uniform(node.inputs[1], Search::arrays) == 0) {
      op.zeroes_masked_rows = true;
      expected_uses = 2;
    } else if (!keeps_matrices(node) && !is_floating_cast(node)) {
      break;
    }
    weights = node.inputs.back();
  }
  return nullptr;
}

/// The batch and heads: as the model had them before it merged them, where that can be seen.
Shape batch_and_heads(const Node& product, const std::vector<Step>& path) {
  const Value* query = product.inputs[0];
  std::vector<const Value*> candidates{query};
  for (const Step& step : path) candidates.push_back(step.node->output());
  if (keeps_matrices(*query->producer)) candidates.push_back(query->producer->inputs[0]);
  for (const Value* candidate : candidates) {
    if (candidate->rank() == 4) return {candidate->shape[0], candidate->shape[1]};
  }
  const auto leading = std::span(query->shape).first(query->rank() - 2);
  if (leading.size() < 2) return {ir::product(leading), 1};
  return {ir::product(leading.first(leading.size() - 1)), leading.back()};
}

}  // namespace

Value* recognize_attention(Rewriter& rewriter, Node& node) {
  if (!node.as<MatMul>() || node.inputs.size() != 2) return nullptr;
  Attention op;
  bool is_shared = false;
  Node* softmax = find_softmax(rewriter, node.inputs[0], op, is_shared);
  if (!softmax || !softmax->notes.empty()) return nullptr;
  const auto miss = [&](const char* reason) {
    softmax->notes.push_back(std::string("not fused as attention: ") + reason);
    return nullptr;
  };

  std::vector<Step> path;
  const Node* product = find_product(rewriter, softmax->inputs[0], path);
  if (!product) return miss("its input is no scaled and masked product of two activations");
  is_shared |= rewriter.uses(product->output()) != 1;
  int mask_count = 0;
  for (const Step& step : path) {
    is_shared |= rewriter.uses(step.node->output()) != 1;
    mask_count += step.node->inputs.size() > 1 && !as_scaled(*step.node) ? 1 : 0;
  }
  if (is_shared) return miss("its scores or weights are also read elsewhere");
  Value* query = product->inputs[0];
  Value* key = transposed(rewriter, product->inputs[1]);
  Value* value = node.inputs[1];
  if (query->type != value->type) return miss("the queries and the values differ in type");
  if (key->rank() != query->rank() || value->rank() != node.output()->rank())
    return miss("its batches share keys or values");
  if (!fits_attention_kernel(rewriter.options(), query) ||
      !fits_attention_kernel(rewriter.options(), value)) {
    return miss("the kernel does not take heads of this width or type");
  }

  ScoreTerms terms(rewriter);
  for (auto step = path.rbegin(); step != path.rend(); ++step) {
    if (!terms.add(*step, mask_count == 1))
      return miss("it fills masked scores with a value that other masks can rival");
  }
  op.scale = terms.scale;
  const Shape leading = batch_and_heads(*product, path);
  const auto in_heads = [&](Value* x) {
    return reshaped(rewriter, x, {leading[0], leading[1], x->shape[x->rank() - 2], x->shape.back()});
  };
  Value* mask = terms.mask ? in_heads(rewriter.broadcast(terms.mask, softmax->output()->shape)) : nullptr;
  return rewriter.attention(in_heads(query), in_heads(key), in_heads(value), mask, op);
}

}  // namespace tenon::passes
