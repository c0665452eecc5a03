#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <typeinfo>

#include "tenon/fields.h"

// What language bindings need beside fields.h, from the public API alone.
namespace tenon::api {

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Map = requires {
  typename T::mapped_type;
};

/// The values that have a name, with it.
template <class Enum>
const std::vector<std::pair<Enum, std::string_view>>& enumerators() {
  static const auto all = [] {
    std::vector<std::pair<Enum, std::string_view>> found;
    for (int number = 0; number < 128; ++number) {
      try {
        found.emplace_back(static_cast<Enum>(number), to_string(static_cast<Enum>(number)));
      } catch (const std::exception&) {
        continue;
      }
    }
    return found;
  }();
  return all;
}

/// An error lists the valid names.
template <class Enum>
Enum enumerator_named(std::string_view name) {
  for (const auto& [value, text] : enumerators<Enum>()) {
    if (text == name) return value;
  }
  std::string message = "'" + std::string(name) + "' is not one of:";
  for (const auto& entry : enumerators<Enum>()) message.append(" ").append(entry.second);
  throw Error(Status::invalid_argument, message);
}

/// Without its namespace.
template <class T>
std::string type_name() {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr), std::free);
  const std::string name = text.get();
  return name.substr(name.rfind(':') + 1);
}

/// Calls assign(field) if `value` stores a field of this name, and tells whether there is such a field.
template <class T>
bool assign_field(T& value, std::string_view wanted, auto&& assign) {
  bool is_found = false;
  for_each_field(value, [&]<class Field>(std::string_view name, Field&& field) {
    if (name != wanted) return;
    is_found = true;
    // A derived field is a temporary.
    if constexpr (std::is_reference_v<Field>) assign(const_cast<std::remove_cvref_t<Field>&>(field));
  });
  return is_found;
}

/// Calls visit(T()) for each type that the API gives as a plain value. Parts come before what holds them.
void for_each_record(auto&& visit) {
  [&](const auto&... records) { (visit(records), ...); }(
      EngineTensorBinding(), TensorState(), OutputRuntimeDiagnostic(), ExecutionContextDeploymentSummary(),
      ExecutionContextDeploymentSnapshot(), DebugListenerRuntimeSnapshot(), ErrorRecord(),
      ErrorRecorderSnapshot(), RefitterDiagnosticSummary(), RefitterDiagnosticSnapshot(),
      OnnxLayerOutputTensorMetadata(), LayerInfo(), LayerTime(), LayerCost(), TensorStatistics(),
      UnsupportedNode(), NodeInfo(), TensorInfo());
}

}  // namespace tenon::api
