#include "passes/storage_plan.h"

#include <algorithm>
#include <cmath>

#include "ir/fold.h"
#include "passes/match.h"

namespace tenon::passes {
namespace {

/// Well inside float16's range, since such constants are added to and multiplied by others.
constexpr double kLargeNumber = 5e3;

enum class Source : uint8_t { indices, floating_input, activation };

struct Facts {
  Source source = Source::indices;
  bool is_weight = false;
  /// It holds a mask's fill or a long sum, and so may whatever is computed from it.
  bool is_large = false;
  bool has_wide_reader = false;
  bool has_narrow_reader = false;
  bool is_copied_out = false;     ///< Part of it is an output, which needs a copy in any type.
  bool has_other_reader = false;  ///< One that takes either type.
};

bool is_large(double number) { return std::isfinite(number) && std::abs(number) >= kLargeNumber; }

bool is_large(const Constant& constant) {
  const Tensor& tensor = constant.value;
  if (constant.is_refittable || !is_floating(tensor.type()) || tensor.size() > kMaxFoldedElements)
    return false;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_large(load(tensor, i).real)) return true;
  }
  return false;
}

/// Whether the program may make a large number of moderate ones. A wide integer counts as large, unless it is
/// a sum of codes that the program `dequantizes`.
bool can_grow(const Program& program, bool dequantizes = false) {
  std::vector<bool> is_big;
  for (const Instruction& step : program.code) {
    const auto operand = [&](int i) { return i < arity(step.op) && is_big[step.arguments.at(i)]; };
    switch (step.op) {
      case ScalarOp::literal: is_big.push_back(is_large(step.real)); break;
      case ScalarOp::exp:
      case ScalarOp::pow:
      case ScalarOp::sinh:
      case ScalarOp::cosh: is_big.push_back(true); break;
      case ScalarOp::mul:
        is_big.push_back(step.arguments[0] == step.arguments[1] || operand(0) || operand(1));
        break;
      case ScalarOp::cast:
        is_big.push_back(operand(0) ||
                         (!dequantizes && bit_width(program.code[step.arguments[0]].type) > 16));
        break;
      case ScalarOp::div: is_big.push_back(operand(0)); break;
      // The operations from sqrt onwards that are not named above shrink or bound their operand.
      default: is_big.push_back(step.op < ScalarOp::sqrt && (operand(0) || operand(1) || operand(2)));
    }
    if (step.type == DataType::boolean) is_big.back() = false;
  }
  return std::any_of(program.results.begin(), program.results.end(),
                     [&](int result) { return is_big[result]; });
}

bool makes_large(const Node& node) {
  const auto is_total = [](Reduction kind) { return kind == Reduction::sum || kind == Reduction::product; };
  if (const auto* constant = node.as<Constant>()) return is_large(*constant);
  if (const auto* pointwise = node.as<Pointwise>()) return can_grow(pointwise->program);
  if (const auto* norm = node.as<Norm>()) return can_grow(norm->tail);
  if (const auto* epilogue = epilogue_of(node.op)) {
    const auto is_scaling = [](const Instruction& step) {
      return step.op == ScalarOp::mul && is_floating(step.type);
    };
    return can_grow(epilogue->tail, bit_width(node.inputs[0]->type) == 8 &&
                                        std::ranges::any_of(epilogue->tail.code, is_scaling));
  }
  if (const auto* reduce = node.as<Reduce>()) return is_total(reduce->kind);
  if (const auto* pool = node.as<Pool>()) return is_total(pool->kind);
  if (const auto* scatter = node.as<Scatter>()) return is_total(scatter->combine.value_or(Reduction::max));
  return node.as<Scan>() != nullptr;
}

