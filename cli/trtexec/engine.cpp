#include <algorithm>
#include <filesystem>

#include "console.h"
#include "options.h"
#include "trtexec/log.h"
#include "trtexec/setup.h"

namespace tenon::cli::trtexec {
namespace {

std::optional<Backend> backend_of(const Flags& flags) {
  if (!flags.has("backend")) return std::nullopt;
  return from_string<Backend>(flags.choice("backend", {"cpu", "cuda", "tensorrt"}));
}

bool is_quantized(const Network& network) {
  return std::ranges::any_of(network.nodes(), [](const NodeInfo& node) {
    return node.op_type.ends_with("uantizeLinear") || node.op_type.starts_with("QLinear");
  });
}

Precision precision_of(const Flags& flags, const Network& network) {
  for (const char* rival : {"fp16", "bf16", "int8", "best"}) {
    if (flags.has(rival) && flags.has("stronglyTyped"))
      throw UsageError(format("--{} cannot be combined with --stronglyTyped", rival));
  }
  if (flags.has("int8") && !is_quantized(network)) {
    throw UsageError(
        "--int8 is not supported for a model without quantization nodes, since Tenon does not calibrate; "
        "quantize "
        "the model, or use --fp16");
  }
  if (flags.has("best") && !is_quantized(network))
    warn("--best means --fp16 here: the model has no quantization nodes");
  if (flags.has("fp16") || flags.has("best")) {
    if (flags.has("bf16")) warn("--bf16 has no effect: an engine has one 16-bit type, here fp16");
    return Precision::fp16;
  }
  if (flags.has("bf16")) return Precision::bf16;
  return flags.has("noTF32") ? Precision::fp32 : Precision::tf32;
}

std::vector<std::string> pins_of(const Flags& flags, const Network& network, Precision precision) {
  std::vector<std::string> nodes;
  for (const NodeInfo& node : network.nodes()) {
    nodes.push_back(node.name);
    nodes.insert(nodes.end(), node.inner_nodes.begin(), node.inner_nodes.end());
  }
  std::vector<std::string> pins;
  if (flags.choice("precisionConstraints", {"obey", "prefer", "none"}) == "none") return pins;
  for (const auto& [node, type] : assign(flags, "layerPrecisions", nodes, "a node of the model")) {
    if (type == "fp32") {
      pins.push_back(node);
    } else if (type != to_string(precision)) {
      throw UsageError(format(
          "--layerPrecisions={}:{} is not supported: a node runs in fp32 or in the engine's precision, {}",
          node, type, precision));
    }
  }
  return pins;
}

Profile profile_of(const Flags& flags, const Network& network) {
  const auto given = [&](const char* flag) { return assign_shapes(flags, flag, network.input_names()); };
  Profile profile{.shapes = complete_ranges(given("minShapes"), given("optShapes"), given("maxShapes"))};
  if (profile.shapes.empty()) profile.shapes = complete_ranges({}, given("shapes"), {});
  // For a small integer input whose shape is fixed, any other numbers can only be its values.
  for (const auto& [name, type, shape] : network.inputs()) {
    const auto range = profile.shapes.find(name);
    const bool may_set_shapes =
        (type == DataType::int32 || type == DataType::int64) && shape && shape->size() <= 1;
    if (range != profile.shapes.end() && may_set_shapes && *shape != Dims{-1} && *shape != range->second.opt)
      profile.values.insert(profile.shapes.extract(range));
  }
  return profile;
}

/// As in "fp16:chw2+chw", of whose formats the first is taken.
IoFormat io_format_of(const std::string& flag, const std::string& text, const TensorInfo& tensor) {
  static const std::map<std::string, std::string> kTypeNames = {
      {"fp32", "float32"}, {"fp16", "float16"}, {"bf16", "bfloat16"}};
  const std::vector<std::string> parts = split(text.substr(0, text.find('+')), ':');
  const std::optional<DataType> type =
      parts.size() == 2 ? data_type_named(kTypeNames.contains(parts[0]) ? kTypeNames.at(parts[0]) : parts[0])
                        : std::nullopt;
  if (!type) throw UsageError(format("--{} takes a type and a format, as in fp16:chw, not '{}'", flag, text));
  if (type == DataType::int8 && tensor.type != DataType::int8)
    throw UsageError(
        format("--{}={} is not supported for '{}', which has no int8 scale", flag, text, tensor.name));
  try {
    return {type, parts[1] == "chw" ? TensorFormat::linear : from_string<TensorFormat>(parts[1])};
  } catch (const Error& error) {
    throw UsageError(format("--{}: {}", flag, error.what()));
  }
}

void add_io_formats(const Flags& flags, const std::string& flag, const std::vector<TensorInfo>& tensors,
                    BuildOptions& options) {
  const std::vector<std::string> items = flags.items(flag);
  if (items.size() > 1 && items.size() != tensors.size())
    throw UsageError(format("--{} takes one entry or {}, not {}", flag, tensors.size(), items.size()));
  for (size_t index = 0; index < tensors.size() && !items.empty(); ++index)
    options.io_formats[tensors[index].name] = io_format_of(flag, items[index % items.size()], tensors[index]);
}

/// Empty if there is to be no file, or if it is not ours to replace: it may be TensorRT's.
std::optional<TimingCache> timing_cache_of(const std::string& path) {
  if (path.empty()) return std::nullopt;
  if (!std::filesystem::exists(path) || std::filesystem::is_empty(path)) return TimingCache();
  try {
    return TimingCache::load(path);
  } catch (const Error& error) {
    warn("--timingCacheFile has no effect, and its file is left as it is: {}", error.what());
    return std::nullopt;
  }
}

Engine build_engine(const Flags& flags, const Network& network) {
  BuildOptions options{.backend = backend_of(flags),
                       .device = flags.integer("device", 0, 0),
                       .precision = precision_of(flags, network),
                       .profiles = {profile_of(flags, network)},
                       .refittable = flags.has("refit"),
                       .strip_weights = flags.has("stripWeights"),
                       .mark_debug = flags.items("markDebug"),
                       .plugins = flags.items("plugins"),
                       .progress = console_progress(false),
                       .logger = logger(flags.has("verbose"))};
  options.pin_fp32 = pins_of(flags, network, options.precision);
  add_io_formats(flags, "inputIOFormats", network.inputs(), options);
  add_io_formats(flags, "outputIOFormats", network.outputs(), options);
  const bool is_tensorrt = options.backend == Backend::tensorrt;
  if (is_tensorrt) options.tensorrt_timing_cache = flags.text("timingCacheFile");
  const std::optional<TimingCache> cache =
      is_tensorrt ? std::nullopt : timing_cache_of(flags.text("timingCacheFile"));
  const Stopwatch watch;
  Engine engine = build(network, options, cache.value_or(TimingCache()));
  inform("Engine built in {:g} sec.", watch.seconds());
  if (cache) cache->save(flags.text("timingCacheFile"));
  return engine;
}

Engine load_engine(const Flags& flags) {
  if (!flags.build_flags.empty())
    warn("a loaded engine is already built, so these have no effect: {}", join(flags.build_flags));
  const Stopwatch watch;
  Engine engine = Engine::load(flags.text("loadEngine"), {.backend = backend_of(flags),
                                                          .device = flags.integer("device", 0, 0),
                                                          .plugins = flags.items("plugins"),
                                                          .progress = console_progress(false),
                                                          .logger = logger(flags.has("verbose"))});
  inform("Engine deserialized in {:g} sec.", watch.seconds());
  return engine;
}

void refit(const Engine& engine, const Network& network) {
  Refitter refitter = engine.create_refitter();
  refitter.set_weights(network);
  refitter.refit();
}

}  // namespace

Engine make_engine(const Flags& flags) {
  const auto save = [&](const Engine& engine) {
    if (flags.has("saveEngine")) engine.save(flags.text("saveEngine"));
  };
  if (flags.has("loadEngine")) {
    Engine engine = load_engine(flags);
    if (flags.has("onnx") && flags.has("refit")) {
      refit(engine, Network::from_onnx(flags.text("onnx")));
    } else if (flags.has("onnx")) {
      warn("--onnx has no effect with --loadEngine, unless --refit is given too");
    }
    save(engine);
    return engine;
  }
  if (!flags.has("onnx"))
    throw UsageError("give a model with --onnx=FILE, or an engine with --loadEngine=FILE");
  const Network network = Network::from_onnx(flags.text("onnx"));
  Engine engine = build_engine(flags, network);
  save(engine);
  if (flags.has("stripWeights") && !flags.has("skipInference")) refit(engine, network);
  return engine;
}

}  // namespace tenon::cli::trtexec
