#include "c/handles.h"

using namespace tenon;
using namespace tenon::c;

tenon_status tenon_refitter_set_weights(tenon_refitter* refitter, const tenon_tensor* values) {
  return guarded([&] {
    const TensorView view = view_from(given(values, "the weight"));
    value(refitter).set_weights(text(values->name), view);
  });
}

tenon_status tenon_refitter_set_weights_from(tenon_refitter* refitter, const tenon_network* network) {
  return guarded([&] { value(refitter).set_weights(value(network)); });
}

tenon_status tenon_refitter_load_weights(tenon_refitter* refitter, const char* path) {
  return guarded([&] { value(refitter).load_weights(text(path)); });
}

tenon_status tenon_refitter_set_dynamic_range(tenon_refitter* refitter, const char* tensor_name, float min,
                                              float max) {
  return guarded([&] { value(refitter).set_dynamic_range(text(tensor_name), min, max); });
}

tenon_status tenon_refitter_refit(tenon_refitter* refitter) {
  return guarded([&] { value(refitter).refit(); });
}

tenon_status tenon_refitter_set_max_threads(tenon_refitter* refitter, int32_t count) {
  return guarded([&] { value(refitter).set_max_threads(count); });
}

tenon_status tenon_refitter_set_weights_validation(tenon_refitter* refitter, bool is_on) {
  return guarded([&] { value(refitter).set_weights_validation(is_on); });
}

tenon_status tenon_refitter_weights(const tenon_refitter* refitter, const char* name,
                                    tenon_tensors** values) {
  return create(values, [&] { return list_of({{text(name), value(refitter).weights(text(name)).clone()}}); });
}

tenon_status tenon_refitter_diagnostic_snapshot(const tenon_refitter* refitter, tenon_report** snapshot) {
  return create(snapshot, [&] { return report_of(value(refitter).diagnostic_snapshot()); });
}
