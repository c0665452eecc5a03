#include "api/engine_settings.h"

#include <nlohmann/json.hpp>

#include "base/format.h"

namespace tenon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShapeRange, min, opt, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, shapes, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildOptions, precision, profiles, pin_fp32, threads, refittable,
                                   strip_weights, mark_debug, name, metadata)

namespace api {

using nlohmann::json;

std::string encode_settings(const EngineFile& file) {
  json settings = file.options;
  settings["backend"] = file.options.backend.value_or(Backend::cpu);
  json& formats = settings["io_formats"] = json::object();
  for (const auto& [name, io] : file.options.io_formats) {
    formats[name]["format"] = io.format;
    if (io.type) formats[name]["type"] = *io.type;
  }
  settings["cache_key"] = file.cache_key;
  json& cache = settings["cache"] = json::object();
  for (const auto& [key, value] : file.cache) cache[key] = json::binary({value.begin(), value.end()});
  std::string section;
  json::to_cbor(settings, section);
  return section;
}

void decode_settings(std::string_view section, EngineFile& file) {
  try {
    const json settings = json::from_cbor(section);
    settings.get_to(file.options);
    file.options.backend = settings.at("backend").get<Backend>();
    for (const auto& [name, io] : settings.at("io_formats").items()) {
      file.options.io_formats[name].format = io.at("format").get<TensorFormat>();
      if (io.contains("type")) file.options.io_formats[name].type = io.at("type").get<DataType>();
    }
    settings.at("cache_key").get_to(file.cache_key);
    for (const auto& [key, value] : settings.at("cache").items()) {
      file.cache[key].assign(value.get_binary().begin(), value.get_binary().end());
    }
  } catch (const json::exception& error) {
    fail(Status::invalid_argument, "its settings cannot be read ({})", error.what());
  }
}

}  // namespace api
}  // namespace tenon
