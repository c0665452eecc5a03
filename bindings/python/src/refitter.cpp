#include "common.h"

namespace tenon::python {
namespace {

using Self = PythonRefitter;

void set_weights(Self& self, const std::string& name, const Anything& values) {
  if (!nb::cast<bool>(interop("is_on_device")(values))) {
    const Tensor tensor = tensor_from(values, name);
    return without_gil([&] { self.refitter.set_weights(name, tensor); });
  }
  const TensorView view = view_from(values, name, false);
  const Stream producer = stream_from(nb::none(), {library_of(values, view)}, self.device.number());
  without_gil([&] {
    self.device.synchronize(producer);
    self.refitter.set_weights(name, view);
  });
}

}  // namespace

void bind_refitter(nb::module_& module) {
  nb::class_<Self>(module, "Refitter", "Stages new weights for an engine, then applies all of them or none.")
      .def("set_weights", set_weights, "name"_a, "values"_a,
           "The memory, on the host or the device, is read by refit().")
      .def(
          "set_weights",
          [](Self& self, const Network& network) {
            without_gil([&, copy = network] { self.refitter.set_weights(copy); });
          },
          "network"_a)
      .def(
          "load_weights", [](Self& self, const Path& path) { self.refitter.load_weights(path); }, "path"_a,
          WithoutGil())
      .def(
          "set_dynamic_range",
          [](Self& self, const std::string& name, float min, float max) {
            self.refitter.set_dynamic_range(name, min, max);
          },
          "tensor_name"_a, "min"_a, "max"_a, WithoutGil())
      .def(
          "refit", [](Self& self) { self.refitter.refit(); }, WithoutGil())
      .def(
          "weights",
          [](Self& self, const std::string& name) {
            return array_of(without_gil([&] { return self.refitter.weights(name).clone(); }));
          },
          "name"_a)
      .def(
          "set_max_threads", [](Self& self, int count) { self.refitter.set_max_threads(count); }, "count"_a,
          WithoutGil())
      .def(
          "set_weights_validation",
          [](Self& self, bool is_on) { self.refitter.set_weights_validation(is_on); }, "is_on"_a,
          WithoutGil())
      .def(
          "set_logger",
          [](Self& self, const std::optional<Logger>& logger) {
            self.refitter.set_logger(logger.value_or(nullptr));
          },
          "logger"_a.none(), WithoutGil())
      .def(
          "set_error_recorder",
          [](Self& self, const std::optional<ErrorRecorder>& recorder) {
            self.refitter.set_error_recorder(recorder);
          },
          "recorder"_a.none(), WithoutGil())
      .def(
          "diagnostic_snapshot", [](Self& self) { return self.refitter.diagnostic_snapshot(); }, WithoutGil())
      .def(
          "__repr__", [](Self& self) { return self.refitter.diagnostic_snapshot().to_summary().to_string(); },
          WithoutGil());
}

}  // namespace tenon::python
