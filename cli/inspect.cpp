#include "console.h"
#include "json.h"
#include "options.h"
#include "page/page.h"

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

Json report_of(const Engine& engine, const Context& context, int profile,
               const std::optional<Network>& network) {
  Json report = {{"name", engine.name()},
                 {"backend", to_string(engine.backend())},
                 {"device", engine.device().name()},
                 {"precision", precision_name(engine)},
                 {"metadata", engine.metadata()},
                 {"bindings", json_of(engine.bindings(profile))},
                 {"context", json_of(context.deployment_snapshot())},
                 {"layers", json_of(engine.layers())}};
  if (engine.is_refittable()) report["refitter"] = json_of(engine.create_refitter().diagnostic_snapshot());
  if (network) report["layer_outputs"] = json_of(network->layer_outputs(engine.backend()));
  return report;
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  const bool makes_page = !arguments.html.empty();
  if (makes_page) check_output(arguments.html, {arguments.file});
  std::optional<Network> network;
  if (!Engine::is_engine_file(arguments.file)) network = Network::from_onnx(arguments.file);
  const Engine engine = !network     ? load_engine(arguments)
                        : makes_page ? build_for_timing(arguments, *network)
                                     : build(*network, build_options(arguments));
  Context context = engine.create_context();
  context.set_profile(arguments.profile);
  for (const auto& [name, shape] : given_shapes(arguments, names_of(engine, IoMode::input)))
    context.set_input_shape(name, shape);

  if (makes_page) {
    Json report = report_of(engine, context, arguments.profile, network);
    for (const NodeInfo& node : network ? network->nodes() : std::vector<NodeInfo>())
      report["nodes"].push_back(Json::array({node.name, node.op_type}));
    write_page(arguments, engine, std::move(report));
    if (!arguments.is_quiet) tell("saved '{}'", arguments.html);
  }
  if (arguments.is_json) print_result(text_of(report_of(engine, context, arguments.profile, network)));
  if (makes_page || arguments.is_json) return 0;
  print("Engine '{}': {} {} on {}", engine.name(), engine.backend(), precision_name(engine),
        engine.device().name());
  for (const auto& [key, value] : engine.metadata()) print("  {}: {}", key, value);
  print("\nBindings");
  for (const EngineTensorBinding& binding : engine.bindings(arguments.profile))
    print("  {}", binding.to_string());
  print_context(context.deployment_snapshot());
  if (engine.is_refittable())
    print("\nRefitter\n  {}", engine.create_refitter().diagnostic_snapshot().to_string());
  print_layers(engine.layers());
  if (network)
    print("\nThe model's nodes have {} outputs, which --json lists.",
          network->layer_outputs(engine.backend()).size());
  return 0;
}

}  // namespace tenon::cli
