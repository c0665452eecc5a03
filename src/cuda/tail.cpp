#include "cuda/tail.h"

#include <algorithm>

namespace tenon::cuda {
namespace {

using ir::ScalarOp;

std::string operand_expression(const Tail& tail, int operand) {
  const int input = operand - (tail.takes_value ? 1 : 0);
  if (input < 0) return "values[i]";
  if (input < std::ssize(tail.inputs)) return format("fetched.input{}[i]", input);
  return input == std::ssize(tail.inputs) ? "statistics.mean" : "statistics.scale";
}

std::string expression(const ir::Instruction& instruction, const Tail& tail, bool is_coarse) {
  const std::string_view type = register_name(instruction.type);
  const int first = instruction.arguments[0];
  switch (instruction.op) {
    case ScalarOp::operand: return operand_expression(tail, first);
    case ScalarOp::literal:
      return is_floating(instruction.type)
                 ? real_literal(instruction.real)
                 : format("{}({:#x}ull)", type, static_cast<uint64_t>(instruction.integer));
    case ScalarOp::cast:
      return format("scalar::widen(scalar::narrow<{}>(scalar::convert<{}>(v{})))",
                    type_name(instruction.type), type, first);
    default: break;
  }
  std::vector<std::string> arguments(ir::arity(instruction.op));
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = format("v{}", instruction.arguments.at(i));
  const bool has_quick_form = instruction.op == ScalarOp::gelu || instruction.op == ScalarOp::gelu_tanh ||
                              instruction.op == ScalarOp::sigmoid;
  const bool is_quick = is_coarse && has_quick_form && instruction.type == DataType::float32;
  return format("{}::{}({})", is_quick ? "quick" : "scalar", instruction.op, join(arguments));
}

}  // namespace

Tail Tail::of(const native::KernelSpec& spec, const ir::Program& program, size_t first_input,
              const AxisGroups& groups) {
  Tail tail{program.empty() ? ir::copy_program(ir::register_type(spec.outputs[0].type)) : program};
  for (size_t i = first_input; i < spec.inputs.size(); ++i) tail.inputs.emplace_back(spec, i, groups);
  for (size_t i = 0; i < tail.program.results.size(); ++i)
    tail.outputs.emplace_back(spec, spec.inputs.size() + i, groups);
  return tail;
}

Tail Tail::of_product(const native::KernelSpec& spec) {
  const AxisGroups groups = product_groups(spec);
  Tail tail = of(spec, epilogue_program(spec), spec.inputs.size(), groups);
  tail.takes_statistics = ir::epilogue_of(spec.op)->moments.has_value();
  for (const native::Operand& operand : epilogue_operands(spec))
    tail.inputs.emplace_back(2 + tail.inputs.size(), operand, groups);
  return tail;
}

void Tail::write(SourceWriter& writer, int width) const {
  writer.constant("kWidth", width);
  writer.constant("kFetchesOnlyWeights",
                  !takes_statistics &&
                      std::all_of(inputs.begin(), inputs.end(), [](const Access& a) { return a.is_weight; }));
  writer.line("struct Fetched {{");
  for (size_t i = 0; i < inputs.size(); ++i)
    writer.line("  Pack<{}, kWidth> input{};", type_name(inputs[i].type), i);
  writer.line("}};\nINLINE Fetched fetch(const Params& p, Index row, Index column) {{\n  return {{");
  for (const Access& input : inputs) writer.line("    {},", writer.load(input, width));
  writer.line("  }};\n}}\ntemplate <class Values>");
  writer.line(
      "INLINE float2 finish(const Params& p, Index row, Index column, const Values& values, const Fetched& "
      "fetched, Statistics statistics = {{}}) {{");
  for (size_t i = 0; i < outputs.size(); ++i)
    writer.line("  {} result{}[kWidth];", register_name(outputs[i].type), i);
  writer.line("  UNROLL for (int i = 0; i < kWidth; ++i) {{");
  const bool is_coarse = std::all_of(outputs.begin(), outputs.end(), [](const Access& a) {
    return bit_width(a.type) <= 16 && is_floating(a.type);
  });
  for (size_t i = 0; i < program.code.size(); ++i) {
    writer.line("    const {} v{} = {};", register_name(program.code[i].type), i,
                expression(program.code[i], *this, is_coarse));
  }
  for (size_t i = 0; i < outputs.size(); ++i) writer.line("    result{}[i] = v{};", i, program.results[i]);
  writer.line("  }}");
  for (size_t i = 0; i < outputs.size(); ++i)
    writer.line("  {};", writer.store(outputs[i], width, format("result{}", i)));
  writer.line("  float2 moments = {{}};");
  writer.line(
      "  UNROLL for (const float x : result0) moments = {{moments.x + x, fmaf(x, x, moments.y)}};\n  return "
      "moments;\n}}");
}

bool uses_moments(const native::KernelSpec& spec) {
  const ir::Epilogue& epilogue = *ir::epilogue_of(spec.op);
  return epilogue.stores_moments || epilogue.moments;
}

void write_moments(SourceWriter& writer, const native::KernelSpec& spec) {
  const ir::Epilogue& epilogue = *ir::epilogue_of(spec.op);
  const ir::RowMoments moments = epilogue.moments.value_or(ir::RowMoments{});
  writer.constant("kTakesMoments", epilogue.moments.has_value());
  writer.constant("kStoresMoments", epilogue.stores_moments);
  writer.constant("kMomentRuns", static_cast<int>(moments.count / ir::kMomentColumns));
  writer.constant("kIsCentered", moments.centered);
  writer.constant("kEpsilon", real_literal(moments.epsilon));
  writer.line("INLINE float* moments_in(const Params& p) {{ return {}; }}",
              epilogue.moments ? writer.pointer(spec.inputs.size() - 1) : "nullptr");
  writer.line("INLINE float* moments_out(const Params& p) {{ return {}; }}",
              epilogue.stores_moments ? writer.pointer(spec.inputs.size() + 1) : "nullptr");
  writer.include("moments");
}

AxisGroups product_groups(const native::KernelSpec& spec) {
  const int rank = std::ssize(spec.outputs[0].shape);
  return AxisGroups::along(rank, {std::holds_alternative<ir::MatMul>(spec.op) ? rank - 1 : 1});
}

DataType sum_type(const native::KernelSpec& spec) { return ir::sum_type(spec.inputs[0].type); }

ir::Program epilogue_program(const native::KernelSpec& spec) {
  const ir::Epilogue& epilogue = *ir::epilogue_of(spec.op);
  const DataType type = sum_type(spec);
  const int addends = static_cast<int>(epilogue.first_extra_input()) - 2;
  ir::Program program{{{ScalarOp::operand, type, {0}}}};
  const auto append = [&](const ir::Instruction& instruction) {
    program.code.push_back(instruction);
    return static_cast<int>(program.code.size()) - 1;
  };
  int sum = 0;
  for (int operand = 1; operand <= addends; ++operand) {
    sum = append({ScalarOp::add, type, {sum, append({ScalarOp::operand, type, {operand}})}});
  }
  std::vector<int> moved;
  for (ir::Instruction instruction : epilogue.tail.code) {
    const bool is_operand = instruction.op == ScalarOp::operand;
    const bool is_sum = is_operand && instruction.arguments[0] == 0;
    if (is_operand) instruction.arguments[0] += addends;
    for (int i = 0; i < ir::arity(instruction.op); ++i)
      instruction.arguments.at(i) = moved[instruction.arguments.at(i)];
    moved.push_back(is_sum ? sum : append(instruction));
  }
  program.results = {epilogue.tail.empty() ? sum : moved[epilogue.tail.results[0]]};
  return program;
}

std::vector<native::Operand> epilogue_operands(const native::KernelSpec& spec) {
  std::vector<native::Operand> operands(spec.inputs.begin() + 2, spec.inputs.end());
  if (ir::epilogue_of(spec.op)->moments) operands.pop_back();
  if (ir::epilogue_of(spec.op)->has_bias) {
    native::Operand& bias = operands.front();
    bias.shape = spec.outputs[0].shape;
    bias.strides.assign(bias.shape.size(), 0);
    bias.strides[product_groups(spec).columns[0]] = 1;
  }
  return operands;
}

}  // namespace tenon::cuda
