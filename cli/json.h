#pragma once

#include <nlohmann/json.hpp>

namespace tenon::cli {

using Json = nlohmann::ordered_json;

template <class Snapshot>
Json json_of(const Snapshot& snapshot) {
  return Json::parse(snapshot.to_json());
}

template <class Snapshot>
Json json_of(const std::vector<Snapshot>& snapshots) {
  Json list = Json::array();
  for (const Snapshot& snapshot : snapshots) list.push_back(json_of(snapshot));
  return list;
}

/// Names come from the model, and need not be valid UTF-8. An indent of -1 gives one line.
inline std::string text_of(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tenon::cli
