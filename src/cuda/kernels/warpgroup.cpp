#include "cuda/kernels/warpgroup.h"

namespace tenon::cuda {

void write_warpgroup_product(SourceWriter& writer, std::string_view name, int columns, DataType type, Factors factors) {
  const int count = columns / 2;
  std::vector<std::string> registers(count);
  std::vector<std::string> operands(count);
  for (int i = 0; i < count; ++i) {
    registers[i] = format("%{}", i);
    operands[i] = format("\"+f\"(sums[{}])", i);
  }
  const bool is_in_memory = factors == Factors::in_memory;
  const int first = count + 2;
  const std::string left = is_in_memory ? format("%{}", first) : format("{{%{}, %{}, %{}, %{}}}", first, first + 1, first + 2, first + 3);
  writer.line("INLINE void {}(float (&sums)[{}], {}, UInt64 right, int adds) {{", name, count, is_in_memory ? "UInt64 left" : "const unsigned (&left)[4]");
  writer.line(
      "  asm volatile(\"{{ .reg .pred adds; setp.ne.b32 adds, %{0}, 0; wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} "
      "{{{3}}}, {4}, %{5}, adds, 1, 1, {6}; }}\" : {7} : \"r\"(adds), \"l\"(right), {8});\n}}",
      count, columns, type == DataType::float16 ? "f16" : "bf16", join(registers), left, count + 1, is_in_memory ? "0, 0" : "1", join(operands),
      is_in_memory ? R"("l"(left))" : R"("r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]))");
}

}  // namespace tenon::cuda
