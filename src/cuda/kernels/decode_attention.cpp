// Attention of a few queries, on device/decode_attention.cuh.

#include <algorithm>
#include <bit>
#include <cmath>

#include "cuda/kernels/attention_problem.h"
#include "cuda/kernels/kernels.h"

namespace tenon::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxQueries = 4;

KernelPointer decode_attention_kernel(const KernelSpec& spec, Toolbox& toolbox, int lanes, int split,
                                      const std::string& name) {
  SourceWriter writer(spec, toolbox);
  writer.constant("kThreads", kThreads);
  writer.constant("kLanes", lanes);
  writer.constant("kSplit", split);
  write_attention_problem(writer, spec);
  writer.include("cluster");
  writer.include("decode_attention");
  return writer.finish(name,
                       [split, queries = spec.inputs[0].shape[2],
                        blocks = block_count(spec, 1)](ir::SymbolValues symbols) -> std::optional<Geometry> {
                         if (queries.evaluate(symbols) > kMaxQueries) return std::nullopt;
                         return Geometry{blocks.evaluate(symbols) * split, kThreads, 0, split};
                       });
}

}  // namespace

Tactics decode_attention_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const DataType type = spec.inputs[0].type;
  const int64_t widest = std::max(last_extent(spec.inputs[0]), last_extent(spec.inputs[2]));
  const int lanes = std::bit_ceil<uint64_t>(ceil_div(widest, vector_limit(type)));
  if (type == DataType::float64 || lanes > 32 || spec.has_packed_rows || !has_aligned_factors(spec))
    return {};
  Tactics tactics;
  for (const int split : {1, 4, 8}) {
    const int64_t parts_bytes = split * (kThreads / 32) * (lanes * vector_limit(type) + 2) * 4;
    if (split > 1 && (!toolbox.gpu.is_hopper() || parts_bytes > 48 << 10)) continue;
    const std::string name = format("decode_attention_{}", split);
    tactics.push_back(
        {name, [=, &spec, &toolbox] { return decode_attention_kernel(spec, toolbox, lanes, split, name); },
         [queries = spec.inputs[0].shape[2]](ir::SymbolValues symbols) {
           return queries.evaluate(symbols) <= kMaxQueries ? 0.0 : INFINITY;
         }});
  }
  return tactics;
}

}  // namespace tenon::cuda
