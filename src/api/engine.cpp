#include "tenon/engine.h"

#include "api/context_state.h"
#include "api/engine_file.h"
#include "api/generate_inputs.h"
#include "api/refitter_state.h"
#include "backend/plan_file.h"
#include "base/os.h"

namespace tenon {
namespace {

std::shared_ptr<api::EngineState> load_plan(const std::string& path, const backend::PlanFile& file,
                                            const LoadOptions& options) {
  if (options.backend.value_or(Backend::tensorrt) != Backend::tensorrt) {
    fail(Status::not_supported,
         "'{}' is a TensorRT plan, which only the tensorrt back end runs; build from the ONNX model", path);
  }
  try {
    return std::make_shared<api::EngineState>(file, BuildOptions{.backend = Backend::tensorrt,
                                                                 .device = options.device,
                                                                 .mark_debug = options.debug_tensors,
                                                                 .plugins = options.plugins,
                                                                 .logger = options.logger,
                                                                 .error_recorder = options.error_recorder});
  } catch (const Error& error) {
    fail(error.status(), "cannot load the TensorRT plan '{}': {}", path, error.what());
  }
}

}  // namespace

void build_plan(const Network& network, const BuildOptions& options, const std::string& path) {
  api::Reporter{options.logger, options.error_recorder}.guard([&] {
    if (options.backend.value_or(Backend::tensorrt) != Backend::tensorrt)
      fail(Status::invalid_argument, "a plan is for the tensorrt back end, not for {}", *options.backend);
    if (!options.metadata.empty())
      fail(Status::invalid_argument, "a plan has no room for metadata; save an engine file instead");
    const onnx::Model& model = *network.model();
    os::write_file(path, backend::build_plan(model, api::completed(options, model)));
  });
}

Engine build(const Network& network, const BuildOptions& options, const TimingCache& cache) {
  return api::Reporter{options.logger, options.error_recorder}.guard(
      [&] { return Engine(std::make_shared<api::EngineState>(network.model(), options, &cache.state())); });
}

Engine Engine::load(const std::string& path, const LoadOptions& options) {
  return api::Reporter{options.logger, options.error_recorder}.guard([&] {
    const os::MappedFile mapped = os::map_file(path);
    if (const auto plan = backend::PlanFile::find(mapped.text()))
      return Engine(load_plan(path, *plan, options));
    api::EngineFile file = api::read_engine_file(path, mapped);
    if (!options.debug_tensors.empty())
      fail(Status::invalid_argument, "'{}' is no TensorRT plan, so its build has settled the debug tensors",
           path);
    file.options.plugins = options.plugins;
    if (options.backend) file.options.backend = options.backend;
    file.options.device = options.device;
    file.options.threads = options.threads.value_or(file.options.threads);
    file.options.progress = options.progress;
    file.options.logger = options.logger;
    file.options.error_recorder = options.error_recorder;
    return Engine(std::make_shared<api::EngineState>(std::make_shared<onnx::Model>(std::move(file.model)),
                                                     std::move(file.options), nullptr, file.cache_key,
                                                     std::move(file.cache)));
  });
}

bool Engine::is_engine_file(const std::string& path) { return api::is_engine_file(path); }

void Engine::save(const std::string& path) const {
  state_->reporter().guard([&] { state_->save(path); });
}

Context Engine::create_context(const std::optional<RuntimeConfig>& config) const {
  return state_->reporter().guard(
      [&] { return Context(std::make_shared<api::ContextState>(state_, config)); });
}

Refitter Engine::create_refitter() const {
  return state_->reporter().guard([&] { return Refitter(std::make_shared<api::RefitterState>(state_)); });
}

const Device& Engine::device() const { return state_->device; }
bool Engine::is_plan() const { return state_->plan_prefix.has_value(); }
Precision Engine::precision() const { return state_->options.precision; }
bool Engine::is_refittable() const { return state_->options.refittable; }
std::string Engine::name() const { return state_->name(); }
void Engine::set_name(std::string name) { state_->set_name(std::move(name)); }
const Metadata& Engine::metadata() const { return state_->metadata; }
const std::vector<Profile>& Engine::profiles() const { return state_->options.profiles; }
const std::vector<LayerInfo>& Engine::layers() const { return state_->layers; }
const std::vector<std::string>& Engine::debug_tensors() const { return state_->options.mark_debug; }
void Engine::set_logger(Logger logger) { state_->set_logger(std::move(logger)); }
void Engine::set_error_recorder(std::optional<ErrorRecorder> recorder) {
  state_->set_error_recorder(std::move(recorder));
}

std::optional<int64_t> Engine::device_memory_size(int profile) const {
  state_->reporter().guard([&] { state_->check_profile(profile); });
  return state_->profile_memory[profile];
}

std::vector<EngineTensorBinding> Engine::bindings(int profile) const {
  std::vector<EngineTensorBinding> all;
  all.reserve(state_->ports.size());
  for (const api::IoPort& port : state_->ports) all.push_back(binding(port.binding.index, profile));
  return all;
}

EngineTensorBinding Engine::binding(int index, int profile) const {
  state_->reporter().guard([&] {
    state_->check_profile(profile);
    if (index < 0 || index >= std::ssize(state_->ports)) {
      fail(Status::not_found, "there is no I/O tensor {}: the engine has tensors 0..{}", index,
           state_->ports.size() - 1);
    }
  });
  const api::IoPort& port = state_->ports[index];
  EngineTensorBinding binding = port.binding;
  binding.profile_index = profile;
  if (binding.io_mode == IoMode::output) {
    binding.diagnostics.emplace_back("profile shapes: only inputs have them");
  } else if (const ShapeRange* range = port.shape_ranges[profile]) {
    binding.profile_min_shape = range->min;
    binding.profile_opt_shape = range->opt;
    binding.profile_max_shape = range->max;
  } else if (port.fixed_bytes) {
    binding.profile_min_shape = binding.profile_opt_shape = binding.profile_max_shape = binding.engine_shape;
  } else {
    binding.diagnostics.emplace_back("profile shapes: the profile sets no range, so any size is accepted");
  }
  return binding;
}

EngineTensorBinding Engine::binding(std::string_view name, int profile) const {
  return binding(static_cast<int>(state_->reporter().guard([&] { return state_->index_of(name); })), profile);
}

NamedTensors Engine::generate_inputs(const std::map<std::string, Dims>& shapes, int profile) const {
  return state_->reporter().guard([&] { return api::generate_inputs(*state_, shapes, profile); });
}

}  // namespace tenon
