#pragma once

#include <vector>

#include "ir/program.h"

namespace tenon::cpu {

/// Writes the small programs that kernels are composed of. Values are indices of instructions.
class Formula {
 public:
  /// Every value has this register type.
  explicit Formula(DataType type) : type_(type) {}

  int operand(int index) { return append({ir::ScalarOp::operand, type_, {index}}); }
  int real(double value) { return append({ir::ScalarOp::literal, type_, {}, value}); }
  int integer(int64_t value) {
    return is_floating(type_) ? real(static_cast<double>(value))
                              : append({ir::ScalarOp::literal, type_, {}, 0, value});
  }
  int apply(ir::ScalarOp op, int a, int b = 0) { return append({op, type_, {a, b}}); }
  /// The result of `program`, where operand 0 is `first` and operand i is this one's operand `i + shift`.
  /// An empty program gives `first`.
  int then(int first, const ir::Program& program, int shift);

  ir::Program giving(int result) const { return {code_, {result}}; }

 private:
  int append(const ir::Instruction& instruction);

  DataType type_;
  std::vector<ir::Instruction> code_;
};

}  // namespace tenon::cpu
