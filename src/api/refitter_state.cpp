#include "api/refitter_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/buffer_checks.h"
#include "api/match_weights.h"
#include "api/quantizer.h"
#include "api/tensor_formats.h"
#include "api/values.h"
#include "base/os.h"
#include "tenon/network.h"
#include "tenon/tensor_file.h"

namespace tenon::api {

RefitterState::RefitterState(std::shared_ptr<EngineState> owner)
    : engine(std::move(owner)),
      reporter(engine->reporter()),
      max_threads(engine->options.threads > 0 ? engine->options.threads : os::usable_cpu_count()),
      refittable_(engine->weight_names.begin(), engine->weight_names.end()) {
  if (!engine->options.refittable) {
    fail(Status::invalid_state,
         "the engine cannot be refitted; build it with the option refittable (--refittable){}",
         engine->plan_prefix ? ". A plan also needs TensorRT 10 or later for it" : "");
  }
  for (const onnx::Initializer& weight : engine->model->graph.initializers)
    initializers_[weight.name] = &weight.value;
  ranged_ = engine->compiled->ranged_tensors();
}

void RefitterState::attempt(const std::string& source, const std::function<void()>& stage) {
  // Noted first, since there may be no memory for it once a part has been staged.
  const auto refusal =
      refusals_.insert_or_assign(source, Error(Status::runtime_error, source + " was not staged in full"))
          .first;
  try {
    stage();
  } catch (const Error& error) {
    refusal->second = error;
    throw;
  }
  refusals_.erase(refusal);
}

const Tensor& RefitterState::declared(const std::string& name) const {
  if (refittable_.contains(name)) return *initializers_.at(name);
  if (initializers_.contains(name)) {
    fail(Status::invalid_argument,
         "'{}' is part of the engine's structure, so it cannot be refitted; build again to change it", name);
  }
  fail_unknown_name(name, "a weight of the engine", engine->weight_names);
}

void RefitterState::stage(const std::string& name, TensorView values) {
  const Tensor& old = declared(name);
  // A flat array can only mean row-major order, but another shape of the same size is probably a transpose.
  // A plan knows only the size.
  const bool fits = values.shape == old.shape() || ((values.shape.size() <= 1 || engine->plan_prefix) &&
                                                    element_count(values.shape) == old.size());
  if (values.type != old.type() || !fits) {
    fail(Status::invalid_argument, "weight '{}' is {} {}, but {} {} was given", name, old.type(), old.shape(),
         values.type, values.shape);
  }
  const std::string subject = "weight '" + name + "'";
  check_size(subject, values.buffer, old.byte_size());
  check_readable(subject, values.buffer, engine->device);
  check_alignment(subject, values.buffer, byte_size(values.type));
  values.shape = old.shape();
  staged_[name] = std::move(values);
}

void RefitterState::stage_model(const onnx::Model& other) {
  if (engine->plan_prefix) {
    fail(Status::not_supported,
         "a TensorRT plan has no graph to match a model against; give its weights by name, as in an .npz "
         "file");
  }
  for (const auto& [name, values] : match_weights(*engine->model, refittable_, other))
    stage(name, view_of(values));
}

void RefitterState::stage_file(const std::string& path) {
  if (!is_tensor_archive(path)) return stage_model(*Network::from_onnx(path).model());
  const NamedTensors tensors = load_tensors(path);
  if (tensors.empty()) fail(Status::invalid_argument, "'{}' holds no weights", path);
  for (const auto& [name, values] : tensors) {
    // A dump of every initializer also holds the structural ones.
    const auto known = initializers_.find(name);
    if (known != initializers_.end() && !refittable_.contains(name) && are_identical(*known->second, values))
      continue;
    stage(name, view_of(values));
  }
}

void RefitterState::stage_range(const std::string& tensor_name, float min, float max) {
  if (std::ranges::count(ranged_, tensor_name, &backend::RangedTensor::name) == 0) {
    fail_unknown_name(tensor_name, "quantized with a scale that can be refitted", names_of(ranged_));
  }
  if (!std::isfinite(min) || !std::isfinite(max) || min > max) {
    fail(Status::invalid_argument, "the range of '{}' must be finite and in order, not {}..{}", tensor_name,
         min, max);
  }
  for (const backend::RangedTensor& ranged : ranged_) {
    if (ranged.name != tensor_name) continue;
    const Quantizer quantizer = find_quantizer(engine->model->graph, ranged);
    double zero_point = quantizer.zero_point;
    if (const std::string& name = quantizer.zero_point_name; refittable_.contains(name)) {
      const auto staged = staged_.find(name);
      const WeightGate::Use use(engine->gate);
      zero_point = to_doubles(staged != staged_.end() ? engine->device.download(staged->second)
                                                      : engine->compiled->read_weight(name))
                       .at(0);
    }
    const double scale = scale_for_range(ranged.quantized_type, zero_point, min, max);
    if (!(scale > 0))
      fail(Status::invalid_argument, "the range {}..{} of '{}' gives no positive scale", min, max,
           tensor_name);
    for (const std::string& name : quantizer.scale_names) {
      const Tensor& old = declared(name);
      stage(name, view_of(from_doubles(old.type(), old.shape(), std::vector(old.size(), scale))));
    }
  }
}

std::vector<std::string> RefitterState::missing() const {
  std::vector<std::string> names;
  if (engine->lacks_weights) {
    std::ranges::copy_if(engine->weight_names, std::back_inserter(names),
                         [&](const std::string& name) { return !staged_.contains(name); });
  }
  return names;
}

void RefitterState::refit() {
  if (const std::vector<std::string> names = missing(); !names.empty() && refusals_.empty()) {
    fail(Status::not_ready, "the engine's weights were stripped, and {} are still missing: {}", names.size(),
         list_names(names));
  }
  std::vector<backend::NamedWeight> weights;
  for (auto& [name, values] : std::exchange(staged_, {})) weights.push_back({name, std::move(values)});
  if (const auto refusals = std::exchange(refusals_, {}); !refusals.empty()) {
    const Error& first = refusals.begin()->second;
    fail(first.status(), "nothing was refitted: {}", first.what());
  }
  if (validates) {
    if (const std::vector<std::string> names = engine->finite_check.find_non_finite(weights, max_threads);
        !names.empty()) {
      fail(Status::invalid_argument,
           "nothing was refitted: there is NaN or infinity in {}; turn weights validation off if that is "
           "meant",
           list_names(names));
    }
  }
  engine->refit(weights, max_threads);
  reporter.log(Severity::info, format("refitted {} of {} weights", weights.size(), refittable_.size()));
}

RefitterDiagnosticSnapshot RefitterState::snapshot() const {
  RefitterDiagnosticSnapshot taken{
      RefitterSettings{engine->line, max_threads, validates, static_cast<bool>(reporter.logger),
                       reporter.recorder.has_value()},
      reporter.recorder ? reporter.recorder->snapshot() : ErrorRecorderSnapshot(), engine->weight_names,
      missing()};
  std::set<std::string_view> seen;
  for (const backend::RangedTensor& ranged : ranged_) {
    if (seen.insert(ranged.name).second) taken.dynamic_range_tensor_names.push_back(ranged.name);
  }
  for (const auto& [source, error] : refusals_)
    taken.diagnostics.push_back(format("the next refit will be refused: {}", error.what()));
  return taken;
}

}  // namespace tenon::api
