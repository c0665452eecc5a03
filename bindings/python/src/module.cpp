#include "common.h"

using namespace tenon::python;

NB_MODULE(_core, module) {
  // A callback that refers to its own context is a cycle that Python cannot see; that is no fault at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const tenon::Error& error) {
      const nb::object type = nb::module_::import_("tenon._error").attr("Error");
      // Names come from the model, and need not be valid UTF-8.
      const nb::object message = nb::bytes(error.what()).attr("decode")("errors"_a = "replace");
      PyErr_SetObject(type.ptr(), type(message, error.status()).ptr());
    }
  });
  module.def("version", tenon::version);
  bind_records(module);
  bind_observers(module);
  bind_device(module);
  bind_network(module);
  bind_context(module);
  bind_refitter(module);
  bind_engine(module);
}
