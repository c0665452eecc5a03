#include <algorithm>
#include <deque>

#include "console.h"
#include "deviation.h"
#include "json.h"
#include "options.h"
#include "session.h"

namespace tenon::cli {
namespace {

constexpr double kDefaultTolerance = 2e-2;

struct Departure {
  std::string tensor;
  std::string node;
  Deviation deviation;
};

Json describe(const std::string& tensor, const Deviation& deviation) {
  return {{"tensor", tensor},
          {"max_error", deviation.max_error},
          {"relative_error", deviation.relative_error()},
          {"reference_magnitude", deviation.magnitude},
          {"non_finite_count", deviation.non_finite_count},
          {"has_other_shape", deviation.has_other_shape}};
}

/// The same model in fp32 and in the precision under test.
struct EnginePair {
  EnginePair(const Network& network, BuildOptions options)
      : tested(build(network, options)), reference(tested) {
    options.backend = tested.backend();
    options.precision = Precision::fp32;
    reference = build(network, options);
  }

  Engine tested;
  Engine reference;
};

NamedTensors run(const Engine& engine, int profile, const NamedTensors& inputs,
                 const DebugListener::Handler& handler = nullptr) {
  Context context = engine.create_context();
  context.set_profile(profile);
  if (!handler) return context.run(inputs);
  const DebugListener listener(handler);
  context.set_debug_listener(listener);
  NamedTensors outputs = context.run(inputs);
  const DebugListenerRuntimeSnapshot listened = listener.runtime_snapshot();
  if (listened.failure_count > 0)
    fail(Status::runtime_error, "a tensor could not be compared: {}", listened.to_string());
  return outputs;
}

/// Builds both engines again with every floating tensor marked, and gives the first that departs.
std::optional<Departure> look_inside(const Network& network, BuildOptions options, int profile,
                                     const NamedTensors& inputs, double tolerance) {
  const std::vector<OnnxLayerOutputTensorMetadata> tensors = network.layer_outputs();
  for (const OnnxLayerOutputTensorMetadata& tensor : tensors) {
    if (tensor.is_execution_tensor && tensor.data_type && is_floating(*tensor.data_type))
      options.mark_debug.push_back(tensor.tensor_name);
  }
  const EnginePair engines(network, options);
  // A tensor in a loop comes once per iteration.
  std::map<std::string, std::deque<Tensor>> expected;
  run(engines.reference, profile, inputs,
      [&](const DebugTensor& tensor) { expected[tensor.name].push_back(tensor.values()); });
  std::map<std::string, Deviation> departed;
  run(engines.tested, profile, inputs, [&](const DebugTensor& tensor) {
    std::deque<Tensor>& queue = expected[tensor.name];
    if (queue.empty()) return;
    const Deviation deviation = deviation_of(tensor.values(), queue.front());
    queue.pop_front();
    if (deviation.exceeds(tolerance)) departed.emplace(tensor.name, deviation);
  });
  for (const OnnxLayerOutputTensorMetadata& tensor : tensors) {
    if (departed.contains(tensor.tensor_name))
      return Departure{tensor.tensor_name, tensor.layer_name, departed[tensor.tensor_name]};
  }
  return std::nullopt;
}

/// Each --inputs is a case of its own.
std::vector<std::pair<std::string, NamedTensors>> input_sets(const Arguments& arguments,
                                                             const Engine& engine) {
  const std::vector<std::string> names = names_of(engine, IoMode::input);
  std::vector<std::pair<std::string, NamedTensors>> sets;
  sets.reserve(arguments.input_paths.size());
  for (const std::string& path : arguments.input_paths)
    sets.emplace_back(path, read_inputs(arguments, {path}, names));
  if (sets.empty() && !arguments.named_inputs.empty())
    sets.emplace_back("the given inputs", read_inputs(arguments, {}, names));
  if (sets.empty())
    sets.emplace_back("generated inputs",
                      engine.generate_inputs(parse_shapes(arguments.shapes), arguments.profile));
  return sets;
}

}  // namespace

int compare_command(const Arguments& arguments) {
  if (std::ranges::count(arguments.given_build_flags, "--precision") == 0)
    throw UsageError("give the --precision to compare with fp32");
  const double tolerance = arguments.tolerance.value_or(kDefaultTolerance);
  const BuildOptions options = build_options(arguments);
  const Network network = load_network(arguments);
  const EnginePair engines(network, options);
  const auto sets = input_sets(arguments, engines.reference);

  Json result = {{"precision", arguments.precision},
                 {"tolerance", tolerance},
                 {"outputs", Json::array()},
                 {"first_departure", nullptr}};
  std::string text;
  const std::pair<std::string, NamedTensors>* failing = nullptr;
  Departure departure;
  for (const auto& set : sets) {
    const NamedTensors expected = run(engines.reference, arguments.profile, set.second);
    const NamedTensors found = run(engines.tested, arguments.profile, set.second);
    text += set.first + "\n";
    for (const std::string& name : names_of(engines.reference, IoMode::output)) {
      const Deviation deviation = deviation_of(found.at(name), expected.at(name));
      const bool departs = deviation.exceeds(is_floating(expected.at(name).type()) ? tolerance : 0);
      text += format("  {:<7} '{}': {}\n", departs ? "departs" : "agrees", name, deviation);
      result["outputs"]
          .emplace_back(describe(name, deviation))
          .update({{"inputs", set.first}, {"departs", departs}});
      if (!departs || failing != nullptr) continue;
      failing = &set;
      departure = {name, "", deviation};
    }
  }

  if (failing == nullptr) {
    text += format("No output departs from fp32 by more than {} in {}.", tolerance, arguments.precision);
  } else {
    const std::optional<Departure> inside =
        look_inside(network, options, arguments.profile, failing->second, tolerance);
    departure = inside.value_or(departure);
    text +=
        format("The first tensor to depart is '{}'{}, on {}: {}.", departure.tensor,
               inside ? format(", from node '{}'", departure.node) : "", failing->first, departure.deviation);
    if (!inside)
      text +=
          "\nNo floating tensor departs when all are watched, which prevents fusion: suspect a fused layer, "
          "or a near tie.";
    result["first_departure"] = describe(departure.tensor, departure.deviation);
    result["first_departure"].update(
        {{"node", inside ? Json(departure.node) : Json()}, {"inputs", failing->first}});
  }
  print_result(arguments.is_json ? text_of(result) : text);
  return failing == nullptr ? 0 : 1;
}

}  // namespace tenon::cli
