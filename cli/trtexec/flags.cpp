#include "trtexec/flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/format.h"
#include "base/suggest.h"
#include "options.h"

namespace tenon::cli::trtexec {
namespace {

enum class Use : uint8_t { general, build, ignored, refused };
using enum Use;

struct Flag {
  /// Its spellings, with '|' between them, and then '=' and its kind of value if it takes one.
  std::string_view form;
  Use use;
  std::string_view help;

  std::vector<std::string> names() const { return split(form.substr(0, form.find('=')), '|'); }
  bool takes_value() const { return form.find('=') != std::string_view::npos; }
};

constexpr Flag kFlags[] = {
    {"help|h", general, "print this"},
    {"verbose", general, "also print each binding, and each layer's kernel"},
    {"onnx=FILE", general, "the model to build"},
    {"saveEngine=FILE", general, "save a Tenon engine"},
    {"loadEngine=FILE", general, "load a Tenon engine or a TensorRT plan"},
    {"skipInference|buildOnly", general, "stop before timing"},
    {"backend=cpu|cuda|tensorrt", general, "Tenon's own flag; default: cuda if a GPU is usable, else cpu"},
    {"device=N", general, "the GPU"},
    {"plugins|staticPlugins|dynamicPlugins=FILE", general, "a plugin library, for the tensorrt back end"},

    {"fp16", build, "store activations in fp16"},
    {"bf16", build, "store activations in bf16"},
    {"int8", build, "only for a model with quantization nodes, which runs as they say"},
    {"best", build, "fp16, and int8 where the model has quantization nodes"},
    {"noTF32", build, "keep float32 products exact"},
    {"stronglyTyped", build, "run the model's own types, as is the default"},
    {"minShapes=NAME:1x3,...", build, "the profile's smallest shapes; a name may hold one *"},
    {"optShapes=NAME:1x3,...", build, "the shapes to tune for"},
    {"maxShapes=NAME:1x3,...", build, "the profile's largest shapes"},
    {"inputIOFormats=fp16:chw,...", build, "type and format, for all inputs or for each"},
    {"outputIOFormats=fp16:chw,...", build, "the same for outputs"},
    {"layerPrecisions=NODE:fp32,...", build, "ONNX nodes that stay in fp32"},
    {"precisionConstraints=obey|prefer|none", build, "none ignores --layerPrecisions"},
    {"timingCacheFile=FILE", build, "reuse and save the choice of kernels"},
    {"stripWeights|weightless", build, "save the engine without its weights"},
    {"markDebug=T1,T2", build, "tensors for --saveDebugTensors"},
    {"refit", general, "build a refittable engine; with --loadEngine, refit it from --onnx"},

    {"shapes=NAME:1x3,...", general, "the shapes to time; default: the opt shapes"},
    {"loadInputs=NAME:FILE,...", general, "raw bytes; default: generated inputs that the model accepts"},
    {"warmUp=MS", general, "default 200"},
    {"duration=S", general, "time for at least this long; default 3"},
    {"iterations=N", general, "and at least this many runs; default 10"},
    {"infStreams|streams=N", general, "contexts that run at once"},
    {"threads", general, "give each of them a thread"},
    {"noDataTransfers", general, "leave inputs and outputs on the device"},
    {"includeDataTransfers", general, "copy them in every run, as is the default"},

    {"avgRuns=N", general, "runs per printed average; default 10"},
    {"percentile=P1,P2", general, "default 90,95,99"},
    {"exportTimes=FILE", general, "save every run's times as JSON"},
    {"dumpOutput", general, "print the outputs"},
    {"exportOutput=FILE", general, "save them as JSON"},
    {"dumpProfile", general, "print each layer's time"},
    {"exportProfile=FILE", general, "save that as JSON"},
    {"separateProfileRun", general, "time layers in runs of their own, as is always done"},
    {"dumpLayerInfo", general, "print the layers"},
    {"exportLayerInfo=FILE", general, "save them as JSON"},
    {"profilingVerbosity|nvtxMode=layer_names_only|detailed|none", general, "how much is said of each layer"},
    {"saveDebugTensors=NAME:FILE,...", general, "save marked tensors as raw bytes"},

    {"memPoolSize=POOL:MIB,...", ignored, "scratch memory is planned with the activations"},
    {"workspace=MIB", ignored, "scratch memory is planned with the activations"},
    {"explicitBatch", ignored, "the batch is always explicit"},
    {"builderOptimizationLevel=N", ignored, "there is one level of optimization"},
    {"useCudaGraph", ignored, "the cuda back end always uses CUDA graphs, and the others never do"},
    {"noCudaGraph", ignored, "the cuda back end always uses CUDA graphs, and the others never do"},
    {"useSpinWait", ignored, "the driver chooses how to wait"},
    {"noSpinWait", ignored, "the driver chooses how to wait"},
    {"tacticSources=LIST", ignored, "Tenon chooses its libraries by timing"},
    {"avgTiming|minTiming=N", ignored, "Tenon chooses how often to time a kernel"},
    {"noBuilderCache", ignored, "equal layers always share their timings"},
    {"maxAuxStreams=N", ignored, "an inference uses one stream"},
    {"allocationStrategy=NAME", ignored, "activations are allocated before the timing"},
    {"useManagedMemory", ignored, "inputs and outputs are in device memory"},
    {"exposeDMA", ignored, "a stream's transfers never overlap its computing"},
    {"versionCompatible|vc", ignored, "an engine always loads in later releases"},
    {"hardwareCompatibilityLevel=LEVEL", ignored, "an engine always loads on other GPUs"},

    {"calib=FILE", refused, "Tenon does not calibrate; put quantization nodes in the model"},
    {"fp8", refused, "put quantization nodes in the model, which then needs no flag"},
    {"int4", refused, "put quantization nodes in the model, which then needs no flag"},
    {"sparsity=MODE", refused, "Tenon has no sparse kernels"},
    {"layerOutputTypes=LIST", refused, "use --layerPrecisions to keep nodes in fp32"},
    {"useDLACore=N", refused, "Tenon does not run on a DLA"},
    {"batch|maxBatch=N", refused, "give the batch in --shapes"},
};

const Flag& flag_named(const std::string& name) {
  std::vector<std::string> known;
  for (const Flag& flag : kFlags) {
    for (const std::string& spelling : flag.names()) {
      known.push_back((spelling.size() > 1 ? "--" : "-") + spelling);
      if (known.back() == name) return flag;
    }
  }
  throw UsageError(format("unknown option '{}'{}", name, suggestion(name, known)));
}

}  // namespace

Flags::Flags(std::span<char* const> words) {
  for (const std::string word : words) {
    const size_t sign = word.find('=');
    const std::string name = word.substr(0, sign);
    const Flag& flag = flag_named(name);
    if (word == "--sparsity=disable") continue;
    if (flag.use == refused) throw UsageError(format("{} is not supported: {}", name, flag.help));
    const std::string value = sign != std::string::npos ? word.substr(sign + 1) : "";
    if (flag.takes_value() && value.empty())
      throw UsageError(format("{} needs a value: --{}", name, flag.form));
    if (!flag.takes_value() && sign != std::string::npos) throw UsageError(format("{} takes no value", name));
    if (flag.use == ignored) notices.push_back(format("{} has no effect: {}", name, flag.help));
    if (flag.use == build) build_flags.push_back(name);
    values_[flag.names()[0]].push_back(value);
  }
}

std::string Flags::text(const std::string& name) const { return has(name) ? values_.at(name).back() : ""; }

double parse_number(const std::string& flag, const std::string& text, double least, double most) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end || !(number >= least && number <= most))
    throw UsageError(format("--{} takes a number from {} to {}, not '{}'", flag, least, most, text));
  return number;
}

