#include <bit>
#include <thread>

#include "network.h"

namespace tenon::rig {
namespace {

int live_builders = 0;

struct ParserError final : nvonnxparser::StubIParserError {
  ParserError(std::string reason, int node) : reason(std::move(reason)), position(node) {}
  const char* desc() const override { return reason.c_str(); }
  int node() const override { return position; }
#if LEVEL >= 1000
  const char* nodeName() const override { return ""; }
#endif

  std::string reason;
  int position;
};

class Parser final : public nvonnxparser::StubIParser, Alive {
 public:
  explicit Parser(FakeNetwork& network) : Alive(&network), network_(network) {}
  ~Parser() override { network_.has_weights = false; }

  bool parse(const void* bytes, size_t size, const char* /*path*/) noexcept override {
    require(state().has_standard_plugins || tensorrt::line::kIsRtx, "plugins are registered before parsing");
    const Network& model = network_.blueprint.network =
        Network::from_onnx_bytes({static_cast<const std::byte*>(bytes), size});
    const std::vector<OnnxLayerOutputTensorMetadata> outputs = model.layer_outputs();
    for (const UnsupportedNode& node : model.unsupported_nodes()) {
      const auto found = std::ranges::find(outputs, node.name, &OnnxLayerOutputTensorMetadata::layer_name);
      errors_.emplace_back("no importer", found - outputs.begin());
    }
    if (!errors_.empty()) return false;
    for (const EngineTensorBinding& port : build_on_cpu(model).bindings()) {
      if (LEVEL < 1000 && port.data_type == DataType::int64)
        errors_.emplace_back("the double does not narrow int64", -1);
      if (port.io_mode == IoMode::input)
        network_.inputs.push_back(
            &add({port.name, port.data_type, port.engine_shape, true, false, port.is_shape_inference_io}));
    }
    for (const OnnxLayerOutputTensorMetadata& output : outputs) {
      network_.layers.emplace_back(output.layer_name, output.output_index,
                                   add({output.tensor_name, output.data_type.value_or(DataType::float32),
                                        output.shape.value_or(Dims()), false, output.is_network_output}));
    }
    return network_.has_weights = errors_.empty();
  }
  int getNbErrors() const noexcept override { return static_cast<int>(errors_.size()); }
  const nvonnxparser::IParserError* getError(int index) const noexcept override { return &errors_.at(index); }
#if LEVEL >= 1000
  const nv::ITensor* getLayerOutputTensor(const char* node, int64_t index) noexcept override {
    for (const FakeLayer& layer : network_.layers) {
      if (layer.node == node && layer.index == index) return &layer.output;
    }
    return nullptr;
  }
#endif

 private:
  FakeTensor& add(TensorFacts facts) {
    return network_.tensors.emplace_back(std::move(facts), network_.names);
  }

