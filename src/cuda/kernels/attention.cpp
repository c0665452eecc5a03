#include <algorithm>

#include "cuda/kernels/attention_problem.h"
#include "cuda/kernels/kernels.h"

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

int64_t shared_bytes(const KernelSpec& spec, const Tiling& tiling, int64_t keys) {
  const DataType type = spec.inputs[0].type;
  const int64_t value_columns = round_up(last_extent(spec.inputs[2]), 16);
  const int64_t key_pitch = round_up(byte_size(type, last_extent(spec.inputs[0])), 32) + 16;
  const int64_t value_pitch = byte_size(type, value_columns) + 16;
  const int64_t staged = tiling.queries() * key_pitch +
                         (keys > tiling.keys() ? 2 : 1) * tiling.keys() * (key_pitch + value_pitch);
  const int64_t merged =
      tiling.key_warps > 1 ? tiling.query_warps * tiling.key_warps * (value_columns + 8) * 64 : 0;
  return std::max(staged, merged);
}

KernelPointer tensor_attention_kernel(const KernelSpec& spec, Toolbox& toolbox, const Tiling& tiling,
                                      const std::string& name) {
  SourceWriter writer(spec, toolbox);
  writer.constant("kQueryWarps", tiling.query_warps);
  writer.constant("kSlabs", tiling.slabs);
  writer.constant("kKeyWarps", tiling.key_warps);
  writer.constant("kWarpKeys", tiling.warp_keys);
  writer.constant("kIsExact", !toolbox.options.allows_tf32);
  write_attention_problem(writer, spec);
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
  if (!toolbox.gpu.multiplies_tiles(type) || !has_aligned_factors(spec) ||
      !has_aligned_rows(spec.outputs[0], 2)) {
    return {};
  }
  Tactics tactics;
  for (const Tiling& tiling : kTilings) {
    const bool fits_registers = tiling.slabs * byte_size(type, last_extent(spec.inputs[2])) <= 512;
    if (!fits_registers || shared_bytes(spec, tiling, tiling.keys() + 1) > toolbox.gpu.shared_bytes_per_block)
      continue;
    const std::string name = format("attention_{}x{}_by_{}x{}", tiling.query_warps, tiling.slabs * 16,
                                    tiling.key_warps, tiling.warp_keys);
    tactics.push_back({name, [&spec, &toolbox, tiling, name] {
                         return tensor_attention_kernel(spec, toolbox, tiling, name);
                       }});
  }
  if (!tactics.empty()) tactics.front().is_fallback = true;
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
  write_attention_problem(writer, spec);
  writer.include("plain_attention");
  return writer.finish("plain_attention",
                       [floats, blocks = block_count(spec, queries)](ir::SymbolValues symbols) {
                         return Geometry{blocks.evaluate(symbols), kWarps * 32, floats * 4};
                       });
}

}  // namespace tenon::cuda
