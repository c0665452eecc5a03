#include "common.h"

namespace tenon::python {
namespace {

using Self = PythonContext;

/// A member of Context as a method.
template <class Result, class... Arguments>
auto method(Result (Context::*member)(Arguments...)) {
  return [member](Self& self, Arguments... arguments) {
    return without_gil([&] { return (*self.context.*member)(arguments...); });
  };
}

template <class Result, class... Arguments>
auto method(Result (Context::*member)(Arguments...) const) {
  return [member](Self& self, Arguments... arguments) {
    return without_gil([&] { return (*self.context.*member)(arguments...); });
  };
}

void unbind(Self& self, const std::string& name) {
  self.libraries.erase(name);
  method (&Context::unbind)(self, name);
}

Arrays run(Self& self, const ArraysIn& inputs) {
  const NamedTensors tensors = tensors_from(inputs);
  self.libraries.clear();
  return arrays_of(without_gil([&] { return self.context->run(tensors); }));
}

void bind_tensor(Self& self, const std::string& name, const Anything& tensor,
                 const std::optional<Dims>& shape) {
  TensorView view;
  try {
    view = view_from(tensor, name, self.outputs.contains(name));
  } catch (...) {
    // As after any refused bind.
    unbind(self, name);
    throw;
  }
  if (shape) view.shape = *shape;
  self.libraries.erase(name);
  without_gil([&] { self.context->bind(name, view); });
  if (std::string library = library_of(tensor, view); !library.empty())
    self.libraries[name] = std::move(library);
}

void enqueue(Self& self, const Anything& stream) {
  std::vector<std::string> libraries;
  for (const auto& entry : self.libraries) libraries.push_back(entry.second);
  method (&Context::enqueue)(self, stream_from(stream, libraries, self.device));
}

/// Gives memory as Python's `allocate` does.
template <class... Arguments>
std::function<Buffer(Arguments...)> allocator_from(const std::function<Anything(Arguments...)>& allocate) {
  if (!allocate) return nullptr;
  return [allocate](Arguments... arguments) {
    const nb::gil_scoped_acquire gil;
    return view_from(allocate(arguments...), "an allocator's result", true).buffer;
  };
}

template <class Signature>
using Callback = std::optional<std::function<Signature>>;

void set_profiler(Self& self, const Callback<void(std::vector<LayerTime>)>& profiler) {
  const Profiler report = [profiler](std::span<const LayerTime> layers) {
    (*profiler)({layers.begin(), layers.end()});
  };
  method (&Context::set_profiler)(self, profiler ? report : nullptr);
}

}  // namespace

PythonContext::PythonContext(const Engine& engine, const std::optional<RuntimeConfig>& config)
    : context(engine.create_context(config)), device(engine.device().number()) {
  for (const EngineTensorBinding& binding : engine.bindings()) {
    if (binding.io_mode == IoMode::output) outputs.insert(binding.name);
  }
}

PythonContext::~PythonContext() {
  without_gil([&] { context.reset(); });
}

void bind_context(nb::module_& module) {
  const auto name = "name"_a;
  const auto is_on = "is_on"_a;
  nb::class_<Self>(module, "Context",
                   "One line of execution of an engine. Calls from several threads take turns.")
      .def("run", run, "inputs"_a, "Takes host arrays in any layout, waits, and gives the outputs.")
      .def("bind", bind_tensor, name, "tensor"_a, "shape"_a = nb::none(),
           "Uses the memory of a dense array of any library, with no copy, and keeps it alive.")
      .def("unbind", unbind, name)
      .def("set_input_shape", method(&Context::set_input_shape), name, "shape"_a)
      .def("shape", method(&Context::shape), name)
      .def("byte_size", method(&Context::byte_size), name)
      .def("enqueue", enqueue, "stream"_a = nb::none(),
           "Launches on `stream`: by default, the current one of PyTorch or CuPy if their tensors are bound.")
      .def("synchronize", method(&Context::synchronize))
      .def("cancel", method(&Context::cancel))
      .def("bind_cache", method(&Context::bind_cache), "past"_a, "present"_a, "capacity"_a,
           "axis"_a = nb::none())
      .def("reset_cache", method(&Context::reset_cache))
      .def("set_profile", method(&Context::set_profile), "index"_a)
      .def(
          "set_device_memory",
          [](Self& self, const Anything& memory) {
            method (&Context::set_device_memory)(self, view_from(memory, "the memory", true).buffer);
          },
          "memory"_a)
      .def("allocated_bytes", method(&Context::allocated_bytes))
      .def("trim", method(&Context::trim))
      .def(
          "set_output_allocator",
          [](Self& self, std::string_view output, const Callback<Anything(const Dims&, int64_t)>& allocate) {
            method (&Context::set_output_allocator)(self, output, allocator_from(allocate.value_or(nullptr)));
          },
          name, "allocator"_a.none(),
          "The allocator takes a shape and a size in bytes, and gives a dense array of at least that size.")
      .def(
          "set_temporary_storage_allocator",
          [](Self& self, const Callback<Anything(int64_t)>& allocate) {
            method (&Context::set_temporary_storage_allocator)(self,
                                                               allocator_from(allocate.value_or(nullptr)));
          },
          "allocator"_a.none())
      .def(
          "set_input_consumed_event",
          [](Self& self, const Anything& event) {
            method (&Context::set_input_consumed_event)(self, event_from(event));
          },
          "event"_a.none())
      .def("set_persistent_cache_limit", method(&Context::set_persistent_cache_limit), "size"_a)
      .def("set_profiler", set_profiler, "profiler"_a.none())
      .def("set_enqueue_emits_profile", method(&Context::set_enqueue_emits_profile), "emits"_a)
      .def("report_to_profiler", method(&Context::report_to_profiler))
      .def("layer_costs", method(&Context::layer_costs))
      .def(
          "set_nvtx_verbosity",
          [](Self& self, std::string_view verbosity) {
            method (&Context::set_nvtx_verbosity)(self, api::enumerator_named<Verbosity>(verbosity));
          },
          "verbosity"_a)
      .def("set_debug_sync", method(&Context::set_debug_sync), is_on)
      .def("set_debug_listener", method(&Context::set_debug_listener), "listener"_a.none())
      .def("set_tensor_debug_state", method(&Context::set_tensor_debug_state), name, is_on)
      .def("set_unfused_tensors_debug_state", method(&Context::set_unfused_tensors_debug_state), is_on)
      .def(
          "save_inputs_if_not_finite",
          [](Self& self, const Path& folder) { method (&Context::save_inputs_if_not_finite)(self, folder); },
          "folder"_a)
      .def("set_name", method(&Context::set_name), name)
      .def(
          "set_logger",
          [](Self& self, const std::optional<Logger>& logger) {
            method (&Context::set_logger)(self, logger.value_or(nullptr));
          },
          "logger"_a.none())
      .def("set_error_recorder", method(&Context::set_error_recorder), "recorder"_a.none())
      .def("deployment_snapshot", method(&Context::deployment_snapshot))
      .def("__repr__",
           [](Self& self) { return method(&Context::deployment_snapshot)(self).to_summary().to_string(); });
}

}  // namespace tenon::python
