#include "tensorrt/common/layer_info.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace tenon::tensorrt {
namespace {

using nlohmann::json;

/// Null unless `object` has it.
const json& member(const json& object, const char* key) {
  static const json kNull;
  return object.contains(key) ? object[key] : kNull;
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// The description is as in "Row major linear FP32 format", or just "Half".
std::optional<DataType> type_in(std::string_view description) {
  using enum DataType;
  // A word comes before those that it contains.
  constexpr auto kWords = std::to_array<std::pair<std::string_view, DataType>>({{"BFloat16", bfloat16},
                                                                                {"BF16", bfloat16},
                                                                                {"FP32", float32},
                                                                                {"Float", float32},
                                                                                {"FP16", float16},
                                                                                {"Half", float16},
                                                                                {"FP8", float8_e4m3fn},
                                                                                {"UInt8", uint8},
                                                                                {"UINT8", uint8},
                                                                                {"Int8", int8},
                                                                                {"INT8", int8},
                                                                                {"Int32", int32},
                                                                                {"INT32", int32},
                                                                                {"Int64", int64},
                                                                                {"INT64", int64},
                                                                                {"Bool", boolean},
                                                                                {"BOOL", boolean}});
  for (const auto& [word, type] : kWords) {
    if (description.find(word) != std::string_view::npos) return type;
  }
  return std::nullopt;
}

std::vector<std::string> onnx_nodes_in(const std::string& metadata) {
  constexpr std::string_view kOpening = "[ONNX Layer: ";
  std::vector<std::string> nodes;
  for (size_t start = metadata.find(kOpening); start != std::string::npos;) {
    start += kOpening.size();
    const size_t next = metadata.find(kOpening, start);
    // A node's name may itself hold brackets.
    const std::string entry = metadata.substr(start, next - start);
    const std::string node = entry.substr(0, entry.rfind(']'));
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
    start = next;
  }
  return nodes;
}

}  // namespace

LayerInfo read_layer_info(std::string_view text) {
  const json layer = json::parse(text, nullptr, false);
  if (!layer.is_object()) {
    return {.name = layer.is_string() ? text_of(layer) : std::string(text),
            .notes = {"the plan holds only this layer's name, so its type is not known"}};
  }
  LayerInfo info{.name = text_of(member(layer, "Name")),
                 .kind = text_of(member(layer, "LayerType")),
                 .tactic = text_of(member(layer, "TacticName")),
                 .onnx_nodes = onnx_nodes_in(text_of(member(layer, "Metadata")))};
  std::optional<DataType> type;
  for (const json& output : member(layer, "Outputs")) {
    info.outputs.push_back(text_of(member(output, "Name")));
    if (info.outputs.size() > 1) continue;
    if (const json& shape = member(output, "Dimensions"); shape.is_array()) info.shape = shape.dump();
    type = type_in(text_of(member(output, "Format/Datatype")) + text_of(member(output, "Datatype")));
  }
  if (type) {
    info.data_type = *type;
  } else {
    info.notes.emplace_back("TensorRT does not say this layer's type");
  }
  return info;
}

}  // namespace tenon::tensorrt
