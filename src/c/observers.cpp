// Loggers, error recorders and debug listeners.
#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

/// Calls `visit` with the engine, context or refitter behind a handle.
void visit_reporter(void* object, const auto& visit) {
  Handle* handle = &given(static_cast<Handle*>(object), "the object");
  if (auto* engine = dynamic_cast<tenon_engine*>(handle)) return visit(engine->value);
  if (auto* context = dynamic_cast<tenon_context*>(handle)) return visit(context->value);
  if (auto* refitter = dynamic_cast<tenon_refitter*>(handle)) return visit(refitter->value);
  fail(Status::invalid_argument,
       "only an engine, a context or a refitter has a logger and an error recorder");
}

}  // namespace

tenon_status tenon_logger_create(tenon_log_function log, tenon_user user, tenon_logger** logger) {
  return create_holding(user, logger, [&](const auto& held) -> Logger {
    given(log, "the function");
    return [log, held](Severity severity, std::string_view message) {
      log(held.get(), static_cast<int32_t>(severity), std::string(message).c_str());
    };
  });
}

tenon_status tenon_error_recorder_create(int64_t capacity, tenon_error_recorder** recorder) {
  return create(recorder, [&] { return ErrorRecorder(capacity); });
}

tenon_status tenon_error_recorder_clear(const tenon_error_recorder* recorder) {
  return guarded([&] { value(recorder).clear(); });
}

tenon_status tenon_error_recorder_snapshot(const tenon_error_recorder* recorder, tenon_report** snapshot) {
  return create(snapshot, [&] { return Report{json_text(value(recorder).snapshot())}; });
}

tenon_status tenon_set_logger(void* object, const tenon_logger* logger) {
  return guarded(
      [&] { visit_reporter(object, [&](auto& each) { each.set_logger(value_or_empty(logger)); }); });
}

tenon_status tenon_set_error_recorder(void* object, const tenon_error_recorder* recorder) {
  return guarded([&] {
    visit_reporter(object, [&](auto& each) { each.set_error_recorder(optional_value(recorder)); });
  });
}

tenon_status tenon_debug_tensor_values(const tenon_debug_tensor* source, tenon_tensors** values) {
  return create(values, [&] { return list_of({{value(source)->name, value(source)->values()}}); });
}

tenon_status tenon_debug_listener_create(tenon_debug_function handler, tenon_user user,
                                         tenon_debug_listener** listener) {
  return create_holding(user, listener, [&](const auto& held) {
    given(handler, "the handler");
    return DebugListener([handler, held](const DebugTensor& tensor) {
      TensorList facts;
      facts.add(tensor.name, TensorView{tensor.data_type, tensor.shape, {.location = tensor.location}});
      const tenon_debug_tensor source(&tensor);
      call(handler, held.get(), facts.items().data(), &source);
    });
  });
}

tenon_status tenon_debug_listener_detach(const tenon_debug_listener* listener) {
  return guarded([&] { value(listener).detach(); });
}

tenon_status tenon_debug_listener_runtime_snapshot(const tenon_debug_listener* listener,
                                                   tenon_report** snapshot) {
  return create(snapshot, [&] { return report_of(value(listener).runtime_snapshot()); });
}
