// Error recorders and debug listeners.
#include "common.h"

namespace tenon::python {
namespace {

/// Python may keep it for longer than the engine keeps the values.
struct PythonDebugTensor {
  std::string name;
  DataType data_type;
  Location location;
  Dims shape;
  std::shared_ptr<const DebugTensor*> source;

  const DebugTensor& current() const {
    if (*source == nullptr)
      throw Error(Status::invalid_state,
                  "the values of '" + name + "' can be read only during the handler's call");
    return **source;
  }
};

DebugListener listener_with(const std::function<void(PythonDebugTensor)>& handler) {
  return DebugListener([handler](const DebugTensor& tensor) {
    // Readers hold the GIL throughout, and so does ending the loan.
    const nb::gil_scoped_acquire gil;
    const auto source = std::make_shared<const DebugTensor*>(&tensor);
    const std::shared_ptr<void> ends_loan(nullptr, [&](void*) { *source = nullptr; });
    handler({tensor.name, tensor.data_type, tensor.location, tensor.shape, source});
  });
}

}  // namespace

void bind_observers(nb::module_& module) {
  nb::class_<ErrorRecorder>(module, "ErrorRecorder",
                            "Keeps the first errors of the objects that it is set on.")
      .def(nb::init<int64_t>(), "capacity"_a = 256)
      .def("clear", &ErrorRecorder::clear)
      .def("snapshot", &ErrorRecorder::snapshot);

  using Self = PythonDebugTensor;
  nb::class_<Self>(module, "DebugTensor", "A tensor that an engine has just computed.")
      .def_ro("name", &Self::name)
      .def_ro("data_type", &Self::data_type)
      .def_ro("location", &Self::location)
      .def_ro("shape", &Self::shape)
      .def(
          "values", [](const Self& self) { return array_of(self.current().values()); },
          "A copy. Only during the handler's call.")
      .def("statistics", [](const Self& self) { return self.current().statistics(); })
      .def("__repr__", [](const Self& self) {
        return nb::str("DebugTensor({!r}, {}, {})").format(self.name, self.data_type, self.shape);
      });

  nb::class_<DebugListener>(
      module, "DebugListener",
      "Receives marked tensors. What the handler raises is counted and goes no further.")
      .def(
          "__init__",
          [](DebugListener* self, const std::function<void(Self)>& handler) {
            new (self) DebugListener(listener_with(handler));
          },
          "handler"_a)
      .def("detach", &DebugListener::detach, WithoutGil())
      .def("runtime_snapshot", &DebugListener::runtime_snapshot, WithoutGil());
}

}  // namespace tenon::python
