#include <algorithm>
#include <set>

#include "base/format.h"
#include "compare/comparison.h"
#include "compare/search.h"

namespace tenon::cli {

Fix find_fix(const Comparison& comparison, const std::vector<Case>& cases, const std::string& suspect_node) {
  std::vector<std::string> nodes;
  std::set<std::string> seen;
  for (const OnnxLayerOutputTensorMetadata& output : comparison.network.layer_outputs()) {
    if (output.is_execution_tensor && seen.insert(output.layer_name).second)
      nodes.push_back(output.layer_name);
  }
  const auto pinning = [&](const std::vector<size_t>& members) {
    BuildOptions options = comparison.tested;
    for (const size_t member : members) options.pin_fp32.push_back(nodes[member]);
    return options;
  };
  const auto all_agree = [&](const std::vector<size_t>& members) {
    const Engine engine = comparison.build_trial(comparison.network, pinning(members));
    return std::ranges::none_of(cases, [&](const Case& each) {
      return comparison.any_departs(comparison.run(engine, each.inputs), each.expected);
    });
  };
  const auto suspect = std::ranges::find(nodes, suspect_node);
  const std::optional<Subset> subset =
      find_small_subset(nodes.size(), suspect != nodes.end() ? suspect - nodes.begin() : 0,
                        comparison.tested.progress, all_agree);
  if (!subset) {
    fail(Status::runtime_error,
         "no fix: the outputs depart by more than {} even with every node in fp32, so precision is not the "
         "cause",
         comparison.tolerance);
  }
  return {pinning(subset->members).pin_fp32, subset->is_minimal};
}

}  // namespace tenon::cli
