#include <nanobind/stl/pair.h>

#include "common.h"

namespace tenon::python {
namespace {

void bind_view(nb::module_& module) {
  nb::class_<View>(module, "TensorView",
                   "Memory with a type and a shape. Other libraries take it through DLPack.")
      .def(
          "__init__",
          [](View* self, uintptr_t address, int64_t bytes, const Anything& type, const Dims& shape,
             const std::string& location, int device) {
            const Buffer buffer{reinterpret_cast<void*>(address), bytes,
                                api::enumerator_named<Location>(location)};
            new (self) View{{data_type_from(type), shape, buffer}, device};
          },
          "address"_a, "byte_size"_a, "data_type"_a, "shape"_a, "location"_a = "device", "device"_a = 0,
          "Borrows memory, which must outlive its use.")
      .def_ro("data_type", &View::type)
      .def_ro("shape", &View::shape)
      .def_prop_ro("address", [](const View& self) { return reinterpret_cast<uintptr_t>(self.buffer.data); })
      .def_prop_ro("byte_size", [](const View& self) { return self.buffer.byte_size; })
      .def_prop_ro("location", [](const View& self) { return self.buffer.location; })
      .def("__dlpack__",
           [](const View& self, const nb::kwargs& options) {
             return nb::borrow<Anything>(dlpack_of(self).attr("__dlpack__")(**options));
           })
      .def("__dlpack_device__",
           [](const View& self) { return nb::borrow<Anything>(dlpack_of(self).attr("__dlpack_device__")()); })
      .def("__repr__", [](const View& self) {
        return nb::str("TensorView({}, {}, {})").format(self.type, self.shape, self.buffer.location);
      });
}

View allocate(const Device& device, const Dims& shape, const Anything& type, bool is_pinned) {
  const DataType data_type = data_type_from(type);
  const int64_t bytes = byte_size(data_type, element_count(shape));
  const Buffer buffer =
      without_gil([&] { return is_pinned ? device.allocate_pinned(bytes) : device.allocate(bytes); });
  return {{data_type, shape, buffer}, device.number()};
}

void copy(const Device& device, const Anything& to, const Anything& from, const Anything& stream) {
  const TensorView target = view_from(to, "the target", true);
  const TensorView source = view_from(from, "the source", false);
  const Stream queue =
      stream_from(stream, {library_of(to, target), library_of(from, source)}, device.number());
  without_gil([&] { device.copy(target.buffer, source.buffer, queue); });
}

Array download(const Device& device, const Anything& tensor, const Anything& stream) {
  const TensorView view = view_from(tensor, "the tensor", false);
  const Stream queue = stream_from(stream, {library_of(tensor, view)}, device.number());
  return array_of(without_gil([&] { return device.download(view, queue); }));
}

}  // namespace

void bind_device(nb::module_& module) {
  bind_view(module);
  nb::class_<Stream>(module, "Stream").def_prop_ro("handle", [](const Stream& self) {
    return reinterpret_cast<uintptr_t>(self.handle());
  });
  nb::class_<Event>(module, "Event").def_prop_ro("handle", [](const Event& self) {
    return reinterpret_cast<uintptr_t>(self.handle());
  });

  const auto stream = "stream"_a = nb::none();
  nb::class_<Device>(module, "Device",
                     "Memory, streams and events, with the same calls on the CPU and the GPU.")
      .def(
          "__init__",
          [](Device* self, const std::optional<std::string>& backend, int number) {
            new (self) Device(named<Backend>(backend), number);
          },
          "backend"_a = nb::none(), "number"_a = 0, WithoutGil())
      .def_prop_ro("backend", &Device::backend)
      .def_prop_ro("number", &Device::number)
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("versions", &Device::versions)
      .def_prop_ro("location", &Device::location)
      .def("allocate", allocate, "shape"_a, "data_type"_a = "uint8", nb::kw_only(), "pinned"_a = false)
      .def("copy", copy, "target"_a, "source"_a, stream)
      .def(
          "upload",
          [](const Device& self, const Anything& array) {
            const Tensor tensor = tensor_from(array, "the array");
            return View{without_gil([&] { return self.upload(tensor); }), self.number()};
          },
          "array"_a)
      .def("download", download, "tensor"_a, stream)
      .def("create_stream", &Device::create_stream, WithoutGil())
      .def("create_event", &Device::create_event, "is_timed"_a = false, WithoutGil())
      .def(
          "synchronize", [](const Device& self, const Event& event) { self.synchronize(event); }, "event"_a,
          WithoutGil())
      .def(
          "synchronize",
          [](const Device& self, const Anything& queue) {
            without_gil([&, found = stream_from(queue)] { self.synchronize(found); });
          },
          stream)
      .def(
          "record",
          [](const Device& self, const Event& event, const Anything& queue) {
            self.record(event, stream_from(queue));
          },
          "event"_a, stream)
      .def(
          "wait",
          [](const Device& self, const Anything& queue, const Event& event) {
            self.wait(stream_from(queue), event);
          },
          "stream"_a.none(), "event"_a)
      .def("has_fired", &Device::has_fired, "event"_a)
      .def("elapsed_ms", &Device::elapsed_ms, "start"_a, "stop"_a, WithoutGil())
      .def("__repr__", [](const Device& self) {
        return nb::str("Device({}, {}: {})").format(self.backend(), self.number(), self.name());
      });
}

}  // namespace tenon::python
