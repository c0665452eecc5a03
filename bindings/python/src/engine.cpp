#include <nanobind/stl/tuple.h>

#include "common.h"

namespace tenon::python {
namespace {

using Names = std::vector<std::string>;
using Name = std::optional<std::string>;
using Ranges = std::map<std::string, std::tuple<Dims, Dims, Dims>>;
using Recorder = std::optional<ErrorRecorder>;

std::map<std::string, ShapeRange> ranges_from(const Ranges& given) {
  std::map<std::string, ShapeRange> ranges;
  for (const auto& [name, range] : given) ranges[name] = {get<0>(range), get<1>(range), get<2>(range)};
  return ranges;
}

Ranges tuples_of(const std::map<std::string, ShapeRange>& ranges) {
  Ranges tuples;
  for (const auto& [name, range] : ranges) tuples[name] = {range.min, range.opt, range.max};
  return tuples;
}

/// Python handles signals only when it is asked to, so this is where Ctrl-C stops a build.
Progress interruptible(const std::optional<Progress>& progress) {
  return [progress](std::string_view phase, size_t done, size_t total) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (progress) (*progress)(phase, done, total);
  };
}

/// Defines a function that takes a network, then `Extra`, then the build options by keyword.
template <class... Extra>
void define_build(nb::module_& module, const char* name, auto finish, const auto&... annotations) {
  const auto function = [finish](const Network& network, Extra... extra, const Name& backend, int device,
                                 const std::string& precision, const std::vector<Profile>& profiles,
                                 const Names& pin_fp32, int threads, bool refittable, bool strip_weights,
                                 const Names& mark_debug, const std::map<std::string, IoFormat>& io_formats,
                                 const std::string& engine_name, const Metadata& metadata,
                                 const Names& plugins, const std::string& tensorrt_timing_cache,
                                 const std::optional<Progress>& progress, const std::optional<Logger>& logger,
                                 const Recorder& recorder) {
    const BuildOptions options{.backend = named<Backend>(backend),
                               .device = device,
                               .precision = api::enumerator_named<Precision>(precision),
                               .profiles = profiles,
                               .pin_fp32 = pin_fp32,
                               .threads = threads,
                               .refittable = refittable,
                               .strip_weights = strip_weights,
                               .mark_debug = mark_debug,
                               .io_formats = io_formats,
                               .name = engine_name,
                               .metadata = metadata,
                               .plugins = plugins,
                               .tensorrt_timing_cache = tensorrt_timing_cache,
                               .progress = interruptible(progress),
                               .logger = logger.value_or(nullptr),
                               .error_recorder = recorder};
    return without_gil([&, copy = network] { return finish(copy, options, extra...); });
  };
  const nb::tuple no_items;
  module.def(name, function, "network"_a, annotations..., nb::kw_only(), "backend"_a = nb::none(),
             "device"_a = 0, "precision"_a = "fp32", "profiles"_a = no_items, "pin_fp32"_a = no_items,
             "threads"_a = 0, "refittable"_a = false, "strip_weights"_a = false, "mark_debug"_a = no_items,
             "io_formats"_a = nb::dict(), "name"_a = "", "metadata"_a = nb::dict(), "plugins"_a = no_items,
             "tensorrt_timing_cache"_a = "", "progress"_a = nb::none(), "logger"_a = nb::none(),
             "error_recorder"_a = nb::none());
}

Engine load(const Path& path, const Name& backend, int device, std::optional<int> threads,
            const Names& plugins, const Names& debug_tensors, const std::optional<Progress>& progress,
            const std::optional<Logger>& logger, const Recorder& recorder) {
  return Engine::load(path, {.backend = named<Backend>(backend),
                             .device = device,
                             .threads = threads,
                             .plugins = plugins,
                             .debug_tensors = debug_tensors,
                             .progress = interruptible(progress),
                             .logger = logger.value_or(nullptr),
                             .error_recorder = recorder});
}

PythonContext* create_context(const Engine& engine, const Name& strategy, std::optional<int64_t> limit) {
  const RuntimeConfig config{named<AllocationStrategy>(strategy).value_or(AllocationStrategy::static_),
                             limit};
  return new PythonContext(engine, strategy || limit ? std::optional(config) : std::nullopt);
}

void bind_options(nb::module_& module) {
  nb::class_<Profile>(module, "Profile",
                      "Bounds on inputs, each as (min, opt, max). `values` is for inputs that set a shape.")
      .def(
          "__init__",
          [](Profile* self, const Ranges& shapes, const Ranges& values) {
            new (self) Profile{ranges_from(shapes), ranges_from(values)};
          },
          "shapes"_a = nb::dict(), "values"_a = nb::dict())
      .def_prop_ro("shapes", [](const Profile& self) { return tuples_of(self.shapes); })
      .def_prop_ro("values", [](const Profile& self) { return tuples_of(self.values); })
      .def("__repr__", [](const Profile& self) {
        return nb::str("Profile({}, {})").format(tuples_of(self.shapes), tuples_of(self.values));
      });

  nb::class_<IoFormat>(module, "IoFormat", "How an input or output is held in the caller's buffer.")
      .def(
          "__init__",
          [](IoFormat* self, const Anything& type, std::string_view format) {
            new (self) IoFormat{type.is_none() ? std::nullopt : std::optional(data_type_from(type)),
                                api::enumerator_named<TensorFormat>(format)};
          },
          "type"_a = nb::none(), "format"_a = "linear");

  nb::class_<TimingCache>(module, "TimingCache",
                          "The kernels that builds have chosen, which later builds need not time again.")
      .def(nb::init<>())
      .def_static(
          "load", [](const Path& path) { return TimingCache::load(path); }, "path"_a, WithoutGil())
      .def(
          "save", [](const TimingCache& self, const Path& path) { self.save(path); }, "path"_a, WithoutGil())
      .def("__len__", &TimingCache::size);
}

}  // namespace

