#include "ir/program.h"

#include "base/format.h"

namespace tenon::ir {

std::string_view to_string(ScalarOp op) {
#define TENON_NAME(name, arity, domain) #name,
  static constexpr std::string_view kNames[] = {"operand", "literal", "cast", TENON_SCALAR_OPS(TENON_NAME)};
#undef TENON_NAME
  return kNames[static_cast<size_t>(op)];
}

int arity(ScalarOp op) {
#define TENON_ARITY(name, arity, domain) arity,
  static constexpr int kArities[] = {0, 0, 1, TENON_SCALAR_OPS(TENON_ARITY)};
#undef TENON_ARITY
  return kArities[static_cast<size_t>(op)];
}

DataType register_type(DataType type) {
  return is_floating(type) && type != DataType::float64 ? DataType::float32 : type;
}

DataType sum_type(DataType factor) {
  return factor == DataType::int8 || factor == DataType::uint8 ? DataType::int32 : register_type(factor);
}

bool is_unquantized(DataType type) { return is_floating(type) && bit_width(type) > 8; }

Program copy_program(DataType type) { return {{{ScalarOp::operand, register_type(type)}}, {0}}; }

std::optional<ScalarOp> sole_unary(const Program& program) {
  if (program.code.size() != 2 || program.results != std::vector{1}) return std::nullopt;
  const Instruction& load = program.code[0];
  const ScalarOp op = program.code[1].op;
  if (load.op != ScalarOp::operand || load.arguments[0] != 0 || arity(op) != 1) return std::nullopt;
  return op;
}

std::string to_string(const Program& program) {
  std::vector<int> reads(program.code.size());
  for (const Instruction& step : program.code) {
    for (int i = 0; i < arity(step.op); ++i) ++reads.at(step.arguments[i]);
  }
  for (const int result : program.results) ++reads.at(result);

  // Written as nested calls, with a name for whatever is read twice.
  std::string text;
  std::vector<std::string> terms;
  for (const Instruction& step : program.code) {
    if (step.op == ScalarOp::operand) {
      terms.push_back(format("x{}", step.arguments[0]));
    } else if (step.op == ScalarOp::literal) {
      terms.push_back(is_floating(step.type) ? format("{:.7g}", step.real) : format("{}", step.integer));
    } else {
      std::vector<std::string_view> arguments(arity(step.op));
      for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = terms.at(step.arguments[i]);
      std::string call = format(
          "{}({})", step.op == ScalarOp::cast ? to_string(step.type) : to_string(step.op), join(arguments));
      if (reads[terms.size()] > 1) {
        text += format("t{} = {}; ", terms.size(), call);
        call = format("t{}", terms.size());
      }
      terms.push_back(std::move(call));
    }
  }
  std::vector<std::string_view> results(program.results.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = terms[program.results[i]];
  return text + join(results);
}

}  // namespace tenon::ir
