#include <algorithm>

#include "compare/comparison.h"

namespace tenon::cli {
namespace {

/// Each floating tensor that is computed, with the node that makes it.
using Producers = std::map<std::string, std::string>;
/// A tensor in a loop has one value per iteration.
using Record = std::map<std::string, std::vector<Tensor>>;

Producers floating_tensors(const Network& network) {
  Producers producers;
  for (const OnnxLayerOutputTensorMetadata& tensor : network.layer_outputs()) {
    if (tensor.is_execution_tensor && tensor.data_type && is_floating(*tensor.data_type))
      producers.emplace(tensor.tensor_name, tensor.layer_name);
  }
  return producers;
}

/// A file has one value per name, so of the main graph's tensors alone is it known which.
Record saved_record(const Network& network, const NamedTensors& saved) {
  Record record;
  for (const NodeInfo& node : network.nodes()) {
    for (const std::string& name : node.outputs) {
      if (saved.contains(name)) record[name] = {saved.at(name)};
    }
  }
  return record;
}

Record reference_record(const Comparison& comparison, const Producers& producers,
                        const NamedTensors& inputs) {
  BuildOptions options = comparison.reference;
  for (const auto& [tensor, node] : producers) options.mark_debug.push_back(tensor);
  Record record;
  comparison.run(comparison.build_trial(comparison.network, options), inputs,
                 [&](const DebugTensor& tensor) { record[tensor.name].push_back(tensor.values()); });
  return record;
}

/// The ONNX nodes that were fused with this one.
std::vector<std::string> fused_with(const Engine& engine, const std::string& node) {
  std::vector<std::string> nodes;
  for (const LayerInfo& layer : engine.layers()) {
    if (std::ranges::count(layer.onnx_nodes, node) > 0)
      nodes.insert(nodes.end(), layer.onnx_nodes.begin(), layer.onnx_nodes.end());
  }
  return nodes;
}

}  // namespace

/// Marking a tensor can undo a fusion and so change the failure. So this first listens to the tested engine
/// as it is, and then marks only the tensors inside the layer that it has found.
Finding locate(const Comparison& comparison, const Engine& tested, const Case& failing,
               bool prefers_overflow) {
  const Producers producers = floating_tensors(comparison.network);
  const std::vector<std::string> outputs = comparison.network.output_names();
  const bool has_saved_inside = std::ranges::any_of(
      failing.expected, [&](const auto& entry) { return std::ranges::count(outputs, entry.first) == 0; });
  if (!has_saved_inside && !comparison.has_two_settings()) return {};
  const Record record = has_saved_inside ? saved_record(comparison.network, failing.expected)
                                         : reference_record(comparison, producers, failing.inputs);

  const auto watch = [&](const Engine& engine) {
    std::optional<Departure> first;
    std::map<std::string, size_t> counts;
    const auto handler = [&](const DebugTensor& tensor) {
      const size_t iteration = counts[tensor.name]++;
      const auto values = record.find(tensor.name);
      if (values == record.end() || iteration >= values->second.size() || !producers.contains(tensor.name))
        return;
      if (first && (!prefers_overflow || first->deviation.overflows())) return;
      const Deviation deviation = deviation_of(tensor.values(), values->second[iteration]);
      if (first ? deviation.overflows() : comparison.departs(deviation))
        first = {tensor.name, producers.at(tensor.name), deviation, static_cast<int64_t>(iteration)};
    };
    const NamedTensors found = comparison.run(engine, failing.inputs, handler, true);
    return Finding{first, !comparison.any_departs(found, failing.expected)};
  };
  Finding coarse = watch(tested);

  const bool knows_layer = coarse.first && !has_saved_inside;
  const std::vector<std::string> layer =
      knows_layer ? fused_with(tested, coarse.first->node) : std::vector<std::string>();
  if (knows_layer && layer.size() <= 1) return coarse;
  BuildOptions options = comparison.tested;
  for (const auto& [tensor, node] : producers) {
    if (record.contains(tensor) && (!knows_layer || std::ranges::count(layer, node) > 0))
      options.mark_debug.push_back(tensor);
  }
  Finding fine = watch(comparison.build_trial(comparison.network, options));
  const bool is_same_layer = fine.first && (!knows_layer || std::ranges::count(layer, fine.first->node) > 0);
  if (is_same_layer && !fine.is_hidden_by_looking) return fine;
  coarse.is_hidden_by_looking = fine.is_hidden_by_looking;
  return coarse;
}

}  // namespace tenon::cli
