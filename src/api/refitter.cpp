#include "tenon/refitter.h"

#include "api/refitter_state.h"
#include "tenon/network.h"

namespace tenon {
namespace {

template <class Call>
auto locked(const std::shared_ptr<api::RefitterState>& state, Call call) {
  if (!state) fail(Status::invalid_state, "the refitter has been moved from");
  const std::lock_guard lock(state->mutex);
  return state->reporter.guard(call);
}

}  // namespace

void Refitter::set_weights(const std::string& name, const TensorView& values) {
  locked(state_, [&] { state_->attempt("weight " + name, [&] { state_->stage(name, values); }); });
}

void Refitter::set_weights(const std::string& name, const Tensor& values) {
  set_weights(name, view_of(values));
}

void Refitter::set_weights(const Network& network) {
  locked(state_, [&] { state_->attempt("network", [&] { state_->stage_model(*network.model()); }); });
}

void Refitter::load_weights(const std::string& path) {
  locked(state_, [&] { state_->attempt("file " + path, [&] { state_->stage_file(path); }); });
}

void Refitter::set_dynamic_range(const std::string& tensor_name, float min, float max) {
  locked(state_, [&] {
    state_->attempt("range " + tensor_name, [&] { state_->stage_range(tensor_name, min, max); });
  });
}

void Refitter::refit() {
  locked(state_, [&] { state_->refit(); });
}

Tensor Refitter::weights(const std::string& name) const {
  return locked(state_, [&] {
    state_->declared(name);
    api::EngineState& engine = *state_->engine;
    const api::WeightGate::Use use(engine.gate);
    if (engine.lacks_weights)
      fail(Status::not_ready, "weight '{}' was stripped; refit the engine first", name);
    return engine.compiled->read_weight(name).clone();
  });
}

void Refitter::set_max_threads(int count) {
  locked(state_, [&] {
    if (count < 1) fail(Status::invalid_argument, "max_threads must be at least 1, not {}", count);
    state_->max_threads = count;
  });
}

void Refitter::set_weights_validation(bool is_on) {
  locked(state_, [&] { state_->validates = is_on; });
}

void Refitter::set_logger(Logger logger) {
  locked(state_, [&] { state_->reporter.logger = std::move(logger); });
}

void Refitter::set_error_recorder(std::optional<ErrorRecorder> recorder) {
  locked(state_, [&] { state_->reporter.recorder = std::move(recorder); });
}

RefitterDiagnosticSnapshot Refitter::diagnostic_snapshot() const {
  return locked(state_, [&] { return state_->snapshot(); });
}

RefitterDiagnosticSummary RefitterDiagnosticSnapshot::to_summary() const {
  return {static_cast<const RefitterSettings&>(*this),
          error_recorder.error_count,
          all_named_weight_count(),
          missing_named_weight_count(),
          dynamic_range_tensor_count(),
          std::ssize(diagnostics)};
}

}  // namespace tenon
