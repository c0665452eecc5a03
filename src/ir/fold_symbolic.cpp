#include <unordered_map>

#include "ir/fold.h"
#include "ir/ratio.h"

namespace tenon::ir {
namespace {

using Elements = std::vector<Ratio>;
using InputElements = std::function<std::optional<std::vector<Extent>>(const Value*)>;

Elements ratios_of(const std::vector<Extent>& extents) {
  Elements elements;
  for (const Extent& extent : extents) elements.push_back({extent});
  return elements;
}

/// Whether folding an integer node would have left it as it is: a source, or a broadcast or cast of one.
bool is_folded_form(const Node& node) {
  return node.inputs.empty() || node.as<Broadcast>() ||
         (node.inputs.size() == 1 && node.inputs[0]->producer->as<FromExtents>());
}

class SymbolicFolder {
 public:
  SymbolicFolder(bool is_deep, const InputElements& input_elements)
      : is_deep_(is_deep), input_elements_(input_elements) {}

  const Extent& condition() const { return condition_; }

  /// Null if they are unknown.
  const Elements* elements(const Value* value, int depth) {
    auto found = memo_.find(value);
    if (found == memo_.end()) found = memo_.emplace(value, fold(value, depth)).first;
    const std::optional<Elements>& known = found->second;
    return known ? &*known : nullptr;
  }

 private:
  std::optional<Elements> fold(const Value* value, int depth) {
    const Node& node = *value->producer;
    const bool is_open = depth == 0 || is_deep_ || is_floating(value->type) || is_folded_form(node);
    if (!is_open || depth > (is_deep_ ? 256 : 16) || node.outputs.size() != 1) return std::nullopt;
    // A float of 16 bits rounds where its program does not say so.
    if (register_type(value->type) != value->type) return std::nullopt;
    const auto dims =
        small_dims(value->shape, node.inputs.empty() ? kMaxFoldedElements : kMaxSymbolicElements);
    if (!dims) return std::nullopt;
    if (const auto* source = node.as<FromExtents>()) return ratios_of(source->elements);
    if (node.as<Input>()) {
      const auto extents = input_elements_(value);
      return extents ? std::optional(ratios_of(*extents)) : std::nullopt;
    }
    if (const auto tensor = known_tensor(value)) return of_tensor(*tensor);
    if (!is_view(node.op) && !node.as<Pointwise>() && !node.as<Reduce>() && !node.as<Concat>() &&
        !node.as<Gather>()) {
      return std::nullopt;
    }

    std::vector<const Elements*> inputs;
    for (const Value* input : node.inputs) {
      inputs.push_back(elements(input, depth + 1));
      if (!inputs.back()) return std::nullopt;
    }
    if (const auto* pointwise = node.as<Pointwise>())
      return run(pointwise->program, inputs, element_count(*dims));
    if (node.as<Reduce>()) return reduce(node, *inputs[0], *dims);
    const auto sources = element_sources(node);
    if (!sources) return std::nullopt;
    Elements result;
    for (const ElementSource& source : *sources) result.push_back((*inputs[source.input])[source.index]);
    return result;
  }

  static std::optional<Elements> of_tensor(const Tensor& tensor) {
    Elements result;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const auto ratio = ratio_of(load(tensor, i), tensor.type());
      if (!ratio) return std::nullopt;
      result.push_back(*ratio);
    }
    return result;
  }

  std::optional<Ratio> step(const Program& program, const Instruction& instruction,
                            const Elements& registers) {
    if (instruction.op == ScalarOp::literal)
      return ratio_of({instruction.real, instruction.integer}, instruction.type);
    Elements operands;
    for (int i = 0; i < arity(instruction.op); ++i)
      operands.push_back(registers[instruction.arguments.at(i)]);
    const DataType from = program.code[instruction.arguments.at(operands.size() - 1)].type;
    return compute(instruction.op, from, instruction.type, operands, condition_);
  }

  std::optional<Elements> run(const Program& program, const std::vector<const Elements*>& inputs,
                              int64_t count) {
    Elements result;
    for (int64_t element = 0; element < count; ++element) {
      Elements registers;
      for (const Instruction& instruction : program.code) {
        const std::optional<Ratio> next = instruction.op == ScalarOp::operand
                                              ? (*inputs[instruction.arguments[0]])[element]
                                              : step(program, instruction, registers);
        if (!next) return std::nullopt;
        registers.push_back(*next);
      }
      result.push_back(registers[program.results[0]]);
    }
    return result;
  }

  std::optional<Elements> reduce(const Node& node, const Elements& input, const Dims& dims) {
    const Reduction kind = node.as<Reduce>()->kind;
    const DataType type = node.output()->type;
    const auto input_dims = constant_dims(node.inputs[0]->shape);
    const bool has_identity = kind == Reduction::sum || kind == Reduction::product;
    if (!input_dims || kind == Reduction::mean || (input.empty() && !has_identity)) return std::nullopt;
    Elements totals(element_count(dims), Ratio{kind == Reduction::product ? 1 : 0});
    std::vector<bool> has_started(totals.size());
    size_t index = 0;
    for (const int64_t target : reduction_targets(*input_dims, dims)) {
      std::optional<Ratio> next = input[index++];
      if (has_started[target])
        next = compute(combining_op(kind), type, type, std::array{totals[target], *next}, condition_);
      if (!next) return std::nullopt;
      totals[target] = *next;
      has_started[target] = true;
    }
    return totals;
  }

  bool is_deep_;
  const InputElements& input_elements_;
  Extent condition_ = 1;
  std::unordered_map<const Value*, std::optional<Elements>> memo_;
};

}  // namespace

std::optional<SymbolicElements> fold_symbolic(const Value* value, bool is_deep,
                                              const InputElements& input_elements) {
  if (is_floating(value->type) || !small_dims(value->shape, kMaxFoldedElements)) return std::nullopt;
  SymbolicFolder folder(is_deep, input_elements);
  const Elements* elements = folder.elements(value, 0);
  if (!elements) return std::nullopt;
  SymbolicElements result{.condition = folder.condition()};
  for (const Ratio& ratio : *elements) result.elements.push_back(ratio.numerator);
  return result;
}

}  // namespace tenon::ir
