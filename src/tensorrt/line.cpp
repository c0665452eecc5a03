#include "tensorrt/line.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "base/format.h"

// A call that a later release deprecates is often the only one that an earlier release of its line has.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
// Which parameters count depends on the line.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LEVEL TENON_TENSORRT_LEVEL
static_assert(LEVEL >= 806, "Tenon needs TensorRT 8.6 or later");

namespace tenon::tensorrt::line {
namespace {

constexpr int32_t kMajorUnit = LEVEL >= 1000 ? 10000 : 1000;

[[maybe_unused]] void lack(std::string_view feature) {
  fail(Status::not_supported, "TensorRT {} has no {}; that needs TensorRT 10 or later",
       version_text(NV_TENSORRT_VERSION), feature);
}

template <class Integer>
Integer narrowed(int64_t value) {
  if (value < std::numeric_limits<Integer>::min() || value > std::numeric_limits<Integer>::max()) {
    fail(Status::not_supported, "{} is beyond the 32-bit extents of TensorRT {}", value,
         version_text(NV_TENSORRT_VERSION));
  }
  return static_cast<Integer>(value);
}

#if LEVEL < 1100
bool comes_from(const nv::ILayer& layer, const std::string& node) {
  const char* metadata = layer.getMetadata();
  return node == layer.getName() ||
         (metadata != nullptr &&
          std::string_view(metadata).find("[ONNX Layer: " + node + "]") != std::string::npos);
}

void pin_to_float32(nv::ILayer& layer) {
  for (int32_t index = 0; index < layer.getNbOutputs(); ++index) {
    if (layer.getOutput(index)->getType() != nv::DataType::kFLOAT) continue;
    layer.setPrecision(nv::DataType::kFLOAT);
    layer.setOutputType(index, nv::DataType::kFLOAT);
  }
}

void set_precision_flags(nv::IBuilderConfig& config, nv::INetworkDefinition& network,
                         const BuildOptions& options) {
  const bool is_narrow = options.precision == Precision::fp16 || options.precision == Precision::bf16;
  if (options.precision == Precision::fp16) config.setFlag(nv::BuilderFlag::kFP16);
#if LEVEL >= 1000
  if (options.precision == Precision::bf16) config.setFlag(nv::BuilderFlag::kBF16);
#else
  if (options.precision == Precision::bf16) lack("bf16");
#endif
  for (int32_t index = 0; index < network.getNbLayers(); ++index) {
    nv::ILayer& layer = *network.getLayer(index);
    const bool is_quantizer =
        layer.getType() == nv::LayerType::kQUANTIZE || layer.getType() == nv::LayerType::kDEQUANTIZE;
    if (is_quantizer && LEVEL < 1000) config.setFlag(nv::BuilderFlag::kINT8);
    const auto is_source = [&](const std::string& node) { return comes_from(layer, node); };
    if (is_narrow && std::ranges::any_of(options.pin_fp32, is_source)) {
      pin_to_float32(layer);
      config.setFlag(nv::BuilderFlag::kOBEY_PRECISION_CONSTRAINTS);
    }
  }
}
#endif

}  // namespace

std::string name() { return kIsRtx ? "tensorrt_rtx" : format("tensorrt{}", NV_TENSORRT_MAJOR); }

Libraries libraries() {
  const std::string suffix = format(".so.{}", NV_TENSORRT_MAJOR);
  if (kIsRtx) return {"libtensorrt_rtx" + suffix, "libtensorrt_onnxparser_rtx" + suffix};
  return {"libnvinfer" + suffix, "libnvonnxparser" + suffix, "libnvinfer_plugin" + suffix};
}

std::string version_text(int32_t version) {
  return format("{}.{}.{}", version / kMajorUnit, version % kMajorUnit / 100, version % 100);
}

bool suits_headers(int32_t version) {
  // Within a line, interfaces only grow. RTX removes calls between its minor releases.
  const int32_t minor = version % kMajorUnit / 100;
  return version / kMajorUnit == NV_TENSORRT_MAJOR &&
         (kIsRtx ? minor == NV_TENSORRT_MINOR : minor >= NV_TENSORRT_MINOR);
}

nv::Dims to_nv(const Dims& dims) {
  if (std::ssize(dims) > nv::Dims::MAX_DIMS)
    fail(Status::not_supported, "{} has more than TensorRT's {} axes", dims, int{nv::Dims::MAX_DIMS});
  nv::Dims converted{static_cast<int32_t>(dims.size()), {}};
  std::ranges::transform(dims, converted.d, narrowed<std::remove_extent_t<decltype(converted.d)>>);
  return converted;
}

std::optional<Dims> from_nv(const nv::Dims& dims) {
  if (dims.nbDims < 0) return std::nullopt;
  return Dims(dims.d, dims.d + dims.nbDims);
}

nv::NetworkDefinitionCreationFlags network_flags(Precision precision) {
#if LEVEL >= 1000
  if (kHasPrecisionFlags && (precision == Precision::fp16 || precision == Precision::bf16)) return 0;
  return 1U << static_cast<int>(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
#else
  return 1U << static_cast<int>(nv::NetworkDefinitionCreationFlag::kEXPLICIT_BATCH);
#endif
}

const nv::ITensor* node_output(nvonnxparser::IParser& parser, const std::string& node, int index) {
#if LEVEL >= 1000
  return parser.getLayerOutputTensor(node.c_str(), index);
#else
  return nullptr;
#endif
}

std::optional<Location> location_of(const nv::ITensor& tensor) {
#ifdef TRT_MAJOR_RTX
  return std::nullopt;
#else
  return static_cast<Location>(tensor.getLocation());
#endif
}

std::string node_name(const nvonnxparser::IParserError& error) {
#if LEVEL >= 1000
  if (error.nodeName() != nullptr) return error.nodeName();
#endif
  return {};
}

void configure(nv::IBuilderConfig& config, nv::INetworkDefinition& network, const BuildOptions& options) {
  if (options.precision != Precision::tf32) config.clearFlag(nv::BuilderFlag::kTF32);
#if LEVEL < 1100
  set_precision_flags(config, network, options);
#endif
#if LEVEL >= 1014
  // Or else ONNX's Attention builds only where there is a fused kernel for its types and sizes.
  for (int32_t index = 0; index < network.getNbLayers(); ++index) {
    if (nv::ILayer* layer = network.getLayer(index); layer->getType() == nv::LayerType::kATTENTION_INPUT)
      static_cast<nv::IAttentionInputLayer*>(layer)->getAttention()->setDecomposable(true);
  }
#endif
  if (options.refittable) config.setFlag(nv::BuilderFlag::kREFIT);
#if LEVEL >= 1000
  if (options.strip_weights) config.setFlag(nv::BuilderFlag::kSTRIP_PLAN);
#else
  if (options.strip_weights) lack("stripped weights");
  // Or else each profile would serve only one context.
  config.setPreviewFeature(nv::PreviewFeature::kPROFILE_SHARING_0806, true);
#endif
}

bool target_current_gpu(nv::IBuilderConfig& config) {
#ifdef TRT_MAJOR_RTX
  return config.setNbComputeCapabilities(1) &&
         config.setComputeCapability(nv::ComputeCapability::kCURRENT, 0);
#else
  return true;
#endif
}

bool set_values(nv::IOptimizationProfile& profile, const char* input, nv::OptProfileSelector bound,
                const Dims& values) {
  const auto count = static_cast<int32_t>(values.size());
#if LEVEL >= 1011
  return profile.setShapeValuesV2(input, bound, values.data(), count);
#else
  std::vector<int32_t> narrow(count);
  std::ranges::transform(values, narrow.begin(), narrowed<int32_t>);
  return profile.setShapeValues(input, bound, narrow.data(), count);
#endif
}

bool mark_debug(nv::INetworkDefinition& network, nv::ITensor& tensor) {
#if LEVEL >= 1012
  return network.markDebug(tensor) && network.markUnfusedTensorsAsDebugTensors();
#elif LEVEL >= 1000
  return network.markDebug(tensor);
#else
  lack("debug tensors");
  return false;
#endif
}

void set_monitor(nv::IBuilderConfig& config, ProgressMonitor& monitor) {
#if LEVEL >= 1000
  config.setProgressMonitor(&monitor);
#endif
}

TimingCache* attach_timing_cache(nv::IBuilderConfig& config, std::string_view content) {
  if (kIsRtx) fail(Status::not_supported, "TensorRT for RTX times nothing, so it has no timing cache");
  std::unique_ptr<TimingCache> cache(config.createTimingCache(content.data(), content.size()));
  return cache && config.setTimingCache(*cache, false) ? cache.release() : nullptr;
}

std::optional<Dims> profile_values(const nv::ICudaEngine& engine, const char* input, int profile,
                                   nv::OptProfileSelector bound, int64_t count) {
#if LEVEL >= 1011
  const int64_t* values = engine.getProfileTensorValuesV2(input, profile, bound);
#elif LEVEL >= 1000
  const int32_t* values = engine.getProfileTensorValues(input, profile, bound);
#else
  const int32_t* values = engine.getProfileShapeValues(profile, engine.getBindingIndex(input), bound);
#endif
  return values != nullptr ? std::optional(Dims(values, values + count)) : std::nullopt;
}

int64_t memory_bytes(const nv::ICudaEngine& engine, int profile) {
#if LEVEL >= 1001
  return engine.getDeviceMemorySizeForProfileV2(profile);
#else
  // setDeviceMemory() takes no size, so the memory must do for every profile.
  return static_cast<int64_t>(engine.getDeviceMemorySize());
#endif
}

bool is_debug_tensor(const nv::ICudaEngine& engine, const char* name) {
#if LEVEL >= 1000
  return engine.isDebugTensor(name);
#else
  lack("debug tensors");
  return false;
#endif
}

nv::IHostMemory* serialize(nv::ICudaEngine& engine, bool was_stripped) {
#if LEVEL >= 1000
  if (was_stripped) {
    const std::unique_ptr<nv::ISerializationConfig> config(engine.createSerializationConfig());
    if (!config || !config->clearFlag(nv::SerializationFlag::kEXCLUDE_WEIGHTS)) return nullptr;
#if LEVEL >= 1014
    if (!config->setFlag(nv::SerializationFlag::kINCLUDE_REFIT)) return nullptr;
#endif
    return engine.serializeWithConfig(*config);
  }
#endif
  return engine.serialize();
}

std::optional<nv::Weights> weight_prototype(const nv::IRefitter& refitter, const char* name) {
#if LEVEL >= 1000
  if (const nv::Weights prototype = refitter.getWeightsPrototype(name); prototype.count >= 0)
    return prototype;
#endif
  return std::nullopt;
}

std::string refit_from_model(void* factory, nv::IRefitter& refitter, nv::ILogger& logger,
                             std::string_view model, const std::function<void()>& commit) {
#if LEVEL >= 1000
  const auto create = reinterpret_cast<decltype(&createNvOnnxParserRefitter_INTERNAL)>(factory);
  const std::unique_ptr<nvonnxparser::IParserRefitter> parser(
      static_cast<nvonnxparser::IParserRefitter*>(create(&refitter, &logger, NV_ONNX_PARSER_VERSION)));
  if (!parser) return "it could not be created";
  if (!parser->refitFromBytes(model.data(), model.size()))
    return parser->getNbErrors() > 0 ? parser->getError(0)->desc() : "it gave no reason";
  commit();
#else
  lack("refit from an ONNX model");
#endif
  return {};
}

nv::IExecutionContext* create_context(nv::ICudaEngine& engine) {
#if LEVEL >= 1000
  return engine.createExecutionContext(nv::ExecutionContextAllocationStrategy::kUSER_MANAGED);
#else
  return engine.createExecutionContextWithoutDeviceMemory();
#endif
}

void set_memory(nv::IExecutionContext& context, void* memory, int64_t bytes) {
#if LEVEL >= 1001
  context.setDeviceMemoryV2(memory, bytes);
#else
  context.setDeviceMemory(memory);
#endif
}

bool set_listener(nv::IExecutionContext& context, DebugListener& listener) {
#if LEVEL >= 1000
  return context.setDebugListener(&listener);
#else
  return false;
#endif
}

bool set_debug_state(nv::IExecutionContext& context, const char* tensor, bool is_on) {
#if LEVEL >= 1000
  return context.setTensorDebugState(tensor, is_on);
#else
  return false;
#endif
}

bool set_unfused_debug_state(nv::IExecutionContext& context, bool is_on) {
#if LEVEL >= 1012
  return context.setUnfusedTensorsDebugState(is_on);
#else
  return false;
#endif
}

}  // namespace tenon::tensorrt::line
