#include "console.h"
#include "json.h"
#include "options.h"

namespace tenon::cli {
namespace {

void print_context(const ExecutionContextDeploymentSnapshot& context) {
  print("\nContext\n  {}", context.to_summary().to_string());
  if (const auto& bytes = context.peak_live_memory_in_bytes)
    print("  at most {} bytes are alive at once", *bytes);
  for (const TensorState& state : context.tensor_states) {
    const auto& bytes = state.max_output_size_in_bytes;
    print("  {} '{}': {}{}", state.io_mode, state.name, state.context_shape,
          bytes ? format(", {} bytes", *bytes) : "");
  }
  for (const std::string& blocker : context.blockers) print("  blocker: {}", blocker);
}

void print_layers(const std::vector<LayerInfo>& layers) {
  print("\nLayers ({})", layers.size());
  for (size_t index = 0; const LayerInfo& layer : layers) {
    print("{:5} {:<14} {} {}  {}", index++, layer.kind, layer.data_type, layer.shape, layer.name);
    if (!layer.tactic.empty()) print("{:20} {} ({} ONNX nodes)", "", layer.tactic, layer.onnx_nodes.size());
    for (const std::string& note : layer.notes) print("{:20} note: {}", "", note);
  }
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  const Shapes shapes = parse_shapes(arguments.shapes);
  std::optional<Network> network;
  if (!Engine::is_engine_file(arguments.file)) network = Network::from_onnx(arguments.file);
  const Engine engine = network ? build(*network, build_options(arguments)) : load_engine(arguments);
  Context context = engine.create_context();
  context.set_profile(arguments.profile);
  for (const auto& [name, shape] : shapes) context.set_input_shape(name, shape);
  const std::vector<EngineTensorBinding> bindings = engine.bindings(arguments.profile);
  std::optional<RefitterDiagnosticSnapshot> refitter;
  if (engine.is_refittable()) refitter = engine.create_refitter().diagnostic_snapshot();

  if (arguments.is_json) {
    Json result = {{"name", engine.name()},
                   {"backend", to_string(engine.backend())},
                   {"device", engine.device().name()},
                   {"precision", to_string(engine.precision())},
                   {"metadata", engine.metadata()},
                   {"bindings", json_of(bindings)},
                   {"context", json_of(context.deployment_snapshot())},
                   {"layers", json_of(engine.layers())}};
    if (refitter) result["refitter"] = json_of(*refitter);
    if (network) result["layer_outputs"] = json_of(network->layer_outputs(engine.backend()));
    print_result(text_of(result));
    return 0;
  }
  print("Engine '{}': {} {} on {}", engine.name(), engine.backend(), engine.precision(),
        engine.device().name());
  for (const auto& [key, value] : engine.metadata()) print("  {}: {}", key, value);
  print("\nBindings");
  for (const EngineTensorBinding& binding : bindings) print("  {}", binding.to_string());
  print_context(context.deployment_snapshot());
  if (refitter) print("\nRefitter\n  {}", refitter->to_string());
  print_layers(engine.layers());
  if (network)
    print("\nThe model's nodes have {} outputs, which --json lists.",
          network->layer_outputs(engine.backend()).size());
  return 0;
}

}  // namespace tenon::cli
