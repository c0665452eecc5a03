#include "cuda/kernels/attention_problem.h"

#include <algorithm>

namespace tenon::cuda {
namespace {

void write_matrix(SourceWriter& writer, std::string_view name, size_t number, const native::Operand& operand,
                  bool has_unit_step) {
  std::vector<std::string> strides;
  for (size_t axis = 0; axis < 4; ++axis)
    strides.push_back(writer.index(operand.shape[axis] == 1 ? 0 : operand.strides[axis]));
  writer.line("INLINE Matrix<{}, Index> {}_matrix(const Params& p, Index batch, Index head) {{",
              type_name(operand.type), name);
  writer.line("  return {{{} + (batch * {} + head * {}), {}, {}}};\n}}", writer.pointer(number), strides[0],
              strides[1], strides[2], has_unit_step ? "1" : strides[3]);
}

}  // namespace

int64_t last_extent(const native::Operand& operand) { return operand.shape[3].constant().value(); }

void write_attention_problem(SourceWriter& writer, const native::KernelSpec& spec) {
  const auto& op = std::get<ir::Attention>(spec.op);
  const ir::Shape& query = spec.inputs[0].shape;
  const ir::Shape& key = spec.inputs[1].shape;
  const bool has_mask = spec.inputs.size() > 3;
  writer.line("using Element = {};", type_name(spec.inputs[0].type));
  writer.constant("kHeadSize", last_extent(spec.inputs[0]));
  writer.constant("kValueSize", last_extent(spec.inputs[2]));
  writer.constant("kScale", format("float({})", real_literal(op.scale)));
  writer.constant("kHasMask", has_mask);
  writer.constant("kIsCausal", op.causal_offset.has_value());
  writer.constant("kIsPacked", spec.has_packed_rows);
  writer.constant("kZeroesMaskedRows", op.zeroes_masked_rows);
  writer.size_function("heads", query[1]);
  writer.size_function("group_size", ir::floor_div(query[1], key[1]));
  writer.size_function("queries", query[2]);
  writer.size_function("keys", key[2]);
  writer.size_function("causal_offset", op.causal_offset.value_or(0));
  write_matrix(writer, "query", 0, spec.inputs[0], true);
  write_matrix(writer, "key", 1, spec.inputs[1], true);
  write_matrix(writer, "value", 2, spec.inputs[2], true);
  write_matrix(writer, "output", spec.inputs.size(), spec.outputs[0], true);
  if (has_mask) {
    write_matrix(writer, "mask", 3, spec.inputs[3], false);
  } else {
    writer.line("INLINE Matrix<float, Index> mask_matrix(const Params&, Index, Index) {{ return {{}}; }}");
  }
  writer.include("attention");
}

ir::Extent block_count(const native::KernelSpec& spec, int block_queries) {
  const ir::Shape& shape = spec.inputs[0].shape;
  return shape[0] * shape[1] * ir::ceil_div(shape[2], block_queries);
}

bool has_aligned_rows(const native::Operand& operand, int width) {
  const Access access(0, operand, AxisGroups::trailing(4, 1));
  return access.width_up_to(width) == width && access.is_vector(width);
}

bool has_aligned_factors(const native::KernelSpec& spec) {
  return std::all_of(spec.inputs.begin(), spec.inputs.begin() + 3, [](const native::Operand& operand) {
    return has_aligned_rows(operand, vector_limit(operand.type));
  });
}

}  // namespace tenon::cuda
