#include "passes/live_rows.h"

#include "passes/match.h"
#include "passes/separable.h"

namespace tenon::passes {
namespace {

constexpr RowAxes kHeadRows{0, 2};
constexpr RowAxes kMaskColumns{0, 3};

/// The mask of a non-causal attention, if that only tells keys apart.
Value* key_mask_of(const Node& node) {
  const auto* attention = node.as<Attention>();
  if (!attention || attention->causal_offset || node.inputs.size() < 4) return nullptr;
  Value* mask = unbroadcast(node.inputs[3]);
  const Shape& keys = node.inputs[1]->shape;
  return mask->shape == Shape{keys[0], 1, 1, keys[2]} && keys[2].bounds().max > 1 ? mask : nullptr;
}

/// Whether the results of a program are known once one operand is zero, and the others finite.
bool is_decided_by_zero(const Program& program, int operand) {
  std::vector<std::optional<Number>> known;
  for (const Instruction& step : program.code) {
    const auto argument = [&](int i) { return known[step.arguments.at(i)]; };
    const auto type_of = [&](int i) { return register_type(program.code[step.arguments.at(i)].type); };
    std::array<Number, 3> numbers;
    bool has_all = step.op != ScalarOp::operand;
    for (int i = 0; i < arity(step.op); ++i) {
      has_all = has_all && argument(i);
      numbers.at(i) = argument(i).value_or(Number{});
    }

    std::optional<Number> result;
    if (step.op == ScalarOp::literal) {
      result = {step.real, step.integer};
    } else if (has_all) {
      result = step.op == ScalarOp::cast ? convert(numbers[0], type_of(0), step.type)
                                         : compute(step.op, type_of(arity(step.op) - 1), numbers);
    } else if (step.op == ScalarOp::select && argument(0)) {
      result = argument(numbers[0].integer != 0 ? 1 : 2);
    } else if ((step.op == ScalarOp::operand && step.arguments[0] == operand) ||
               (step.op == ScalarOp::mul && (argument(0) == Number{} || argument(1) == Number{}))) {
      result = Number{};
    }
    known.push_back(result);
  }
  return std::ranges::all_of(program.results, [&](int result) { return known[result].has_value(); });
}

/// Whether that input of a Pointwise or of a tail decides the result where it is zero.
bool is_weighting(const Node& node, size_t input) {
  const int index = static_cast<int>(input);
  if (const auto* pointwise = node.as<Pointwise>()) return is_decided_by_zero(pointwise->program, index);
  if (const auto* norm = node.as<Norm>()) return index > 0 && is_decided_by_zero(norm->tail, index);
  const auto* matmul = node.as<MatMul>();
  if (!matmul || (matmul->epilogue.moments && input + 1 == node.inputs.size())) return false;
  const int extra = index - static_cast<int>(matmul->epilogue.first_extra_input());
  return extra >= 0 && is_decided_by_zero(matmul->epilogue.tail, extra + 1);
}

/// Goes backwards through the graph, asking of each value whether its readers need more than its live rows.
class Finder {
 public:
  std::optional<LiveRows> run(const Graph& graph) {
    std::unordered_set<const Node*> variable;
    const auto follows_input = [&](const Value* x) { return variable.contains(x->producer); };
    for (const auto& node : graph.nodes) {
      if (is_opaque(node->op)) return std::nullopt;
      const bool is_heavy = epilogue_of(node->op) || node->as<Attention>() || node->as<Norm>();
      if (is_heavy || std::ranges::any_of(node->inputs, [&](const Value* x) { return is_late(x); }))
        late_.insert(node.get());
      if (node->as<Input>() || std::ranges::any_of(node->inputs, follows_input)) variable.insert(node.get());
      if (!found_.key_mask) found_.key_mask = key_mask_of(*node);
    }
    // A mask that the caller cannot set is all zeros in practice.
    if (!found_.key_mask || is_late(found_.key_mask) || !follows_input(found_.key_mask)) return std::nullopt;

    batch_ = found_.key_mask->shape[0];
    length_ = found_.key_mask->shape[3];
    demand(found_.key_mask, std::nullopt);
    for (const Port& port : graph.outputs) demand(port.value, std::nullopt);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) visit(**node);
    const auto is_attention = [](const auto& entry) { return entry.first->template as<Attention>(); };
    return std::ranges::any_of(found_.region, is_attention) ? std::optional(std::move(found_)) : std::nullopt;
  }

