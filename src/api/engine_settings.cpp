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

namespace {

json encode_cache(const native::KernelCache& cache) {
  json entries = json::object();
  for (const auto& [key, value] : cache) entries[key] = json::binary({value.begin(), value.end()});
  return entries;
}

native::KernelCache decode_cache(const json& entries) {
  native::KernelCache cache;
  for (const auto& [key, value] : entries.items())
    cache[key].assign(value.get_binary().begin(), value.get_binary().end());
  return cache;
}

std::string cbor_of(const json& value) {
  std::string section;
  json::to_cbor(value, section);
  return section;
}

}  // namespace

std::string encode_settings(const EngineFile& file) {
  json settings = file.options;
  settings["backend"] = file.options.backend.value_or(Backend::cpu);
  json& formats = settings["io_formats"] = json::object();
  for (const auto& [name, io] : file.options.io_formats) {
    formats[name]["format"] = io.format;
    if (io.type) formats[name]["type"] = *io.type;
  }
  settings["cache_key"] = file.cache_key;
  settings["cache"] = encode_cache(file.cache);
  return cbor_of(settings);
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
    file.cache = decode_cache(settings.at("cache"));
  } catch (const json::exception& error) {
    fail(Status::invalid_argument, "its settings cannot be read ({})", error.what());
  }
}

std::string encode_timings(const TimingCacheState::Caches& caches) {
  json all = json::object();
  for (const auto& [key, cache] : caches) all[key] = encode_cache(cache);
  return cbor_of(all);
}

TimingCacheState::Caches decode_timings(std::string_view section) {
  try {
    TimingCacheState::Caches caches;
    const json all = json::from_cbor(section);
    for (const auto& [key, entries] : all.items()) caches[key] = decode_cache(entries);
    return caches;
  } catch (const json::exception& error) {
    fail(Status::invalid_argument, "the timing cache cannot be read ({})", error.what());
  }
}

}  // namespace api
}  // namespace tenon
