#include "cuda/kernels/warpgroup.h"

#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

std::string_view instruction_type(DataType type) {
  switch (type) {
    case DataType::float16: return "f16";
    case DataType::bfloat16: return "bf16";
    case DataType::int8: return "s8";
    case DataType::uint8: return "u8";
    case DataType::float8_e4m3fn: return "e4m3";
    default: return "tf32";
  }
}

}  // namespace

void write_warpgroup_product(SourceWriter& writer, std::string_view name, int columns,
                             const native::KernelSpec& spec, Factors factors) {
  const DataType type = spec.inputs[0].type;
  const bool is_integer = sum_type(spec) == DataType::int32;
  const bool is_in_memory = factors == Factors::in_memory;
  const int count = columns / 2;
  std::vector<std::string> registers(count);
  std::vector<std::string> operands(count);
  for (int i = 0; i < count; ++i) {
    registers[i] = format("%{}", i);
    operands[i] = format("\"+{}\"(sums[{}])", is_integer ? "r" : "f", i);
  }
  const int first = count + 2;
  const std::string left = is_in_memory
                               ? format("%{}", first)
                               : format("{{%{}, %{}, %{}, %{}}}", first, first + 1, first + 2, first + 3);
  // Floats can be negated, and 16-bit ones transposed.
  std::string modifiers = is_integer ? "" : ", 1, 1";
  if (is_16_bit_float(type)) modifiers += is_in_memory ? ", 0, 0" : ", 1";
  const std::string instruction =
      format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, {}, %{}, adds{}", columns,
             32 / byte_size(type), is_integer ? "s32" : "f32", instruction_type(type),
             instruction_type(spec.inputs[1].type), join(registers), left, count + 1, modifiers);
  writer.line("INLINE void {}({} (&sums)[{}], {}, UInt64 right, int adds) {{", name,
              type_name(sum_type(spec)), count, is_in_memory ? "UInt64 left" : "const unsigned (&left)[4]");
  writer.line(R"(  asm volatile("{{ .reg .pred adds; setp.ne.b32 adds, %{}, 0; {}; }}")", count, instruction);
  writer.line(R"(    : {} : "r"(adds), "l"(right), {}); }})", join(operands),
              is_in_memory ? R"("l"(left))" : R"("r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]))");
}

}  // namespace tenon::cuda
