// The snapshots and other plain values: read-only classes, made from the field lists.
#include "common.h"

namespace tenon::python {
namespace {

template <class Field, class Record>
Field field_named(const Record& record, const char* wanted) {
  Field found{};
  for_each_field(record, [&]<class Each>(std::string_view name, const Each& field) {
    if constexpr (std::is_same_v<Each, Field>) {
      if (name == wanted) found = field;
    }
  });
  return found;
}

EngineTensorBinding binding_with(const nb::kwargs& fields) {
  EngineTensorBinding binding;
  for (const auto& [key, given] : fields) {
    const std::string name = nb::cast<std::string>(key);
    bool is_set = false;
    api::assign_field(binding, name,
                      [&, given = given](auto& field) { is_set = nb::try_cast(given, field); });
    if (!is_set) throw Error(Status::invalid_argument, "a binding cannot be given this '" + name + "'");
  }
  return binding;
}

template <class Record>
void bind_record(nb::module_& module) {
  static const std::string title = api::type_name<Record>();
  nb::class_<Record> type(module, title.c_str());
  nb::list names;
  for_each_field(Record(), [&]<class Field>(const char* name, const Field&) {
    type.def_prop_ro(name, [name](const Record& record) { return field_named<Field>(record, name); });
    names.append(name);
  });
  type.attr("_fields") = nb::tuple(names);
  if constexpr (requires { &Record::to_string; }) {
    type.def("__repr__", &Record::to_string);
  } else {
    type.def("__repr__", [](nb::handle self) { return nb::str(interop("describe")(self)); });
  }
  if constexpr (requires { &Record::to_json; }) type.def("to_json", &Record::to_json);
  if constexpr (requires { &Record::to_summary; }) type.def("to_summary", &Record::to_summary);
  if constexpr (std::is_same_v<Record, EngineTensorBinding>) {
    type.def("__init__",
             [](Record* self, const nb::kwargs& fields) { new (self) Record(binding_with(fields)); })
        .def("estimate_byte_size", &Record::estimate_byte_size, "shape"_a)
        .def(
            "pack",
            [](const Record& self, const Anything& dense) {
              return View{self.pack(tensor_from(dense, self.name).clone())};
            },
            "dense"_a, "Row-major values in this binding's format, in host memory.")
        .def(
            "unpack",
            [](const Record& self, const Dims& shape, const Anything& packed) {
              const Buffer memory = view_from(packed, self.name, false).buffer;
              if (memory.location != Location::host || memory.byte_size < 0)
                throw Error(Status::invalid_argument, "unpack() takes host memory");
              const std::span bytes(static_cast<const std::byte*>(memory.data), memory.byte_size);
              return array_of(self.unpack(shape, bytes).clone());
            },
            "shape"_a, "packed"_a);
  }
}

}  // namespace

void bind_records(nb::module_& module) {
  api::for_each_record([&]<class Record>(const Record&) { bind_record<Record>(module); });
}

}  // namespace tenon::python
