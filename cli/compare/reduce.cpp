#include <algorithm>
#include <set>

#include "base/format.h"
#include "compare/comparison.h"
#include "compare/search.h"

namespace tenon::cli {
namespace {

/// Cuts parts out of a model, and gives them the reference's values where they were cut.
class Cutter {
 public:
  Cutter(const Comparison& comparison, const NamedTensors& inputs)
      : network_(comparison.network), outputs_(network_.output_names()), activations_(inputs) {
    const NamedTensors values = reference_values(comparison, inputs);
    std::set<std::string> varying;
    for (const auto& [name, tensor] : inputs) varying.insert(name);
    // What follows from weights and shapes alone becomes a weight, as it does in an engine.
    for (NodeInfo& node : network_.nodes()) {
      const bool varies =
          node.op_type != "Shape" && node.op_type != "Size" &&
          std::ranges::any_of(node.inputs, [&](const auto& name) { return varying.contains(name); });
      for (const std::string& name : node.outputs) {
        if (varies) varying.insert(name);
        if (values.contains(name)) (varies ? activations_ : constants_)[name] = values.at(name);
      }
      if (varies) nodes.push_back(std::move(node));
    }
  }

  Reduction cut(const std::vector<size_t>& members) const {
    std::set<std::string> read;
    for (const size_t member : members) read.insert(nodes[member].inputs.begin(), nodes[member].inputs.end());
    NamedTensors outside = activations_;
    Reduction part;
    std::vector<std::string> outputs;
    for (const size_t member : members) {
      for (const std::string& name : nodes[member].outputs) {
        if (outside.erase(name) == 0 || (read.contains(name) && std::ranges::count(outputs_, name) == 0))
          continue;
        outputs.push_back(name);
        part.expected[name] = activations_.at(name);
      }
    }
    part.network = network_.subgraph(outside, constants_, outputs);
    for (const std::string& name : part.network.input_names()) part.inputs[name] = activations_.at(name);
    return part;
  }

  /// Those that depend on the inputs' values, in running order.
  std::vector<NodeInfo> nodes;

 private:
  static NamedTensors reference_values(const Comparison& comparison, const NamedTensors& inputs) {
    Network exposed = comparison.network;
    std::set<std::string> is_tensor;
    for (const OnnxLayerOutputTensorMetadata& output : exposed.layer_outputs()) {
      if (output.data_type && output.shape) is_tensor.insert(output.tensor_name);
    }
    for (const NodeInfo& node : exposed.nodes()) {
      for (const std::string& name : node.outputs) {
        if (is_tensor.contains(name)) exposed.mark_output(name);
      }
    }
    return comparison.run(comparison.build_trial(exposed, comparison.reference), inputs);
  }

  const Network& network_;
  const std::vector<std::string> outputs_;
  NamedTensors activations_;
  NamedTensors constants_;
};

bool holds_node(const NodeInfo& node, const std::string& name) {
  return node.name == name || std::ranges::count(node.inner_nodes, name) > 0;
}

/// A part has fixed shapes, and lacks most of the names that the options may give.
BuildOptions options_for(const Network& part, BuildOptions options) {
  options.profiles.clear();
  options.mark_debug.clear();
  const std::vector<NodeInfo> nodes = part.nodes();
  std::erase_if(options.pin_fp32, [&](const std::string& name) {
    return std::ranges::none_of(nodes, [&](const NodeInfo& node) { return holds_node(node, name); });
  });
  return options;
}

}  // namespace

Reduction reduce(const Comparison& comparison, const Case& failing, const Deviation& failure,
                 const std::string& suspect_node) {
  const Cutter cutter(comparison, failing.inputs);
  const auto fails_alike = [&](const std::vector<size_t>& members) {
    const Reduction part = cutter.cut(members);
    if (part.expected.empty()) return false;
    const Engine engine = comparison.build_trial(part.network, options_for(part.network, comparison.tested));
    return std::ranges::any_of(engine.create_context().run(part.inputs), [&](const auto& output) {
      const Deviation deviation = deviation_of(output.second, part.expected.at(output.first));
      // Neither a rounding error nor a comparison that tips over explains an overflow, or a floating error.
      return failure.overflows()
                 ? deviation.overflows()
                 : comparison.departs(deviation) && (deviation.is_floating || !failure.is_floating);
    });
  };
  const auto suspect = std::ranges::find_if(
      cutter.nodes, [&](const NodeInfo& node) { return holds_node(node, suspect_node); });
  const size_t centre = suspect != cutter.nodes.end() ? suspect - cutter.nodes.begin() : 0;
  const std::optional<Subset> subset =
      find_small_subset(cutter.nodes.size(), centre, comparison.tested.progress, fails_alike);
  if (!subset) {
    fail(Status::runtime_error,
         "nothing to reduce: with these shapes fixed, the model agrees with the reference setting");
  }
  Reduction reduction = cutter.cut(subset->members);
  reduction.is_minimal = subset->is_minimal;
  return reduction;
}

}  // namespace tenon::cli
