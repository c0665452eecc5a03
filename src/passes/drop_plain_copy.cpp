#include <algorithm>

#include "passes/rules.h"

namespace tenon::passes {

Value* drop_plain_copy(Rewriter& /*rewriter*/, Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  if (!pointwise || node.inputs.size() != 1 || node.outputs.size() != 1) return nullptr;
  const Value& result = *node.output();
  const auto keeps_value = [&](const Instruction& instruction) {
    return instruction.op == ScalarOp::operand ||
           (instruction.op == ScalarOp::cast && instruction.type == result.type);
  };
  const bool is_plain = node.inputs[0]->type == result.type && is_floating(result.type) &&
                        std::ranges::all_of(pointwise->program.code, keeps_value);
  return is_plain ? node.inputs[0] : nullptr;
}

}  // namespace tenon::passes
