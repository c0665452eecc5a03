#include "engine.h"

#include "onnx/model.h"

namespace tenon::rig {
namespace {

Engine build_blueprint(const Blueprint& blueprint) {
  Network network = blueprint.network;
  for (const std::string& name : blueprint.options.mark_debug) network.mark_output(name);
  return build_on_cpu(
      network, {.refittable = blueprint.options.refittable, .io_formats = blueprint.options.io_formats});
}

void refit(const Engine& engine, const NamedTensors& weights) {
  if (weights.empty()) return;
  Refitter refitter = engine.create_refitter();
  for (const auto& [name, values] : weights) refitter.set_weights(name, values);
  refitter.refit();
}

class Inspector final : public Object<nv::IEngineInspector, api::StubVEngineInspector> {
 public:
  explicit Inspector(const FakeEngine& engine) : Object(&engine), engine_(engine) {}

  /// As in TensorRT, the text lasts only until the next call.
  const char* getLayerInformation(int32_t index,
                                  nv::LayerInformationFormat /*format*/) const noexcept override {
    text_ = "\"layer " + std::to_string(index) + '"';
    if (engine_.blueprint.is_detailed) text_ = R"({"LayerType": "double", "Name": )" + text_ + "}";
    return text_.c_str();
  }

 private:
  const FakeEngine& engine_;
  mutable std::string text_;
};

/// The first two weights count as fused: one cannot be refitted without the other.
class FakeRefitter final : public Object<nv::IRefitter, api::StubVRefitter> {
 public:
  explicit FakeRefitter(FakeEngine& engine)
      : Object(&engine), engine_(engine), cpu_(engine.cpu.create_refitter()) {
    names = cpu_.diagnostic_snapshot().all_named_weights;
  }

  void setErrorRecorder(nv::IErrorRecorder* recorder) noexcept override { report_to(recorder); }
  bool setMaxThreads(int32_t count) noexcept override { return require(count > 0, "a refit has a thread"); }
  int32_t getAllWeights(int32_t size, const char** given) noexcept override {
    std::vector<const char*> all = {nullptr};  // An unnamed weight.
    for (const std::string& name : names) all.push_back(name.c_str());
    return give(all, size, given);
  }
  int32_t getMissingWeights(int32_t size, const char** given) noexcept override {
    const bool has_fused = names.size() > 1 && (staged_.contains(names[0]) || staged_.contains(names[1]));
    std::vector<const char*> missing;
    for (size_t index = 0; index < names.size(); ++index) {
      if (!staged_.contains(names[index]) && (engine_.lacks_weights || (has_fused && index < 2)))
        missing.push_back(names[index].c_str());
    }
    return give(missing, size, given);
  }
#if LEVEL >= 1000
  nv::Weights getWeightsPrototype(const char* name) const noexcept override {
    const Tensor present = cpu_.weights(name);
    return {static_cast<nv::DataType>(present.type()), nullptr, present.size()};
  }
#endif
  /// Like TensorRT, it keeps only the pointer.
  bool setNamedWeights(const char* name, nv::Weights weights) noexcept override {
    const Tensor present = cpu_.weights(name);
    if (!require(static_cast<DataType>(weights.type) == present.type() && weights.count == present.size(),
                 "a weight keeps its type and count"))
      return false;
    staged_[name] = Tensor(present.type(), present.shape(), const_cast<void*>(weights.values), nullptr);
    return require(!is_on_device(weights.values), "weights with no location are on the host");
  }
  /// Fails only after it has changed the engine, as TensorRT may.
  bool refitCudaEngine() noexcept override {
    require_gpu();
    require(engine_.enqueues_in_flight == 0, "no work is in flight during a refit");
    if (!require(getMissingWeights(0, nullptr) == 0, "no weight is missing")) return false;
    for (const auto& [name, values] : staged_) engine_.blueprint.refitted[name] = values.clone();
    refit(engine_.cpu, staged_);
    engine_.lacks_weights = false;
    ++engine_.refits;
    return !is_failing("refit");
  }

  std::vector<std::string> names;

 private:
  static int32_t give(const std::vector<const char*>& all, int32_t size, const char** given) {
    std::copy_n(all.begin(), std::min<size_t>(size, all.size()), given);
    return static_cast<int32_t>(all.size());
  }

