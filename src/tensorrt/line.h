#pragma once

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <optional>
#include <string>

#include "tenon/build_options.h"

// 100 * major + minor. TensorRT for RTX numbers its releases from 1, and has the interfaces of 11.
#ifdef TRT_MAJOR_RTX
#define TENON_TENSORRT_LEVEL 1100
#else
#define TENON_TENSORRT_LEVEL (NV_TENSORRT_MAJOR * 100 + NV_TENSORRT_MINOR)
#endif

namespace tenon::tensorrt {
namespace nv = nvinfer1;
}

/// Every difference between TensorRT's lines. No other file of the module asks which one it is compiled for.
namespace tenon::tensorrt::line {

#ifdef TRT_MAJOR_RTX
inline constexpr bool kIsRtx = true;
#else
inline constexpr bool kIsRtx = false;
#endif
/// Of every address that is bound.
inline constexpr int64_t kAlignment = 256;
inline constexpr bool kBuildsWithoutGpu = kIsRtx;
/// Without them, the graph itself must be cast.
inline constexpr bool kHasPrecisionFlags = TENON_TENSORRT_LEVEL < 1100;
inline constexpr bool kHasDebugTensors = TENON_TENSORRT_LEVEL >= 1000;
inline constexpr bool kHasUnfusedTensors = TENON_TENSORRT_LEVEL >= 1012;
inline constexpr bool kContextsSurviveRefit = TENON_TENSORRT_LEVEL >= 1000;
inline constexpr bool kHasParserRefitter = TENON_TENSORRT_LEVEL >= 1000;

// The library.

/// As in "tensorrt10".
std::string name();
struct Libraries {
  std::string core;
  std::string parser;
  std::string plugins;  ///< Empty if the line has no standard plugins.
};
Libraries libraries();
/// These two take what getInferLibVersion() gives.
std::string version_text(int32_t version);
bool suits_headers(int32_t version);

// Callbacks.

#if TENON_TENSORRT_LEVEL >= 1000
using DebugListener = nv::IDebugListener;
using ProgressMonitor = nv::IProgressMonitor;
#else
// Never installed: they only let the classes that derive from them compile.
struct DebugListener {
  virtual bool processDebugTensor(const void* address, nv::TensorLocation location, nv::DataType type,
                                  const nv::Dims& shape, const char* name, cudaStream_t stream) = 0;
  virtual ~DebugListener() = default;
};
struct ProgressMonitor {
  virtual void phaseStart(const char* phase, const char* parent, int32_t steps) noexcept = 0;
  virtual bool stepComplete(const char* phase, int32_t step) noexcept = 0;
  virtual void phaseFinish(const char* phase) noexcept = 0;
  virtual ~ProgressMonitor() = default;
};
#endif

class OutputAllocator : public nv::IOutputAllocator {
 public:
  virtual void* output_memory(const char* name, uint64_t bytes, uint64_t alignment) noexcept = 0;

#if TENON_TENSORRT_LEVEL >= 1000
  void* reallocateOutputAsync(const char* name, void*, uint64_t bytes, uint64_t alignment,
                              cudaStream_t) noexcept final{
#else
  void* reallocateOutput(const char* name, void*, uint64_t bytes, uint64_t alignment) noexcept final {
#endif
      return output_memory(name, bytes, alignment);
}
};  // namespace tenon::tensorrt::line

#if TENON_TENSORRT_LEVEL >= 1000
using GpuAllocator = nv::IGpuAllocator;
#else
struct GpuAllocator : nv::IGpuAllocator {
  void free(void* memory) noexcept final { deallocate(memory); }
};
#endif

// RTX deprecates the class, which it never needs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
using TimingCache = nv::ITimingCache;
#pragma GCC diagnostic pop

// Values.

/// A rank or an extent that the line cannot hold is `not_supported`.
nv::Dims to_nv(const Dims& dims);
/// Empty for TensorRT's mark of an unknown or invalid shape.
std::optional<Dims> from_nv(const nv::Dims& dims);

// Parsing and building. What the line lacks is `not_supported`, and `false` is TensorRT's own refusal.

nv::NetworkDefinitionCreationFlags network_flags(Precision precision);
/// The parser's tensor for a node's output; null if it or the line keeps none.
const nv::ITensor* node_output(nvonnxparser::IParser& parser, const std::string& node, int index);
/// Empty if the line does not say.
std::optional<Location> location_of(const nv::ITensor& tensor);
/// The node that an error is about, which may lie in a subgraph; empty if the line does not say.
std::string node_name(const nvonnxparser::IParserError& error);
/// Sets precision, pinned nodes, refitting and stripping, and lifts the limits that a line has by default.
void configure(nv::IBuilderConfig& config, nv::INetworkDefinition& network, const BuildOptions& options);
/// Without this, RTX builds for the GPUs from Ampere on. The other lines always build for the current one.
bool target_current_gpu(nv::IBuilderConfig& config);
bool set_values(nv::IOptimizationProfile& profile, const char* input, nv::OptProfileSelector bound,
                const Dims& values);
/// Also marks the tensors that survive fusion, where the line can.
bool mark_debug(nv::INetworkDefinition& network, nv::ITensor& tensor);
void set_monitor(nv::IBuilderConfig& config, ProgressMonitor& monitor);
/// The caller owns the result, which is null if TensorRT refuses the content. No content starts a new cache.
TimingCache* attach_timing_cache(nv::IBuilderConfig& config, std::string_view content);

// Engines.

std::optional<Dims> profile_values(const nv::ICudaEngine& engine, const char* input, int profile,
                                   nv::OptProfileSelector bound, int64_t count);
int64_t memory_bytes(const nv::ICudaEngine& engine, int profile);
bool is_debug_tensor(const nv::ICudaEngine& engine, const char* name);
/// With whatever weights a refit has given it, and still refittable if the line allows that.
nv::IHostMemory* serialize(nv::ICudaEngine& engine, bool was_stripped);
/// The type and count of a weight; empty if the line does not say.
std::optional<nv::Weights> weight_prototype(const nv::IRefitter& refitter, const char* name);
/// Stages every weight of an ONNX model, and calls `commit` while they are alive. `factory` is
/// createNvOnnxParserRefitter_INTERNAL. Gives the parser's complaints, which are none on success.
std::string refit_from_model(void* factory, nv::IRefitter& refitter, nv::ILogger& logger,
                             std::string_view model, const std::function<void()>& commit);

// Contexts.

/// It has no activation memory until set_memory().
nv::IExecutionContext* create_context(nv::ICudaEngine& engine);
void set_memory(nv::IExecutionContext& context, void* memory, int64_t bytes);
bool set_listener(nv::IExecutionContext& context, DebugListener& listener);
bool set_debug_state(nv::IExecutionContext& context, const char* tensor, bool is_on);
bool set_unfused_debug_state(nv::IExecutionContext& context, bool is_on);

}  // namespace tenon::tensorrt::line
