#include "native/layers.h"

#include "base/format.h"

namespace tenon::native {
namespace {

/// What a layer has from its node.
LayerInfo describe_node(const ir::Node& node) {
  LayerInfo info{
      .kind = std::string(ir::kind_name(node.op)), .onnx_nodes = node.origins, .notes = node.notes};
  for (const auto& output : node.outputs)
    info.outputs.insert(info.outputs.end(), output->names.begin(), output->names.end());
  const ir::Value& shown = node.outputs.empty() ? *node.inputs.front() : *node.output();
  info.data_type = shown.type;
  info.shape = to_string(shown.shape);
  if (node.is_pinned_fp32) info.notes.emplace_back("pinned to float32");
  return info;
}

LayerInfo describe_step(const CompiledPlan& compiled, int index) {
  const Step& step = compiled.plan.steps[index];
  LayerInfo info = describe_node(*step.node);
  if (!step.copy_reason.empty()) {
    const View& output = step.outputs.front();
    info = {.kind = "copy",
            .data_type = output.type,
            .shape = to_string(output.layout.shape),
            .onnx_nodes = info.onnx_nodes};
  }
  info.tactic = compiled.kernels[index]->tactic();
  if (step.phase == Phase::bind && !compiled.plan.has_host_steps()) {
    info.notes.emplace_back("follows from shapes and weights: runs once per shape if its result is small");
  }
  if (step.cache_capacity >= 0) info.notes.emplace_back("skipped when the cache is bound with bind_cache");

  const DeviceTraits& traits = compiled.device.traits();
  if (ir::epilogue_of(step.op) || std::holds_alternative<ir::Attention>(step.op)) {
    const DataType type = step.inputs.front().type;
    if ((type == DataType::float16 && !traits.has_float16) ||
        (type == DataType::bfloat16 && !traits.has_bfloat16)) {
      info.notes.push_back(format("computes in float32 and rounds to {}, which this processor lacks", type));
    }
  }
  return info;
}

LayerInfo describe_host_step(const ir::Node& node) {
  LayerInfo info = describe_node(node);
  const auto* call = node.as<ir::HostCall>();
  info.tactic = call ? format("host: {}", call->name) : "host";
  info.notes.emplace_back("runs on the host, and waits for the device");
  return info;
}

}  // namespace

std::vector<LayerInfo> describe_layers(const CompiledPlan& compiled) {
  std::vector<LayerInfo> layers;
  for (const Layer& layer : compiled.plan.layers) {
    layers.push_back(layer.step >= 0 ? describe_step(compiled, layer.step) : describe_host_step(*layer.node));
    layers.back().name = layer.name;
  }
  return layers;
}

}  // namespace tenon::native