  FakeEngine& engine_;
  Refitter cpu_;
  NamedTensors staged_;
};

struct Runtime final : Object<nv::IRuntime, api::StubVRuntime> {
  void setErrorRecorder(nv::IErrorRecorder* recorder) noexcept override { report_to(recorder); }
#if LEVEL >= 1000
  nv::ICudaEngine* deserializeCudaEngine(const void* bytes, size_t size) noexcept override{
#else
  nv::ICudaEngine* deserializeCudaEngine(const void* bytes, size_t size,
                                         nv::IPluginFactory*) noexcept override {
#endif
      require_gpu();
  require(state().has_standard_plugins || tensorrt::line::kIsRtx, "plugins are registered before loading");
  if (is_failing("deserialize", nv::ErrorCode::kFAILED_ALLOCATION)) return nullptr;
  const Plan expected;
  if (size != sizeof expected || std::memcmp(bytes, &expected, offsetof(Plan, number)) != 0) {
    refuse("Serialization assertion failed");
    return nullptr;
  }
  Plan plan;
  std::memcpy(&plan, bytes, size);
  return new (std::nothrow) FakeEngine(*this, state().blueprints.at(plan.number));
}
};  // namespace

#if LEVEL >= 1000
struct SerializationConfig final : Object<nv::ISerializationConfig, api::StubVSerializationConfig> {
  bool setFlag(nv::SerializationFlag /*flag*/) noexcept override { return true; }
  bool clearFlag(nv::SerializationFlag flag) noexcept override {
    return includes_weights = flag == nv::SerializationFlag::kEXCLUDE_WEIGHTS;
  }

  bool includes_weights = false;
};

class ParserRefitter final : public nvonnxparser::StubIParserRefitter, Alive {
 public:
  explicit ParserRefitter(FakeRefitter& refitter) : Alive(&refitter), refitter_(refitter) {}
  /// The weights are its own, so they are gone with it.
  ~ParserRefitter() override {
    for (Tensor& weight : weights_) std::memset(weight.data(), 0xff, weight.byte_size());
  }

  bool refitFromBytes(const void* bytes, size_t size, const char* /*path*/) noexcept override {
    const Network network = Network::from_onnx_bytes({static_cast<const std::byte*>(bytes), size});
    for (const onnx::Initializer& weight : network.model()->graph.initializers) {
      if (std::ranges::count(refitter_.names, weight.name) == 0) continue;
      const Tensor& own = weights_.emplace_back(weight.value.clone());
      refitter_.setNamedWeights(weight.name.c_str(),
                                {static_cast<nv::DataType>(own.type()), own.data(), own.size()});
    }
    return true;
  }

 private:
  FakeRefitter& refitter_;
  std::vector<Tensor> weights_;
};
#endif

}  // namespace tenon::rig

FakeEngine::FakeEngine(const Alive& runtime, Blueprint source)
    : Object(&runtime),
      blueprint(std::move(source)),
      cpu(build_blueprint(blueprint)),
      lacks_weights(blueprint.options.strip_weights) {
  for (const auto& [name, original] : blueprint.ports) names.insert(names.begin(), name);
  refit(cpu, blueprint.refitted);
}

nv::IEngineInspector* FakeEngine::createEngineInspector() const noexcept {
  return new (std::nothrow) Inspector(*this);
}

#if LEVEL >= 1000
nv::ISerializationConfig* FakeEngine::createSerializationConfig() noexcept {
  return new (std::nothrow) SerializationConfig;
}

nv::IHostMemory* FakeEngine::serializeWithConfig(nv::ISerializationConfig& given) const noexcept {
  const auto& config = static_cast<SerializationConfig&>(given);
  Blueprint saved = blueprint;
  saved.options.strip_weights &= !config.includes_weights;
  return plan_of(saved);
}
#endif

}  // namespace tenon::rig

using namespace tenon::rig;

extern "C" {

TENON_API void* createInferRuntime_INTERNAL(void* /*logger*/, int32_t /*version*/) noexcept {
  return static_cast<nv::IRuntime*>(new (std::nothrow) Runtime);
}

TENON_API void* createInferRefitter_INTERNAL(void* given, void* /*logger*/, int32_t /*version*/) noexcept {
  auto& engine = static_cast<FakeEngine&>(*static_cast<nv::ICudaEngine*>(given));
  if (!require(engine.isRefittable(), "only a refittable engine has a refitter")) return nullptr;
  return static_cast<nv::IRefitter*>(new (std::nothrow) FakeRefitter(engine));
}

#if LEVEL >= 1000
TENON_API void* createNvOnnxParserRefitter_INTERNAL(
    void* refitter, void* /*logger*/,
    int32_t /*version*/) noexcept(noexcept(createNvOnnxParserRefitter_INTERNAL(nullptr, nullptr, 0))) {
  return static_cast<nvonnxparser::IParserRefitter*>(
      new (std::nothrow) ParserRefitter(static_cast<FakeRefitter&>(*static_cast<nv::IRefitter*>(refitter))));
}
#endif
}