class Planner {
 public:
  /// Forwards: what each value follows from.
  void describe(Rewriter& rewriter, const Node& node) {
    Facts facts{.is_large = makes_large(node)};
    const size_t factors = factor_count(node);
    // These leave results of a moderate size whatever they read.
    const size_t first_passed =
        node.as<Attention>() || node.as<Softmax>() ? node.inputs.size() : (node.as<Norm>() ? 1 : factors);
    Source factor_source = Source::indices;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Facts& input = facts_[node.inputs[i]];
      facts.source = std::max(facts.source, input.source);
      facts.is_large |= i >= first_passed && input.is_large;
      if (i < factors) factor_source = std::max(factor_source, input.source);
    }
    if (factor_source != Source::indices) {
      facts.source = Source::activation;
      if (node.inputs[0]->type == DataType::float32 && !node.is_pinned_fp32 && !reads_cache(node)) {
        plan.products.insert(&node);
      }
    }
    if (node.as<Input>() || is_opaque(node.op)) facts = {Source::floating_input};
    if (node.as<Gather>() && facts_[node.inputs[0]].is_weight && node.inputs[0]->rank() > 1)
      facts.source = Source::activation;
    for (const auto& output : node.outputs) {
      facts.is_weight = rewriter.is_weight(output.get());
      Facts& stored = facts_[output.get()] = facts;
      // Quantized activations are still activations.
      if (facts.is_weight ||
          (!is_floating(output->type) &&
           (node.inputs.empty() || output->type == DataType::boolean || bit_width(output->type) > 8))) {
        stored = {.is_weight = facts.is_weight, .is_large = facts.is_large && is_floating(output->type)};
      }
    }
  }

  void add_port(Value* value) {
    const ViewChain chain = chain_of(value);
    Facts& facts = facts_[chain.base];
    (chain.has<Slice>() ? facts.is_copied_out : facts.has_wide_reader) = true;
    facts.has_other_reader = true;
  }

  /// Backwards: the node's outputs have met all their readers.
  void decide(const Node& node) {
    if (is_view(node.op)) {
      const Facts& view = facts_[node.output()];
      Facts& input = facts_[node.inputs[0]];
      input.has_wide_reader |= view.has_wide_reader;
      input.has_narrow_reader |= view.has_narrow_reader;
      input.has_other_reader |= view.has_other_reader || node.output()->is_observed;
      return;
    }
    const bool is_fixed = node.as<Input>() || is_opaque(node.op) || node.is_pinned_fp32;
    for (const auto& output : node.outputs) {
      const Facts& facts = facts_[output.get()];
      if (output->type != DataType::float32 || is_fixed || facts.is_weight || facts.has_wide_reader) continue;
      const bool is_safe = facts.source == Source::activation && !facts.is_large &&
                           (!facts.is_copied_out || facts.has_narrow_reader);
      if (is_safe || (!facts.has_other_reader && !output->is_observed)) plan.values.insert(output.get());
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<bool> is_narrow = reads_narrow(node, i);
      Facts& input = facts_[node.inputs[i]];
      input.has_wide_reader |= is_narrow == false;
      input.has_narrow_reader |= is_narrow == true;
      input.has_other_reader |= !is_narrow;
    }
  }

  StoragePlan plan;

 private:
  /// Attention of new queries over keys that the caller holds. Narrowing the whole cache in every step would
  /// move more bytes than it saves.
  bool reads_cache(const Node& node) {
    if (!node.as<Attention>() || facts_[node.inputs[0]].source != Source::activation) return false;
    const Node* keys = chain_of(node.inputs[1]).base->producer;
    return (keys->as<Concat>() ? chain_of(keys->inputs[0]).base->producer : keys)->as<Input>() != nullptr;
  }

  /// Nothing where either type will do.
  std::optional<bool> reads_narrow(const Node& node, size_t input) const {
    if (input < factor_count(node)) return plan.products.contains(&node);
    if (input < carried_count(node)) return plan.values.contains(node.output());
    // Scores lose too much in 16 bits: their differences are exponentiated.
    const bool needs_wide = node.is_pinned_fp32 || is_opaque(node.op) || node.as<Attention>() ||
                            node.as<Softmax>() || node.as<ArgReduce>();
    return needs_wide ? std::optional(false) : std::nullopt;
  }

  std::unordered_map<const Value*, Facts> facts_;
};

}  // namespace

size_t factor_count(const Node& node) {
  if (node.as<Attention>()) return 3;
  return epilogue_of(node.op) ? 2 : 0;
}

size_t carried_count(const Node& node) {
  if (node.as<Concat>()) return node.inputs.size();
  if (node.as<Scatter>()) return 2;
  return node.as<Gather>() ? 1 : 0;
}

StoragePlan plan_storage(Graph& graph, const Options& options) {
  Planner planner;
  survey(graph, options, [&](Rewriter& rewriter, Node& node) { planner.describe(rewriter, node); });
  for (const Port& port : graph.outputs) planner.add_port(port.value);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) planner.decide(**node);
  return std::move(planner.plan);
}

}  // namespace tenon::passes
