// Attention on device/hopper_attention.cuh.

#include <algorithm>
#include <set>
#include <utility>

#include "cuda/kernels/attention_problem.h"
#include "cuda/kernels/kernels.h"
#include "cuda/kernels/tensor_map.h"
#include "cuda/kernels/warpgroup.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kBoxDepth = kBoxBytes / 2;

struct Tiling {
  int groups;  ///< Of 64 queries.
  int keys;
};

int64_t shared_bytes(const Tiling& tiling, int64_t chunks, int64_t keys) {
  const int64_t stages = keys > tiling.keys ? 2 : 1;
  return 3 * 1024 + chunks * kBoxBytes * (tiling.groups * 64 + stages * 2 * tiling.keys);
}

KernelPointer hopper_attention_kernel(const KernelSpec& spec, Toolbox& toolbox, const Tiling& tiling,
                                      const std::string& name) {
  const int64_t head = last_extent(spec.inputs[0]);
  const int64_t chunks = ceil_div(head, kBoxDepth);
  const int chunk_columns = std::min<int64_t>(round_up(head, 16), kBoxDepth);
  const bool has_key_mask =
      spec.inputs.size() > 3 && (spec.inputs[3].strides[2] == 0 || spec.inputs[3].shape[2] == 1);
  const int64_t registers = tiling.keys / 2 + chunks * chunk_columns / 2 + 32;

  SourceWriter writer(spec, toolbox);
  writer.use_tensor_maps();
  writer.constant("kGroups", tiling.groups);
  writer.constant("kKeys", tiling.keys);
  writer.constant("kChunkColumns", chunk_columns);
  writer.constant("kMaskIsPerKey", has_key_mask);
  writer.constant("kBlocksPerProcessor", std::max<int64_t>(512 / round_up(registers, 8) / tiling.groups, 1));
  write_warpgroup_product(writer, "multiply_keys", tiling.keys, spec, Factors::in_memory);
  write_warpgroup_product(writer, "multiply_values", chunk_columns, spec, Factors::left_in_registers);
  write_attention_problem(writer, spec);
  writer.include("cluster");
  writer.include("hopper");
  writer.include("hopper_attention");

  return writer.finish(
      name,
      [=,
       blocks = block_count(spec, tiling.groups * 64)](ir::SymbolValues symbols) -> std::optional<Geometry> {
        std::array<Dims, 3> shapes;
        std::array<Dims, 3> strides;
        for (size_t i = 0; i < 3; ++i) {
          shapes.at(i) = ir::evaluate(spec.inputs[i].shape, symbols);
          strides.at(i) = ir::evaluate(spec.inputs[i].strides, symbols);
          if (spec.has_packed_rows) {
            if (shapes.at(i)[2] == 1) return std::nullopt;
            shapes.at(i)[2] *= std::exchange(shapes.at(i)[0], 1);
          }
          for (size_t axis = 0; axis < 3; ++axis) {
            if (shapes.at(i)[axis] != 1 && (shapes.at(i)[axis] == 0 || strides.at(i)[axis] <= 0))
              return std::nullopt;
          }
        }
        return Geometry{blocks.evaluate(symbols), tiling.groups * 128,
                        shared_bytes(tiling, chunks, shapes[1][2]), 1,
                        [=](const native::Arguments& arguments) {
                          TensorMaps maps;
                          for (size_t i = 0; i < 3; ++i)
                            maps.at(i) = heads_map(arguments.operands[i], shapes.at(i), strides.at(i),
                                                   i == 0 ? tiling.groups * 64 : tiling.keys);
                          return maps;
                        }};
      });
}

}  // namespace

Tactics hopper_attention_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const int64_t head = last_extent(spec.inputs[0]);
  if (!toolbox.gpu.is_hopper() || !is_16_bit_float(spec.inputs[0].type) ||
      spec.outputs[0].type != spec.inputs[0].type || head > 128 || last_extent(spec.inputs[2]) != head ||
      !(std::get<ir::Attention>(spec.op).scale > 0) || !has_aligned_factors(spec) ||
      !has_aligned_rows(spec.outputs[0], 8)) {
    return {};
  }
  // Besides round sizes, ones that cover the usual length in equal steps with little waste.
  std::set<int> sizes = {64, 128};
  const int64_t usual = std::max<int64_t>(toolbox.typical(spec.inputs[1].shape[2]), 32);
  for (const int64_t most : {128, 224}) sizes.insert(round_up(ceil_div(usual, ceil_div(usual, most)), 16));
  Tactics tactics;
  for (const int keys : sizes) {
    for (const int groups : {1, 2}) {
      const Tiling tiling{groups, keys};
      if (shared_bytes(tiling, ceil_div(head, kBoxDepth), keys + 1) > toolbox.gpu.shared_bytes_per_block)
        continue;
      const std::string name = format("hopper_attention_{}x{}", groups * 64, keys);
      tactics.push_back({name, [&spec, &toolbox, tiling, name] {
                           return hopper_attention_kernel(spec, toolbox, tiling, name);
                         }});
    }
  }
  return tactics;
}

}  // namespace tenon::cuda
