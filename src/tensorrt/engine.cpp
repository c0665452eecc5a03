#include "tensorrt/engine.h"

#include <algorithm>

#include "base/format.h"
#include "tensorrt/common/layer_info.h"
#include "tensorrt/context.h"
#include "tensorrt/library.h"

namespace tenon::tensorrt {
namespace {

bool is_small_index(const backend::IoTensor& tensor) {
  return (tensor.type == DataType::int32 || tensor.type == DataType::int64) &&
         std::ranges::count(tensor.shape, -1) == 0 && element_count(tensor.shape) <= kMostShapeValues;
}

}  // namespace

void release_on(const backend::Gpu& gpu, const std::function<void()>& release) noexcept {
  try {
    gpu.as_current(release);
  } catch (const Error&) {
    release();
  }
}

Engine::Engine(std::string_view plan, const PreparedModel* source, const BuildOptions& options,
               backend::Gpu gpu)
    : gpu_(std::move(gpu)), debug_tensors_(options.mark_debug) {
  if (source != nullptr) model_ = source->model;
  const auto load = [&] {
    library::load_plugins(options.plugins);
    runtime_ = library::create_runtime(errors_);
    engine_ = errors_.own(runtime_->deserializeCudaEngine(plan.data(), plan.size()), "load the plan",
                          Status::invalid_argument);
    verbosity_ = engine_->getProfilingVerbosity();
    for (int profile = 0; profile < engine_->getNbOptimizationProfiles(); ++profile)
      memory_bytes_.push_back(line::memory_bytes(*engine_, profile));
    for (const std::string& name : debug_tensors_) {
      if (!line::is_debug_tensor(*engine_, name.c_str()))
        fail(Status::not_found, "'{}' was not marked as a debug tensor when the plan was built", name);
    }
    read_tensors(source);
    read_layers();
    if (engine_->isRefittable()) find_weights();
  };
  call(
      [&] {
        try {
          load();
        } catch (...) {
          engine_.reset();  // While its GPU is still current.
          throw;
        }
      },
      &options.logger);
}

Engine::~Engine() {
  release_on(gpu_, [&] {
    engine_.reset();
    runtime_.reset();
  });
}

void Engine::call(const std::function<void()>& calls, const Logger* logger) const {
  const std::lock_guard lock(mutex_);
  const Errors::Scope scope(errors_, logger);
  gpu_.as_current(calls);
}

backend::IoTensor Engine::read_tensor(const char* name) const {
  const nv::TensorFormat format = engine_->getTensorFormat(name, 0);
  backend::IoTensor tensor{.name = name,
                           .type = static_cast<DataType>(engine_->getTensorDataType(name)),
                           .mode = static_cast<IoMode>(engine_->getTensorIOMode(name)),
                           .shape = line::from_nv(engine_->getTensorShape(name)).value_or(Dims()),
                           .format = static_cast<TensorFormat>(format)};
  const auto refuse = [&](std::string_view reason) {
    fail(Status::not_supported, "the plan's {} '{}' {}, which Tenon cannot bind", tensor.mode, name, reason);
  };
  if (format == nv::TensorFormat::kDLA_LINEAR || format == nv::TensorFormat::kDLA_HWC4)
    refuse("has a DLA format");
  for (int profile = 1; profile < std::ssize(memory_bytes_); ++profile) {
    if (engine_->getTensorFormat(name, profile) != format) refuse("has another format in each profile");
  }
  const bool is_on_host = engine_->getTensorLocation(name) == nv::TensorLocation::kHOST;
  tensor.is_shape_input = tensor.mode == IoMode::input && (is_on_host || engine_->isShapeInferenceIO(name));
  if (tensor.is_shape_input ? !is_small_index(tensor) : is_on_host) refuse("lies in host memory");
  return tensor;
}

void Engine::read_tensors(const PreparedModel* source) {
  for (int32_t index = 0; index < engine_->getNbIOTensors(); ++index)
    tensors_.push_back(read_tensor(engine_->getIOTensorName(index)));
  // TensorRT promises no order.
  const auto position = [&](const backend::IoTensor& tensor) {
    if (source == nullptr) return std::pair(tensor.mode, ptrdiff_t{0});
    const auto stand_in = source->stand_ins.find(tensor.name);
    const std::string& name = stand_in != source->stand_ins.end() ? stand_in->second : tensor.name;
    const onnx::Graph& graph = source->model.graph;
    const auto& ports = tensor.mode == IoMode::input ? graph.inputs : graph.outputs;
    return std::pair(tensor.mode, std::ranges::find(ports, name, &onnx::ValueInfo::name) - ports.begin());
  };
  std::ranges::stable_sort(tensors_, {}, position);
}

void Engine::read_layers() {
  const auto inspector = errors_.own(engine_->createEngineInspector(), "inspect the plan");
  for (int32_t index = 0; index < engine_->getNbLayers(); ++index) {
    const char* json = inspector->getLayerInformation(index, nv::LayerInformationFormat::kJSON);
    LayerInfo& layer = layers_.emplace_back(read_layer_info(json != nullptr ? json : ""));
    // As its profiler calls them.
    if (layer.name.empty()) layer.name = std::to_string(index);
  }
}

Profile Engine::read_profile(int number) const {
  using enum nv::OptProfileSelector;
  Profile profile;
  const auto add = [](std::map<std::string, ShapeRange>& ranges, const std::string& name, const auto& read) {
    const std::optional<Dims> min = read(kMIN);
    const std::optional<Dims> opt = read(kOPT);
    const std::optional<Dims> max = read(kMAX);
    if (min && opt && max) ranges[name] = {*min, *opt, *max};
  };
  for (const backend::IoTensor& tensor : tensors_) {
    const char* name = tensor.name.c_str();
    if (tensor.is_shape_input) {
      add(profile.values, tensor.name, [&](nv::OptProfileSelector bound) {
        return line::profile_values(*engine_, name, number, bound, element_count(tensor.shape));
      });
    } else if (tensor.mode == IoMode::input && std::ranges::count(tensor.shape, -1) > 0) {
      add(profile.shapes, tensor.name, [&](nv::OptProfileSelector bound) {
        return line::from_nv(engine_->getProfileShape(name, number, bound));
      });
    }
  }
  return profile;
}

backend::LoadedPlan Engine::describe() const {
  backend::LoadedPlan described{.is_refittable = !weights_.empty(), .lacks_weights = was_stripped_};
  onnx::Graph& graph = described.outline.graph;
  call([&] {
    graph.name = engine_->getName();
    for (int number = 0; number < std::ssize(memory_bytes_); ++number)
      described.profiles.push_back(read_profile(number));
  });
  for (const backend::IoTensor& tensor : tensors_)
    (tensor.mode == IoMode::input ? graph.inputs : graph.outputs).push_back({tensor.name, tensor.type});
  graph.initializers = weights_;
  return described;
}

std::string Engine::plan() const {
  std::string bytes;
  call([&] {
    const auto memory =
        errors_.own(line::serialize(*engine_, was_stripped_ && is_refitted_), "save the plan");
    bytes.assign(static_cast<const char*>(memory->data()), memory->size());
  });
  return bytes;
}

std::optional<std::string> Engine::why_not(backend::Feature feature) const {
  using enum backend::Feature;
  if (feature == debug_sync) return "TensorRT cannot wait after each layer of an enqueue";
  if (!line::kHasDebugTensors) return "TensorRT has debug listeners from release 10";
  if (feature == unfused_tensors && !line::kHasUnfusedTensors)
    return "TensorRT gives unfused tensors from release 10.12";
  if (feature == unfused_tensors && model_ && debug_tensors_.empty())
    return "TensorRT gives unfused tensors only if the build marked a tensor (mark_debug)";
  return std::nullopt;
}

std::unique_ptr<backend::Context> Engine::create_context() { return tensorrt::create_context(*this); }

std::unique_ptr<nv::IExecutionContext> Engine::open_context(Errors& errors) {
  std::unique_ptr<nv::IExecutionContext> context;
  call([&] {
    context = errors_.own(line::create_context(*engine_), "create a context");
    context->setErrorRecorder(&errors);
  });
  return context;
}

nv::ProfilingVerbosity Engine::limited(Verbosity verbosity) const {
  const bool is_allowed = verbosity == Verbosity::none || verbosity_ == nv::ProfilingVerbosity::kDETAILED;
  return is_allowed ? static_cast<nv::ProfilingVerbosity>(verbosity) : verbosity_;
}

}  // namespace tenon::tensorrt
