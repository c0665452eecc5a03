#include <algorithm>

#include "cuda/kernels/kernels.h"
#include "cuda/source_writer.h"

namespace tenon::cuda {
namespace {

/// How the tensor-core kernel divides a block's work.
struct Tiling {
  int query_warps;
  int slabs;  ///< Of 16 queries, per warp.
  int key_warps;
  int warp_keys;

  int queries() const { return query_warps * slabs * 16; }
  int keys() const { return key_warps * warp_keys; }
};

// Many queries to a block first: those need the least shared memory, so one of them runs any extents.
constexpr Tiling kTilings[] = {{4, 1, 1, 64}, {4, 1, 1, 32}, {4, 2, 1, 32}, {8, 1, 1, 64},
                               {2, 1, 4, 32}, {1, 1, 4, 32}, {1, 1, 8, 16}, {2, 1, 4, 64}};

int64_t round_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }
int64_t last_extent(const native::Operand& operand) { return operand.shape[3].constant().value(); }

void write_matrix(SourceWriter& writer, std::string_view name, size_t number, const native::Operand& operand,
                  bool has_unit_step) {
  std::vector<std::string> strides;
  for (size_t axis = 0; axis < 4; ++axis)
    strides.push_back(writer.index(operand.shape[axis] == 1 ? 0 : operand.strides[axis]));
  writer.line("INLINE Matrix<{}, Index> {}(const Params& p, Index batch, Index head) {{",
              type_name(operand.type), name);
  writer.line("  return {{{} + (batch * {} + head * {}), {}, {}}};\n}}", writer.pointer(number), strides[0],
              strides[1], strides[2], has_unit_step ? "1" : strides[3]);
}

void write_problem(SourceWriter& writer, const KernelSpec& spec) {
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
    writer.line("INLINE Matrix<float, Index> mask(const Params&, Index, Index) {{ return {{}}; }}");
  }
  writer.include("attention");
}

ir::Extent block_count(const KernelSpec& spec, int block_queries) {
  const ir::Shape& shape = spec.inputs[0].shape;
  return shape[0] * shape[1] * ir::ceil_div(shape[2], block_queries);
}

bool has_aligned_rows(const native::Operand& operand, int width) {
  const Access access(0, operand, AxisGroups::trailing(4, 1));
  return access.width_up_to(width) == width && access.is_vector(width);
}

int64_t shared_bytes(const KernelSpec& spec, const Tiling& tiling, int64_t keys) {
  const int64_t key_pitch = 2 * round_up(last_extent(spec.inputs[0]), 16) + 16;
  const int64_t value_pitch = 2 * round_up(last_extent(spec.inputs[2]), 16) + 16;
  const int64_t staged = tiling.queries() * key_pitch +
                         (keys > tiling.keys() ? 2 : 1) * tiling.keys() * (key_pitch + value_pitch);
  const int64_t merged = tiling.key_warps > 1 ? tiling.query_warps * tiling.key_warps * value_pitch * 32 : 0;
  return std::max(staged, merged);
}

KernelPointer tensor_attention_kernel(const KernelSpec& spec, Toolbox& toolbox, const Tiling& tiling,
                                      const std::string& name) {
  SourceWriter writer(spec, toolbox);
  writer.constant("kQueryWarps", tiling.query_warps);
  writer.constant("kSlabs", tiling.slabs);
  writer.constant("kKeyWarps", tiling.key_warps);
  writer.constant("kWarpKeys", tiling.warp_keys);
  write_problem(writer, spec);
  writer.include("warp_matrix");
  writer.include("tensor_attention");
  return writer.finish(
      name, [spec, tiling, blocks = block_count(spec, tiling.queries())](ir::SymbolValues symbols) {
        return Geometry{blocks.evaluate(symbols), tiling.query_warps * tiling.key_warps * 32,
                        shared_bytes(spec, tiling, spec.inputs[1].shape[2].evaluate(symbols))};
      });
}

}  // namespace

Tactics tensor_attention_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const DataType type = spec.inputs[0].type;
  const bool has_instruction =
      type == DataType::float16 || (type == DataType::bfloat16 && toolbox.gpu.capability >= 80);
  if (!has_instruction || !has_aligned_rows(spec.inputs[0], 8) || !has_aligned_rows(spec.inputs[1], 8) ||
      !has_aligned_rows(spec.inputs[2], 8) || !has_aligned_rows(spec.outputs[0], 2)) {
    return {};
  }
  Tactics tactics;
  for (const Tiling& tiling : kTilings) {
    const bool fits_registers = tiling.slabs * last_extent(spec.inputs[2]) <= 256;
    if (!fits_registers || shared_bytes(spec, tiling, tiling.keys() + 1) > toolbox.gpu.shared_bytes_per_block)
      continue;
    const std::string name = format("attention_{}x{}_by_{}x{}", tiling.query_warps, tiling.slabs * 16,
                                    tiling.key_warps, tiling.warp_keys);
    tactics.push_back({name, [&spec, &toolbox, tiling, name] {
                         return tensor_attention_kernel(spec, toolbox, tiling, name);
                       }});
  }
  return tactics;
}

KernelPointer plain_attention_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  constexpr int kWarps = 4;
  constexpr int kKeys = 32;
  const ir::Extent full_blocks = block_count(spec, kWarps * 8);
  const int warp_queries = toolbox.typical(full_blocks) >= 2 * toolbox.gpu.processors ? 8 : 2;
  const int queries = kWarps * warp_queries;
  const int64_t depth = round_up(last_extent(spec.inputs[0]), 4);
  const int64_t floats =
      queries * (depth + kKeys) + kKeys * ((depth | 4) + round_up(last_extent(spec.inputs[2]), 32));

  SourceWriter writer(spec, toolbox);
  writer.constant("kWarps", kWarps);
  writer.constant("kWarpQueries", warp_queries);
  write_problem(writer, spec);
  writer.include("plain_attention");
  return writer.finish("plain_attention",
                       [floats, blocks = block_count(spec, queries)](ir::SymbolValues symbols) {
                         return Geometry{blocks.evaluate(symbols), kWarps * 32, floats * 4};
                       });
}

}  // namespace tenon::cuda
