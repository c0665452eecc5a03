#include "passes/program_writer.h"

#include "passes/match.h"

namespace tenon::passes {
namespace {

constexpr size_t kMostOperands = 16;
/// Bounds the work of each fusion, so that a long chain takes linear time.
constexpr size_t kMostInstructions = 96;

}  // namespace

ProgramWriter::ProgramWriter(DataType result_type) : code_(copy_program(result_type).code), first_input_(1) {}

int ProgramWriter::write(const Instruction& instruction) {
  code_.push_back(instruction);
  return static_cast<int>(code_.size()) - 1;
}

int ProgramWriter::load(Value* value) {
  const DataType type = register_type(value->type);
  if (const auto number = uniform_number(value))
    return write({ScalarOp::literal, type, {}, number->real, number->integer});
  const int index = static_cast<int>(std::find(inputs_.begin(), inputs_.end(), value) - inputs_.begin());
  if (index == std::ssize(inputs_)) {
    inputs_.push_back(value);
    loads_.push_back(write({ScalarOp::operand, type, {first_input_ + index}}));
  }
  return loads_[index];
}

std::vector<int> ProgramWriter::write(const Program& program, const std::vector<int>& operands) {
  std::vector<int> places;
  places.reserve(program.code.size());
  for (Instruction step : program.code) {
    for (int i = 0; i < arity(step.op); ++i) step.arguments.at(i) = places[step.arguments.at(i)];
    places.push_back(step.op == ScalarOp::operand ? operands[step.arguments[0]] : write(step));
  }
  std::vector<int> results = program.results;
  for (int& result : results) result = places[result];
  return results;
}

int ProgramWriter::write_tail(const Program& tail, int first, const Values& extras) {
  std::vector<int> operands{first};
  for (Value* extra : extras) operands.push_back(load(extra));
  return tail.empty() ? first : write(tail, operands)[0];
}

bool ProgramWriter::fits(size_t output_count) const {
  return first_input_ + inputs_.size() + output_count <= kMostOperands && code_.size() <= kMostInstructions;
}

}  // namespace tenon::passes
