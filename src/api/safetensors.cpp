#include <cstring>
#include <nlohmann/json.hpp>

#include "api/tensor_formats.h"
#include "base/format.h"

namespace tenon::api {
namespace {

DataType type_named(const std::string& tensor, const std::string& name) {
  using enum DataType;
  static const std::map<std::string, DataType> kTypes = {{"BOOL", boolean},
                                                         {"U8", uint8},
                                                         {"I8", int8},
                                                         {"U16", uint16},
                                                         {"I16", int16},
                                                         {"U32", uint32},
                                                         {"I32", int32},
                                                         {"U64", uint64},
                                                         {"I64", int64},
                                                         {"F16", float16},
                                                         {"BF16", bfloat16},
                                                         {"F32", float32},
                                                         {"F64", float64},
                                                         {"F8_E4M3", float8_e4m3fn},
                                                         {"F8_E5M2", float8_e5m2},
                                                         {"F8_E8M0", float8_e8m0fnu},
                                                         {"F4", float4_e2m1fn}};
  const auto found = kTypes.find(name);
  if (found == kTypes.end())
    fail(Status::not_supported, "tensor '{}' has the type {}, which Tenon lacks", tensor, name);
  return found->second;
}

}  // namespace

NamedTensors parse_safetensors(std::string_view content) {
  uint64_t length = UINT64_MAX;
  if (content.size() >= sizeof length) std::memcpy(&length, content.data(), sizeof length);
  content.remove_prefix(std::min(content.size(), sizeof length));
  if (length > content.size())
    fail(Status::invalid_argument, "it is neither an .npz nor a whole .safetensors file");
  const auto data = std::as_bytes(std::span(content.substr(length)));
  NamedTensors tensors;
  uint64_t unclaimed = data.size();
  try {
    const nlohmann::json header = nlohmann::json::parse(content.substr(0, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
      if (begin > end || end > data.size()) {
        fail(Status::invalid_argument,
             "tensor '{}' lies at bytes {}..{}, but the data ends at {}: the file is truncated", name, begin,
             end, data.size());
      }
      if (end - begin > unclaimed) fail(Status::invalid_argument, "the tensors up to '{}' overlap", name);
      unclaimed -= end - begin;
      tensors[name] = Tensor::copy_of(type_named(name, entry.at("dtype").get<std::string>()),
                                      entry.at("shape").get<Dims>(), data.subspan(begin, end - begin));
    }
  } catch (const nlohmann::json::exception& error) {
    fail(Status::invalid_argument, "the .safetensors header is damaged ({})", error.what());
  }
  return tensors;
}

}  // namespace tenon::api
