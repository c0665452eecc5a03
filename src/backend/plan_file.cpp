#include "backend/plan_file.h"

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/format.h"

namespace tenon::backend {
namespace {

using PrefixLength = uint32_t;

bool has_plan_magic(std::string_view plan) {
  return plan.starts_with("ptrt") || plan.starts_with("ftrt") || plan.starts_with("vtrt");
}

}  // namespace

std::optional<PlanFile> PlanFile::find(std::string_view content) {
  if (has_plan_magic(content)) return PlanFile{{}, content};
  if (content.size() <= sizeof(PrefixLength) || content[sizeof(PrefixLength)] != '{') return std::nullopt;
  PrefixLength length = 0;
  std::memcpy(&length, content.data(), sizeof length);
  const size_t start = std::min(content.size(), sizeof length + length);
  if (!has_plan_magic(content.substr(start))) return std::nullopt;
  return PlanFile{content.substr(0, start), content.substr(start)};
}

Metadata PlanFile::metadata() const {
  if (prefix.empty()) return {};
  using Json = nlohmann::ordered_json;
  // Writing a value out again recurses into it.
  constexpr int kDeepest = 32;
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepest)
      fail(Status::invalid_argument, "the metadata in front of the plan is nested too deeply");
    return true;
  };
  const Json entries = Json::parse(prefix.substr(sizeof(PrefixLength)), limit_depth, false);
  if (!entries.is_object())
    fail(Status::invalid_argument, "the metadata in front of the plan is not valid JSON; export it again");
  Metadata metadata;
  for (const auto& [key, value] : entries.items())
    metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return metadata;
}

std::optional<std::string> PlanFile::version() const {
  // NVIDIA does not document this layout, so it is believed only where the size field fits the plan.
  struct {
    std::array<char, 16> magic_and_format;
    uint64_t size;
    std::array<uint8_t, 8> release;
  } header{};
  if (plan.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, plan.data(), sizeof header);
  if (header.size != plan.size() || header.release[0] == 0) return std::nullopt;
  return format("{}.{}.{}", header.release[0], header.release[1], header.release[2]);
}

LoadedPlan PlanFile::load(const BuildOptions& options) const {
  const Metadata entries = metadata();
  const TensorRt& library = tensorrt();
  Gpu gpu = open_gpu(options.device);
  try {
    LoadedPlan loaded = library.load_plan(plan, options, std::move(gpu));
    loaded.outline.metadata = entries;
    return loaded;
  } catch (const Error& error) {
    if (error.status() != Status::invalid_argument) throw;
    if (const std::optional<std::string> built_by = version(); built_by && built_by != library.version()) {
      fail(Status::not_supported,
           "it was built by TensorRT {}, but {} is in use, and a plan loads only in the release that built "
           "it; "
           "install that release, or build again from the ONNX model ({})",
           *built_by, library.version(), error.what());
    }
    fail(
        error.status(),
        "{}. A plan must be whole, and needs its plugins and the release ({} is in use) and kind of GPU that "
        "built it",
        error.what(), library.version());
  }
}

}  // namespace tenon::backend
