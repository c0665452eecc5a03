#include "api/engine_state.h"

#include <algorithm>
#include <chrono>

#include "api/engine_file.h"
#include "api/formats.h"
#include "api/profiles.h"
#include "backend/plan_file.h"
#include "base/os.h"
#include "onnx/walk.h"

namespace tenon::api {
namespace {

/// Throws a suggestion, if the options misspell a node or a tensor.
void explain_unknown_names(const BuildOptions& options, const onnx::Graph& graph) {
  std::vector<std::string> nodes;
  std::vector<std::string> tensors = names_of(graph.inputs);
  onnx::for_each_node(graph.nodes, &graph, [&](const onnx::Node& node, const onnx::Graph*) {
    nodes.push_back(node.name);
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  });
  for (const std::string& name : options.pin_fp32) {
    if (std::ranges::count(nodes, name) == 0) fail_unknown_name(name, "a node to pin to float32", nodes);
  }
  for (const std::string& name : options.mark_debug) {
    if (std::ranges::count(tensors, name) == 0)
      fail_unknown_name(name, "a tensor to mark for debugging", tensors);
  }
}

const ShapeRange* find_range(const std::map<std::string, ShapeRange>& ranges, const std::string& name) {
  const auto found = ranges.find(name);
  return found != ranges.end() ? &found->second : nullptr;
}

}  // namespace

BuildOptions completed(BuildOptions options, const onnx::Model& model) {
  check_profiles(options.profiles, model.graph);
  if (model.graph.outputs.empty())
    fail(Status::invalid_argument, "the network has no output; mark at least one");
  to_string(options.precision);  // Refuses a number that is no precision.
  if (options.profiles.empty()) options.profiles.emplace_back();
  options.refittable |= options.strip_weights;
  return options;
}

EngineState::EngineState(std::shared_ptr<const onnx::Model> source, BuildOptions requested,
                         TimingCacheState* timings, const std::string& cache_key, native::KernelCache cache)
    : model(std::move(source)),
      options(completed(std::move(requested), *model)),
      device(options.backend, options.device, options.threads),
      line(device.runtime().line()),
      metadata(options.metadata),
      lacks_weights(options.strip_weights),
      name_(options.name.empty() ? model->graph.name : options.name),
      reporter_{options.logger, options.error_recorder} {
  const auto start = std::chrono::steady_clock::now();
  options.backend = device.backend();
  if (options.backend != Backend::tensorrt &&
      !(options.plugins.empty() && options.tensorrt_timing_cache.empty())) {
    fail(Status::invalid_argument,
         "TensorRT's plugins and timing cache are for the tensorrt back end, not for {}", device.backend());
  }
  // Another back end's cache may hold a whole engine, weights included.
  const bool shares_timings = timings != nullptr && device.backend() != Backend::tensorrt;
  if (shares_timings) {
    cache_ = timings->find(this->cache_key());
  } else if (cache_key == this->cache_key()) {
    cache_ = std::move(cache);
  } else if (!cache.empty()) {
    reporter_.log(Severity::warning,
                  "the engine was tuned for another device or release, so its kernels are chosen again; save "
                  "it to keep them");
  }
  reporter_.log(Severity::info, format("back end {} on {}, precision {}", device.backend(), device.name(),
                                       options.precision));
  try {
    compiled = device.runtime().build(model, options, cache_);
  } catch (const Error& error) {
    if (error.status() == Status::not_found) explain_unknown_names(options, model->graph);
    throw;
  }
  if (shares_timings) timings->add(this->cache_key(), cache_);
  options.progress = nullptr;

  describe_compiled();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  reporter_.log(Severity::info, format("{} layers ready in {:.2f} s", layers.size(), elapsed.count()));
}

EngineState::EngineState(const backend::PlanFile& file, BuildOptions requested)
    : options(std::move(requested)),
      device(Backend::tensorrt, options.device),
      line(device.runtime().line()),
      plan_prefix(file.prefix),
      reporter_{options.logger, options.error_recorder} {
  backend::LoadedPlan loaded = file.load(options);
  compiled = std::move(loaded.engine);
  model = std::make_shared<onnx::Model>(std::move(loaded.outline));
  name_ = model->graph.name;
  options.profiles = std::move(loaded.profiles);
  options.refittable = loaded.is_refittable;
  lacks_weights = loaded.lacks_weights;
  describe_compiled();
}

void EngineState::describe_compiled() {
  for (const backend::IoTensor& tensor : compiled->io_tensors()) add_port(tensor);
  for (size_t profile = 0; profile < options.profiles.size(); ++profile) {
    profile_memory.push_back(compiled->memory_bytes(static_cast<int>(profile)));
  }
  layers = compiled->layers();
  weight_names = compiled->weight_names();
  if (weight_names.empty()) lacks_weights = false;
  metadata.insert(model->metadata.begin(), model->metadata.end());
}

void EngineState::add_port(const backend::IoTensor& tensor) {
  const bool is_input = tensor.mode == IoMode::input;
  IoPort port{.binding = {.index = static_cast<int>(ports.size()),
                          .name = tensor.name,
                          .data_type = tensor.type,
                          .io_mode = tensor.mode,
                          .engine_shape = tensor.shape,
                          .location = tensor.is_shape_input ? Location::host : device.location(),
                          .is_shape_inference_io = tensor.is_shape_input,
                          .format = tensor.format},
              .subject = format("{} '{}'", tensor.mode, tensor.name),
              .alignment = std::max(byte_size(tensor.type),
                                    tensor.is_shape_input ? 1 : device.runtime().traits().buffer_alignment)};
  describe_format(port.binding);
  if (is_known(tensor.shape)) port.fixed_bytes = port.binding.estimate_byte_size(tensor.shape);
  for (const Profile& profile : options.profiles) {
    port.shape_ranges.push_back(is_input ? find_range(profile.shapes, tensor.name) : nullptr);
    port.value_ranges.push_back(is_input ? find_range(profile.values, tensor.name) : nullptr);
    if (port.value_ranges.back() != nullptr && !tensor.is_shape_input) {
      fail(Status::invalid_argument,
           "a profile gives values for {}, but they set no shape; give its shapes instead", port.subject);
    }
  }
  port_indices_.emplace(tensor.name, ports.size());
  input_count += is_input ? 1 : 0;
  ports.push_back(std::move(port));
}

std::string EngineState::cache_key() const {
  return format("{} {} {}", version(), device.backend(), device.runtime().traits().cache_key);
}

void EngineState::save(const std::string& path) {
  if (plan_prefix) {
    const WeightGate::Use use(gate);
    return os::write_file(path, *plan_prefix + compiled->plan());
  }
  EngineFile file{*model, options, cache_key(), cache_};
  file.options.name = name();
  const std::set<std::string> refittable(weight_names.begin(), weight_names.end());
  {
    const WeightGate::Use use(gate);
    file.options.strip_weights = lacks_weights;
    for (onnx::Initializer& weight : file.model.graph.initializers) {
      if (!lacks_weights && refittable.contains(weight.name))
        weight = {weight.name, compiled->read_weight(weight.name)};
    }
  }
  write_engine_file(path, file, file.options.strip_weights ? refittable : std::set<std::string>());
}

void EngineState::refit(std::span<const backend::NamedWeight> weights, int max_threads) {
  const WeightGate::Change change(gate);
  {
    const std::lock_guard lock(contexts_mutex_);
    for (WorkTracker* work : contexts_) work->wait();
  }
  compiled->refit(weights, max_threads);
  lacks_weights = false;
}

size_t EngineState::index_of(std::string_view name) const {
  if (const auto found = port_indices_.find(name); found != port_indices_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const IoPort& port : ports) names.push_back(port.binding.name);
  fail_unknown_name(name, "an input or output of the engine", names);
}

void EngineState::check_profile(int profile) const {
  if (profile < 0 || profile >= std::ssize(options.profiles)) {
    fail(Status::invalid_argument, "there is no profile {}: the engine has profiles 0..{}", profile,
         options.profiles.size() - 1);
  }
}

void EngineState::expect(backend::Feature feature) const {
  if (const std::optional<std::string> reason = compiled->why_not(feature))
    throw Error(Status::not_supported, *reason);
}

std::string EngineState::name() const {
  const std::lock_guard lock(mutex_);
  return name_;
}

void EngineState::set_name(std::string name) {
  const std::lock_guard lock(mutex_);
  name_ = std::move(name);
}

Reporter EngineState::reporter() const {
  const std::lock_guard lock(mutex_);
  return reporter_;
}

void EngineState::set_logger(Logger logger) {
  const std::lock_guard lock(mutex_);
  reporter_.logger = std::move(logger);
}

void EngineState::set_error_recorder(std::optional<ErrorRecorder> recorder) {
  const std::lock_guard lock(mutex_);
  reporter_.recorder = std::move(recorder);
}

int EngineState::add_context(WorkTracker* work) {
  const std::lock_guard lock(contexts_mutex_);
  contexts_.insert(work);
  return contexts_created_++;
}

void EngineState::remove_context(WorkTracker* work) {
  const std::lock_guard lock(contexts_mutex_);
  contexts_.erase(work);
}

}  // namespace tenon::api
