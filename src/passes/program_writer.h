#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tenon::passes {

/// Composes programs. Instructions are named by their index in the program being written.
class ProgramWriter {
 public:
  ProgramWriter() = default;
  /// For a tail: instruction 0 loads operand 0, which is the kernel's own result.
  explicit ProgramWriter(DataType result_type);

  int write(const Instruction& instruction);
  /// Each value becomes one input however often it is loaded, and a uniform constant becomes a literal.
  int load(Value* value);
  /// Copies a program whose operands are the given instructions, and gives its results.
  std::vector<int> write(const Program& program, const std::vector<int>& operands);
  /// Copies a tail, which may be empty, over the instruction `first` and the values `extras`.
  int write_tail(const Program& tail, int first, const Values& extras);

  /// Whether devices take a program of this size.
  bool fits(size_t output_count) const;
  const Values& inputs() const { return inputs_; }
  Program finish(std::vector<int> results) const { return {code_, std::move(results)}; }

 private:
  std::vector<Instruction> code_;
  Values inputs_;
  std::vector<int> loads_;
  int first_input_ = 0;
};

}  // namespace tenon::passes
