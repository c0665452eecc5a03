#include "cpu/formula.h"

namespace tenon::cpu {

int Formula::append(const ir::Instruction& instruction) {
  code_.push_back(instruction);
  return static_cast<int>(code_.size()) - 1;
}

int Formula::then(int first, const ir::Program& program, int shift) {
  if (program.empty()) return first;
  const auto base = static_cast<int>(code_.size());
  for (ir::Instruction instruction : program.code) {
    if (instruction.op != ir::ScalarOp::operand) {
      for (int& argument : instruction.arguments) argument += base;
    } else if (instruction.arguments[0] == 0) {
      instruction = {ir::ScalarOp::cast, instruction.type, {first}};
    } else {
      instruction.arguments[0] += shift;
    }
    append(instruction);
  }
  return base + program.results[0];
}

}  // namespace tenon::cpu
