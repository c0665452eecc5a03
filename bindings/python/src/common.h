#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "api/reflection.h"
#include "tenon/tenon.h"

namespace nb = nanobind;

namespace tenon::python {

using namespace nb::literals;
using Path = std::filesystem::path;

/// On every call that may wait for one of Tenon's locks, whose holder may need the GIL for a callback.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

auto without_gil(const auto& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// An enumerator's name as Python gave it. It is looked up in the call, so that an error can list the names.
template <class Enum>
std::optional<Enum> named(const std::optional<std::string>& name) {
  return name ? std::optional(api::enumerator_named<Enum>(*name)) : std::nullopt;
}

/// A Python object whose type in the stubs is `name`.
#define TENON_ANNOTATED(Type, name)                                           \
  struct Type : nb::object {                                                  \
    NB_OBJECT_DEFAULT(Type, nb::object, name, [](PyObject*) { return true; }) \
  }
TENON_ANNOTATED(Array, "numpy.typing.NDArray[typing.Any]");
TENON_ANNOTATED(Anything, "typing.Any");
#undef TENON_ANNOTATED

using Arrays = nb::typed<nb::dict, nb::str, Array>;
using ArraysIn = nb::typed<nb::mapping, nb::str, Anything>;

/// Memory with a type and a shape, which other libraries take through DLPack.
struct View : TensorView {
  int device = 0;
};

/// A function of the module tenon._interop.
nb::object interop(const char* name);
/// Anything that NumPy takes for a type, or one of Tenon's names.
DataType data_type_from(nb::handle type);

/// Host values in any layout, copied only if need be. `name` is for errors.
Tensor tensor_from(nb::handle array, std::string_view name);
NamedTensors tensors_from(const ArraysIn& arrays);
/// The object's own memory, wherever it is, which the view keeps alive.
TensorView view_from(nb::handle array, std::string_view name, bool is_written);
/// Shares the elements if the tensor owns them.
Array array_of(const Tensor& tensor);
Arrays arrays_of(const NamedTensors& tensors);
/// An object with a __dlpack__ method.
nb::object dlpack_of(const View& view);

/// "torch" or "cupy" if the object is in that library's device memory, and else empty.
std::string library_of(nb::handle array, const TensorView& view);
/// With None, the current stream of the `libraries`, or the default stream if there is none.
Stream stream_from(nb::handle stream, const std::vector<std::string>& libraries = {}, int device = 0);
Event event_from(nb::handle event);

/// A context and what Python must remember beside it.
struct PythonContext {
  PythonContext(const Engine& engine, const std::optional<RuntimeConfig>& config);
  PythonContext(const PythonContext&) = delete;
  /// Needs the GIL.
  ~PythonContext();

  std::optional<Context> context;
  int device;
  std::set<std::string> outputs;
  /// By bound tensor, those that library_of() names.
  std::map<std::string, std::string, std::less<>> libraries;
};

struct PythonRefitter {
  Device device;
  Refitter refitter;
};

void bind_records(nb::module_& module);
void bind_observers(nb::module_& module);
void bind_device(nb::module_& module);
void bind_network(nb::module_& module);
void bind_context(nb::module_& module);
void bind_refitter(nb::module_& module);
void bind_engine(nb::module_& module);

}  // namespace tenon::python

namespace nanobind::detail {

/// Shapes are tuples, as NumPy's are.
template <>
struct type_caster<tenon::Dims> : list_caster<tenon::Dims, int64_t> {
  static constexpr auto Name = io_name("collections.abc.Sequence[int]", "tuple[int, ...]");

  static handle from_cpp(const tenon::Dims& dims, rv_policy policy, cleanup_list* cleanup) noexcept {
    const object list = steal(list_caster::from_cpp(dims, policy, cleanup));
    return list ? PyList_AsTuple(list.ptr()) : nullptr;
  }
};

/// Enumerators go to Python as their names, the same as in JSON.
template <class Enum>
struct name_caster {
  NB_TYPE_CASTER(Enum, const_name("str"))

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::string_view> text;
    if (!text.from_python(source, flags, cleanup)) return false;
    for (const auto& [enumerator, name] : tenon::api::enumerators<Enum>()) {
      value = enumerator;
      if (name == text.value) return true;
    }
    return false;
  }

  static handle from_cpp(Enum enumerator, rv_policy policy, cleanup_list* cleanup) noexcept {
    return make_caster<std::string_view>::from_cpp(to_string(enumerator), policy, cleanup);
  }
};

#define TENON_BY_NAME(Enum) \
  template <>               \
  struct type_caster<tenon::Enum> : name_caster<tenon::Enum> {}
TENON_BY_NAME(AllocationStrategy);
TENON_BY_NAME(Backend);
TENON_BY_NAME(DataType);
TENON_BY_NAME(IoMode);
TENON_BY_NAME(Location);
TENON_BY_NAME(Precision);
TENON_BY_NAME(Severity);
TENON_BY_NAME(Status);
TENON_BY_NAME(TensorFormat);
TENON_BY_NAME(Verbosity);
#undef TENON_BY_NAME

}  // namespace nanobind::detail