void bind_engine(nb::module_& module) {
  bind_options(module);
  const auto profile = "profile"_a = 0;
  nb::class_<Engine>(module, "Engine", "A model compiled for one device. Any number of threads may share it.")
      .def_static("load", load, "path"_a, nb::kw_only(), "backend"_a = nb::none(), "device"_a = 0,
                  "threads"_a = nb::none(), "plugins"_a = nb::tuple(), "debug_tensors"_a = nb::tuple(),
                  "progress"_a = nb::none(), "logger"_a = nb::none(), "error_recorder"_a = nb::none(),
                  WithoutGil(), "An engine file holds GPU code: trust it as you would a program.")
      .def_static(
          "is_engine_file", [](const Path& path) { return Engine::is_engine_file(path); }, "path"_a)
      .def(
          "save", [](const Engine& self, const Path& path) { self.save(path); }, "path"_a, WithoutGil())
      .def("create_context", create_context, "allocation_strategy"_a = nb::none(),
           "memory_limit"_a = nb::none(), WithoutGil())
      .def(
          "create_refitter",
          [](const Engine& self) {
            return PythonRefitter{self.device(), self.create_refitter()};
          },
          WithoutGil())
      .def_prop_ro("device", &Engine::device, nb::rv_policy::copy)
      .def_prop_ro("backend", &Engine::backend)
      .def_prop_ro("precision", &Engine::precision)
      .def_prop_ro("is_refittable", &Engine::is_refittable)
      .def_prop_ro("is_plan", &Engine::is_plan)
      .def_prop_rw("name", &Engine::name, &Engine::set_name)
      .def_prop_ro("metadata", &Engine::metadata)
      .def_prop_ro("profiles", &Engine::profiles, nb::rv_policy::copy)
      .def_prop_ro("layers", &Engine::layers, nb::rv_policy::copy)
      .def_prop_ro("debug_tensors", &Engine::debug_tensors)
      .def("device_memory_size", &Engine::device_memory_size, profile, WithoutGil())
      .def("bindings", &Engine::bindings, profile)
      .def("binding", nb::overload_cast<int, int>(&Engine::binding, nb::const_), "index"_a, profile)
      .def("binding", nb::overload_cast<std::string_view, int>(&Engine::binding, nb::const_), "name"_a,
           profile)
      .def(
          "generate_inputs",
          [](const Engine& self, const std::map<std::string, Dims>& shapes, int index) {
            return arrays_of(without_gil([&] { return self.generate_inputs(shapes, index); }));
          },
          "shapes"_a = nb::dict(), profile)
      .def(
          "set_logger",
          [](Engine& self, const std::optional<Logger>& logger) {
            self.set_logger(logger.value_or(nullptr));
          },
          "logger"_a.none(), WithoutGil())
      .def("set_error_recorder", &Engine::set_error_recorder, "recorder"_a.none(), WithoutGil())
      .def("__repr__", [](const Engine& self) {
        return nb::str("Engine({!r}, {}, {}, {} layers)")
            .format(self.name(), self.backend(), self.precision(), self.layers().size());
      });

  using Cache = std::optional<TimingCache>;
  define_build<const Cache&>(
      module, "build",
      [](const Network& network, const BuildOptions& options, const Cache& cache) {
        return build(network, options, cache.value_or(TimingCache()));
      },
      "timing_cache"_a = nb::none());
  define_build<const Path&>(
      module, "build_plan",
      [](const Network& network, const BuildOptions& options, const Path& path) {
        build_plan(network, options, path);
      },
      "path"_a);
}

}  // namespace tenon::python