double Flags::number(const std::string& name, double fallback, double least) const {
  return has(name) ? parse_number(name, text(name), least, INT32_MAX) : fallback;
}

int Flags::integer(const std::string& name, int fallback, int least) const {
  const double value = number(name, fallback, least);
  if (value != std::floor(value)) throw UsageError(format("--{} takes a whole number, not {}", name, value));
  return static_cast<int>(value);
}

std::string Flags::choice(const std::string& name, const std::vector<std::string>& choices) const {
  if (!has(name)) return choices[0];
  if (std::ranges::count(choices, text(name)) == 0)
    throw UsageError(format("--{} takes one of {}, not '{}'", name, join(choices), text(name)));
  return text(name);
}

std::vector<std::string> Flags::items(const std::string& name) const {
  return has(name) ? split(join(values_.at(name), ","), ',') : std::vector<std::string>();
}

std::map<std::string, std::string> Flags::named_items(const std::string& name) const {
  std::map<std::string, std::string> values;
  for (const std::string& item : items(name)) {
    const auto named = split_named(item);
    if (!named) throw UsageError(format("--{} takes NAME:VALUE, not '{}'", name, item));
    values[named->first] = named->second;
  }
  return values;
}

bool matches(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

std::string help_text() {
  std::string text = "Builds and times an ONNX model with Tenon, and takes trtexec's flags.\n";
  for (const auto& [use, title] : {std::pair(general, "Options"),
                                   {build, "Build options"},
                                   {ignored, "Accepted with a notice"},
                                   {refused, "Refused"}}) {
    text += format("\n{}:\n", title);
    for (const Flag& flag : kFlags) {
      if (flag.use == use) text += format("  --{:<38} {}\n", flag.form, flag.help);
    }
  }
  return text +
         "\nExamples:\n"
         "  tenon-trtexec --onnx=model.onnx --fp16 --shapes=ids:1x128 --saveEngine=model.tenon\n"
         "  tenon-trtexec --loadEngine=model.tenon --noDataTransfers --exportProfile=layers.json";
}

}  // namespace tenon::cli::trtexec
