#include <unordered_set>

#include "passes/folded_norm.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

constexpr int64_t kLongestRow = 2048;
/// Leaves room in a tail for what folding adds.
constexpr size_t kMostExtras = 3;

std::optional<Gain> gain_of(const Node& node) {
  const Program& tail = node.as<Norm>()->tail;
  Gain gain;
  if (tail.empty()) return gain;
  const Instruction* step = &tail.code[tail.results[0]];
  const auto peel = [&](ScalarOp op, Value*& extra) {
    // Rounding on the way is only lost.
    while (step->op == ScalarOp::cast && is_floating(step->type)) step = &tail.code[step->arguments[0]];
    for (int side = 0; step->op == op && side < 2; ++side) {
      const Instruction& load = tail.code[step->arguments.at(side)];
      if (load.op != ScalarOp::operand || load.arguments[0] == 0) continue;
      extra = node.inputs[load.arguments[0]];
      step = &tail.code[step->arguments.at(1 - side)];
      return;
    }
  };
  peel(ScalarOp::add, gain.beta);
  peel(ScalarOp::mul, gain.gamma);
  while (step->op == ScalarOp::cast && is_floating(step->type)) step = &tail.code[step->arguments[0]];
  return step->op == ScalarOp::operand && step->arguments[0] == 0 ? std::optional(gain) : std::nullopt;
}

class FoldPlanner {
 public:
  void describe(Rewriter& rewriter, Node& node) {
    for (const auto& output : node.outputs) {
      if (rewriter.is_weight(output.get())) weights_.insert(output.get());
      if (output->is_observed) add_reader(output.get(), nullptr);
    }
    if (node.as<Gather>()) tables_.insert(chain_of(node.inputs[0]).base);
    if (node.as<Reshape>() && rows_of(node.output()) != node.output()) return;
    for (Value* input : node.inputs) add_reader(input, &node);
  }

  /// Null stands for the caller.
  void add_reader(Value* value, const Node* reader) {
    if (const Node* producer = rows_of(value)->producer; producer->as<Norm>())
      readers_[producer].push_back(reader);
  }

  void try_to_fold(const Node& node) {
    const auto* norm = node.as<Norm>();
    if (!norm || norm->axis_count != 1 || node.is_pinned_fp32 || bit_width(node.inputs[0]->type) != 16)
      return;
    const int64_t count = node.output()->shape.back().constant().value_or(0);
    Node& producer = *rows_of(node.inputs[0])->producer;
    const std::optional<Gain> gain = gain_of(node);
    const auto can_read = [&](const Node* reader) {
      return reader && is_suitable(*reader) && !folds.contains(reader) &&
             !tables_.contains(chain_of(reader->inputs[1]).base) &&
             Product(*reader).extras.size() <= kMostExtras &&
             (rows_of(reader->inputs[0]) != node.output() || reader->inputs[0]->type == node.inputs[0]->type);
    };
    const std::vector<const Node*>& readers = readers_[&node];
    if (!gain || count % kMomentColumns != 0 || count > kLongestRow || !is_suitable(producer) ||
        !is_row_weight(gain->gamma) || !is_row_weight(gain->beta) ||
        !std::all_of(readers.begin(), readers.end(), can_read)) {
      return;
    }
    for (const Node* reader : readers) folds[reader] = {&node, *gain};
    if (std::exchange(epilogue_of(producer.op)->stores_moments, true)) return;
    Shape shape = producer.output()->shape;
    shape.back() = 2 * count / kMomentColumns;
    producer.outputs.push_back(
        std::make_unique<Value>(Value{DataType::float32, std::move(shape), &producer}));
    producer.origins.insert(producer.origins.end(), node.origins.begin(), node.origins.end());
  }

  std::unordered_map<const Node*, FoldedNorm> folds;  ///< By reader.

 private:
  bool is_suitable(const Node& node) const {
    if (!node.as<MatMul>() || node.is_pinned_fp32 || weights_.contains(node.inputs[0])) return false;
    const Product product(node);
    const auto is_aligned = [](const Extent& extent) { return extent != 0 && extent.divisor() % 8 == 0; };
    const Shape& shape = product.right->shape;
    return weights_.contains(product.right) && is_floating(product.right->type) &&
           bit_width(product.right->type) == 16 && shape.size() == 2 && is_aligned(shape[0]) &&
           is_aligned(shape[1]) && (!product.bias || weights_.contains(product.bias));
  }

  bool is_row_weight(Value* extra) const {
    return !extra || (weights_.contains(unbroadcast(extra)) &&
                      product(unbroadcast(extra)->shape) == extra->shape.back() &&
                      unbroadcast(extra)->shape.back() == extra->shape.back());
  }

  std::unordered_set<const Value*> weights_;
  std::unordered_set<const Value*> tables_;  ///< Folding into a tied embedding would keep it twice.
  std::unordered_map<const Node*, std::vector<const Node*>> readers_;
};

}  // namespace

void fold_norms(Graph& graph, const Options& options) {
  if (!options.folds_norms) return;
  FoldPlanner planner;
  survey(graph, options, [&](Rewriter& rewriter, Node& node) { planner.describe(rewriter, node); });
  for (const Port& port : graph.outputs) planner.add_reader(port.value, nullptr);
  for (const auto& node : graph.nodes) planner.try_to_fold(*node);
  edit_in_place(graph, [&](Builder& builder, Node& node) {
    const auto fold = planner.folds.find(&node);
    if (fold != planner.folds.end()) read_folded_norm(builder, node, fold->second);
  });
}

}  // namespace tenon::passes