  FakeNetwork& network_;
  std::deque<ParserError> errors_;
};

struct FakeProfile final : Object<nv::IOptimizationProfile, api::StubVOptimizationProfile> {
#if LEVEL >= 1000
  bool setDimensions(const char* input, nv::OptProfileSelector bound,
                     const nv::Dims& dims) noexcept override {
#else
  bool setDimensions(const char* input, nv::OptProfileSelector bound, nv::Dims dims) noexcept override {
#endif
    bound_of(profile.shapes[input], bound) = shape_of(dims);
    return true;
  }
#if LEVEL >= 1011
  bool setShapeValuesV2(const char* input, nv::OptProfileSelector bound, const int64_t* values,
                        int32_t count) noexcept override {
#else
  bool setShapeValues(const char* input, nv::OptProfileSelector bound, const int32_t* values,
                      int32_t count) noexcept override {
#endif
    bound_of(profile.values[input], bound).assign(values, values + count);
    return true;
  }

  Profile profile;
};

/// It holds a `+` for each build that has used it.
struct TimingCache final : Object<nv::ITimingCache, api::StubVTimingCache> {
  ~TimingCache() override { require(!is_used || live_builders == 0, "a timing cache outlives its builders"); }
  nv::IHostMemory* serialize() const noexcept override { return new (std::nothrow) HostMemory(content); }

  mutable std::string content;
  mutable bool is_used = false;
};

struct Config final : Object<nv::IBuilderConfig, api::StubVBuilderConfig> {
  using Object::Object;

  void setFlag(nv::BuilderFlag flag) noexcept override { flags.insert(flag); }
  void clearFlag(nv::BuilderFlag flag) noexcept override { flags.erase(flag); }
  void setProfilingVerbosity(nv::ProfilingVerbosity given) noexcept override { verbosity = given; }
  int32_t addOptimizationProfile(const nv::IOptimizationProfile* profile) noexcept override {
    profiles.push_back(static_cast<const FakeProfile*>(profile)->profile);
    return static_cast<int32_t>(profiles.size()) - 1;
  }
  nv::ITimingCache* createTimingCache(const void* bytes, size_t size) const noexcept override {
    auto* cache = new (std::nothrow) TimingCache;
    if (size > 0) cache->content.assign(static_cast<const char*>(bytes), size);
    return cache;
  }
  bool setTimingCache(const nv::ITimingCache& given, bool /*ignores_mismatch*/) noexcept override {
    const auto& cache = static_cast<const TimingCache&>(given);
    if (cache.content.find_first_not_of('+') != std::string::npos)
      return refuse("the cache is from another device");
    cache.content += '+';
    return cache.is_used = true;
  }
#ifdef TRT_MAJOR_RTX
  bool setNbComputeCapabilities(int32_t count) noexcept override {
    capability_count = count;
    return true;
  }
  bool setComputeCapability(nv::ComputeCapability /*capability*/, int32_t index) noexcept override {
    require_gpu();
    return require(index < capability_count, "the number of compute capabilities is set first");
  }
  int capability_count = 0;
#endif
#if LEVEL >= 1000
  void setProgressMonitor(nv::IProgressMonitor* given) noexcept override { monitor = given; }
#else
  void setPreviewFeature(nv::PreviewFeature feature, bool is_on) noexcept override {
    shares_profiles = feature == nv::PreviewFeature::kPROFILE_SHARING_0806 && is_on;
  }
#endif

  std::set<nv::BuilderFlag> flags = {nv::BuilderFlag::kTF32};
  nv::ProfilingVerbosity verbosity = nv::ProfilingVerbosity::kLAYER_NAMES_ONLY;
  std::vector<Profile> profiles;
  tensorrt::line::ProgressMonitor* monitor = nullptr;
  bool shares_profiles = LEVEL >= 1000;
};

std::set<std::string> settings_of(const FakeNetwork& network, const Config& config) {
  std::set<std::string> words;
  const auto note = [&](nv::BuilderFlag flag, const char* word) {
    if (config.flags.contains(flag)) words.insert(word);
  };
  note(nv::BuilderFlag::kTF32, "tf32");
  note(nv::BuilderFlag::kREFIT, "refit");
#if LEVEL >= 1000
  note(nv::BuilderFlag::kSTRIP_PLAN, "strip");
#endif
#if LEVEL < 1100
  note(nv::BuilderFlag::kFP16, "fp16");
  note(nv::BuilderFlag::kOBEY_PRECISION_CONSTRAINTS, "obey");
#endif
#if LEVEL >= 1000 && LEVEL < 1100
  note(nv::BuilderFlag::kBF16, "bf16");
  const bool is_strongly_typed =
      network.flags == 1U << static_cast<int>(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
  require(is_strongly_typed != (words.contains("fp16") || words.contains("bf16")),
          "a network is either strongly typed or has precision flags");
#endif
  for (const FakeLayer& layer : network.layers) {
    if (layer.is_pinned) words.insert("pinned " + layer.node);
  }
  return words;
}

/// Whether the monitor lets the build finish. The second step is reported from another thread.
bool run_phases(tensorrt::line::ProgressMonitor& monitor) {
  monitor.phaseStart("tuning", nullptr, 3);
  bool goes_on = monitor.stepComplete("tuning", 0);
  std::thread([&] { goes_on = goes_on && monitor.stepComplete("tuning", 1); }).join();
  goes_on = goes_on && monitor.stepComplete("tuning", 2);
  monitor.phaseFinish("tuning");
  return goes_on;
}

class Builder final : public Object<nv::IBuilder, api::StubVBuilder> {
 public:
  explicit Builder(nv::ILogger& logger) : logger_(logger) { ++live_builders; }
  ~Builder() override { --live_builders; }

  void setErrorRecorder(nv::IErrorRecorder* recorder) noexcept override { report_to(recorder); }
  nv::IBuilderConfig* createBuilderConfig() noexcept override { return new (std::nothrow) Config(this); }
  nv::IOptimizationProfile* createOptimizationProfile() noexcept override {
    return &profiles_.emplace_back();
  }
  nv::INetworkDefinition* createNetworkV2(nv::NetworkDefinitionCreationFlags flags) noexcept override {
    require(LEVEL >= 1000 || flags == 1, "the ONNX parser needs an explicit batch");
    return new (std::nothrow) FakeNetwork(*this, flags);
  }

  nv::IHostMemory* buildSerializedNetwork(nv::INetworkDefinition& definition,
                                          nv::IBuilderConfig& settings) noexcept override {
    const auto& network = static_cast<FakeNetwork&>(definition);
    const auto& config = static_cast<Config&>(settings);
    if (!tensorrt::line::kIsRtx) require_gpu();
    require(network.has_weights, "the parser, which owns the weights, outlives the build");
    require(config.shares_profiles, "contexts may share a profile");
    ++state().builds;
    state().build_settings = settings_of(network, config);
    logger_.log(nv::ILogger::Severity::kWARNING, "this is only a double");
    if (is_failing("build") || (config.monitor != nullptr && !run_phases(*config.monitor))) return nullptr;

    Blueprint blueprint = network.blueprint;
    blueprint.is_detailed = config.verbosity == nv::ProfilingVerbosity::kDETAILED;
    blueprint.options.profiles = config.profiles;
    blueprint.options.refittable = state().build_settings.contains("refit");
    blueprint.options.strip_weights = state().build_settings.contains("strip");
    for (const FakeTensor& tensor : network.tensors) {
      if (!tensor.facts.is_input && !tensor.facts.is_output) continue;
      blueprint.ports[tensor.name] = tensor.facts.onnx_name;
      blueprint.options.io_formats[tensor.facts.onnx_name].format =
          static_cast<TensorFormat>(std::countr_zero(tensor.formats));
      for (const Profile& profile : config.profiles) {
        require(profile.values.contains(tensor.name) == tensor.facts.is_shape_tensor,
                "just the shape tensors have values");
        require(tensor.facts.is_output || std::ranges::count(tensor.facts.shape, -1) == 0 ||
                    profile.shapes.contains(tensor.name),
                "each profile covers each dynamic input");
      }
    }
    return plan_of(std::move(blueprint));
  }

 private:
  nv::ILogger& logger_;
  std::deque<FakeProfile> profiles_;
};

struct Registry final : nv::StubIPluginRegistry {
  PluginLibraryHandle loadLibrary(const char* path) noexcept override {
    state().plugin_libraries.emplace_back(path);
    return this;
  }
};

}  // namespace
}  // namespace tenon::rig

using namespace tenon::rig;

extern "C" {

TENON_API int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }

TENON_API bool initLibNvInferPlugins(void* /*logger*/, const char* /*plugin_namespace*/) {
  return state().has_standard_plugins = true;
}

TENON_API nv::IPluginRegistry* getPluginRegistry() noexcept {
  static Registry registry;
  return &registry;
}

/// Only its presence counts.
TENON_API void getCreators() {}

TENON_API void* createInferBuilder_INTERNAL(void* logger, int32_t /*version*/) noexcept {
  return static_cast<nv::IBuilder*>(new (std::nothrow) Builder(*static_cast<nv::ILogger*>(logger)));
}

TENON_API void* createNvOnnxParser_INTERNAL(void* network, void* /*logger*/, int /*version*/) noexcept(
    noexcept(createNvOnnxParser_INTERNAL(nullptr, nullptr, 0))) {
  return static_cast<nvonnxparser::IParser*>(
      new (std::nothrow) Parser(static_cast<FakeNetwork&>(*static_cast<nv::INetworkDefinition*>(network))));
}
}
