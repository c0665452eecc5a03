#include "passes/pipeline.h"

#include <unordered_set>

#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// One ONNX node often becomes several that are then fused again.
void drop_repeated_origins(Graph& graph) {
  for (const auto& node : graph.nodes) {
    std::unordered_set<std::string> seen;
    std::erase_if(node->origins, [&](const std::string& origin) { return !seen.insert(origin).second; });
  }
}

}  // namespace

void optimize(Graph& graph, const Options& options) {
  const auto run = [&](const std::vector<Rule>& rules) { sweep(graph, options, rules); };
  const auto clean_up = [&] {
    run({inline_shape_inputs, fold_constants, simplify_views, simplify_algebra, sink_broadcasts,
         gather_as_view, simplify_matmul, simplify_norm});
    run({share_common_nodes()});
  };

  clean_up();
  run({recognize_gelu, recognize_norm, recognize_attention, simplify_attention, decompose_attention});
  run({fold_padding, patches_as_matmul, spread_as_matmul, concat_as_view, split_over_concat});
  clean_up();
  run({fold_scale_and_shift, reshape_matmul, simplify_views});
  run({shuffle_as_gather, distribute_matmul});
  run({gather_before_product, sink_reshapes, reshape_matmul, simplify_views});
  run({fuse_residual, simplify_views});
  run({share_common_nodes()});
  merge_matmuls(graph, options);
  pick_early(graph, options);
  run({fuse_dequantization});
  run({fuse_pointwise});
  run({fuse_tail});
  run({shuffle_as_gather});
  run({norm_as_copy});
  narrow_storage(graph, options);
  if (options.storage_type != DataType::float32) run({drop_plain_copy, simplify_views});
  run({share_common_nodes()});
  fold_norms(graph, options);
  pack_rows(graph, options);
  run({fuse_shared_pointwise});
  drop_repeated_origins(graph);

  for (const auto& node : graph.nodes) {
    for (Graph* subgraph : subgraphs_of(node->op)) optimize(*subgraph, options);
  }
}

}  // namespace tenon::passes
