#include "c/json.h"

#include "api/fields_json.h"
#include "base/format.h"

namespace tenon::c {
namespace {

using api::Json;
using api::json_of;

template <class T>
void read(const Json& json, T& value, const std::string& path) {
  const auto expect = [&](bool is_so, std::string_view kind) {
    if (!is_so) fail(Status::invalid_argument, "{} must be {}, not {}", path, kind, api::dump(json));
  };
  if constexpr (std::is_enum_v<T>) {
    expect(json.is_string(), "a name");
    value = api::enumerator_named<T>(json.get<std::string>());
  } else if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    expect(json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                     : json.is_number_integer() && std::in_range<T>(json.get<int64_t>()),
           "an integer of its type's range");
    value = json.get<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is_string(), "a string");
    value = json.get<std::string>();
  } else if constexpr (api::Optional<T>) {
    if (!json.is_null()) read(json, value.emplace(), path);
  } else if constexpr (api::Map<T>) {
    expect(json.is_object(), "an object");
    for (const auto& item : json.items()) read(item.value(), value[item.key()], path + "." + item.key());
  } else if constexpr (requires { value.begin(); }) {
    expect(json.is_array(), "an array");
    for (const Json& item : json) read(item, value.emplace_back(), "an item of " + path);
  } else {
    expect(json.is_object(), "an object");
    for (const auto& item : json.items()) {
      if (!api::assign_field(value, item.key(),
                             [&](auto& field) { read(item.value(), field, path + "." + item.key()); }))
        fail(Status::invalid_argument, "{} has no field '{}'", path, item.key());
    }
  }
}

}  // namespace

template <class T>
std::string json_text(const T& value) {
  return api::dump(json_of(value));
}

template std::string json_text(const ErrorRecorderSnapshot&);
template std::string json_text(const TensorStatistics&);
template std::string json_text(const std::span<const LayerTime>&);
template std::string json_text(const std::vector<LayerCost>&);
template std::string json_text(const std::vector<LayerInfo>&);
template std::string json_text(const std::vector<OnnxLayerOutputTensorMetadata>&);
template std::string json_text(const std::vector<UnsupportedNode>&);

std::string description_of(const Device& device) {
  return api::dump({{"backend", json_of(device.backend())},
                    {"number", device.number()},
                    {"name", device.name()},
                    {"location", json_of(device.location())},
                    {"versions", json_of(Metadata(device.versions().begin(), device.versions().end()))}});
}

std::string description_of(const Engine& engine) {
  std::vector<std::optional<int64_t>> sizes;
  for (int profile = 0; profile < std::ssize(engine.profiles()); ++profile)
    sizes.push_back(engine.device_memory_size(profile));
  return api::dump({{"name", engine.name()},
                    {"backend", json_of(engine.backend())},
                    {"precision", json_of(engine.precision())},
                    {"is_refittable", engine.is_refittable()},
                    {"is_plan", engine.is_plan()},
                    {"metadata", json_of(engine.metadata())},
                    {"profiles", json_of(engine.profiles())},
                    {"debug_tensors", json_of(engine.debug_tensors())},
                    {"tensor_count", engine.bindings().size()},
                    {"device_memory_sizes", json_of(sizes)}});
}

std::string description_of(const Network& network) {
  return api::dump({{"inputs", json_of(network.inputs())},
                    {"outputs", json_of(network.outputs())},
                    {"nodes", json_of(network.nodes())}});
}

template <class T>
T from_json(const char* text) {
  T value;
  try {
    if (text != nullptr) read(Json::parse(text), value, api::type_name<T>());
  } catch (const Json::exception& error) {
    fail(Status::invalid_argument, "the text for {} is not JSON: {}", api::type_name<T>(), error.what());
  }
  return value;
}

template BuildOptions from_json(const char*);
template LoadOptions from_json(const char*);
template RuntimeConfig from_json(const char*);
template EngineTensorBinding from_json(const char*);

}  // namespace tenon::c