 private:
  /// Per input: its live rows, or nothing for all of it.
  using Demands = std::vector<std::optional<RowAxes>>;

  /// What is not late can be computed before anything is packed.
  bool is_late(const Value* value) const { return late_.contains(value->producer); }

  void demand(const Value* value, std::optional<RowAxes> rows) {
    const auto [entry, is_new] = demands_.emplace(value->producer, rows);
    if (entry->second != rows) entry->second.reset();
  }

  void visit(const Node& node) {
    std::optional<RowAxes> rows = demands_[&node];
    // Indices and conditions are left out, so that none is ever left unwritten.
    for (const auto& output : node.outputs) {
      if (output->is_observed || !(is_view(node.op) || is_floating(output->type))) rows.reset();
    }
    std::optional<Demands> inputs = rows ? row_by_row(node, *rows) : std::nullopt;
    if (rows && inputs) {
      found_.region[&node] = *rows;
    } else {
      inputs = as_exit(node);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool may_be_packed = inputs && (found_.region.contains(&node) || is_late(node.inputs[i]));
      const std::optional<RowAxes> read = may_be_packed ? (*inputs)[i] : std::nullopt;
      demand(node.inputs[i], read);
      if (read) found_.reads[{&node, i}] = *read;
    }
  }

  std::optional<Demands> row_by_row(const Node& node, RowAxes rows) const {
    if (node.as<Attention>()) {
      if (rows != kHeadRows || key_mask_of(node) != found_.key_mask) return std::nullopt;
      return Demands{rows, rows, rows, kMaskColumns};
    }
    const auto batches = separable_along(node, rows.batch);
    const auto positions = separable_along(node, rows.position);
    if (!batches || !positions) return std::nullopt;
    Demands inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<int> batch = (*batches)[i];
      const std::optional<int> position = (*positions)[i];
      if (batch && position) inputs[i] = {*batch, *position};
    }
    return inputs;
  }

  /// For a node whose whole result is needed, yet is the same whatever its inputs hold in dead rows.
  std::optional<Demands> as_exit(const Node& node) {
    if (!late_.contains(&node)) return std::nullopt;
    if (key_mask_of(node) == found_.key_mask)
      return Demands{std::nullopt, kHeadRows, kHeadRows, std::nullopt};

    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Shape& shape = node.inputs[i]->shape;
      Value* stored = unbroadcast(node.inputs[i]);
      for (int axis = 1; axis < std::ssize(shape) && shape[0] == batch_; ++axis) {
        if (shape[axis] != length_) continue;
        const auto* slice = node.as<Slice>();
        if (slice && node.output()->shape[axis].bounds().max == 1) {
          if (std::ranges::count(found_.positions, slice->starts[axis]) == 0)
            found_.positions.push_back(slice->starts[axis]);
          return Demands{RowAxes{0, axis}};
        }
        Shape per_row(shape.size(), 1);
        per_row[0] = batch_;
        per_row[axis] = length_;
        if (stored->shape != per_row || is_late(stored) || !is_weighting(node, i)) continue;
        std::optional<Demands> inputs = row_by_row(node, {0, axis});
        if (inputs) found_.weights.push_back(stored);
        return inputs;
      }
    }
    return std::nullopt;
  }

  LiveRows found_;
  Extent batch_;
  Extent length_;
  std::unordered_set<const Node*> late_;
  std::unordered_map<const Node*, std::optional<RowAxes>> demands_;
};

}  // namespace

std::optional<LiveRows> find_live_rows(const Graph& graph) { return Finder().run(graph); }

}  // namespace tenon::passes
