#include "tenon/enums.h"

#include <array>

#include "base/format.h"

namespace tenon {
namespace {

/// Indexed by the enumerator's number; a number that is not in use has an empty name.
template <class Enum>
constexpr auto kNames = nullptr;
using Name = std::string_view;
template <>
constexpr auto kNames<Backend> = std::to_array<Name>({"cpu", "cuda", "tensorrt"});
template <>
constexpr auto kNames<Precision> = std::to_array<Name>({"fp32", "tf32", "fp16", "bf16"});
template <>
constexpr auto kNames<IoMode> = std::to_array<Name>({"none", "input", "output"});
template <>
constexpr auto kNames<Location> = std::to_array<Name>({"device", "host"});
template <>
constexpr auto kNames<TensorFormat> = std::to_array<Name>({"linear", "chw2", "hwc8", "chw4", "chw16", "chw32",
                                                           "dhwc8", "cdhw32", "hwc", "", "", "hwc16",
                                                           "dhwc"});
template <>
constexpr auto kNames<Verbosity> = std::to_array<Name>({"layer_names_only", "none", "detailed"});
template <>
constexpr auto kNames<AllocationStrategy> = std::to_array<Name>({"static", "on_profile_change",
                                                                 "user_managed"});
template <>
constexpr auto kNames<Severity> = std::to_array<Name>({"internal_error", "error", "warning", "info",
                                                       "verbose"});

template <class Enum>
Name name_of(Enum value) {
  const auto number = static_cast<size_t>(value);
  if (number >= kNames<Enum>.size() || kNames<Enum>[number].empty()) {
    fail(Status::invalid_argument, "{} is not a value of the enumeration that starts with '{}'",
         static_cast<int>(value), kNames<Enum>[0]);
  }
  return kNames<Enum>[number];
}

}  // namespace

std::string_view to_string(Backend backend) { return name_of(backend); }
std::string_view to_string(Precision precision) { return name_of(precision); }
std::string_view to_string(IoMode mode) { return name_of(mode); }
std::string_view to_string(Location location) { return name_of(location); }
std::string_view to_string(TensorFormat format) { return name_of(format); }
std::string_view to_string(Verbosity verbosity) { return name_of(verbosity); }
std::string_view to_string(AllocationStrategy strategy) { return name_of(strategy); }
std::string_view to_string(Severity severity) { return name_of(severity); }

template <class Enum>
Enum from_string(std::string_view name) {
  std::vector<Name> valid;
  for (size_t number = 0; number < kNames<Enum>.size(); ++number) {
    if (kNames<Enum>[number].empty()) continue;
    if (kNames<Enum>[number] == name) return static_cast<Enum>(number);
    valid.push_back(kNames<Enum>[number]);
  }
  fail(Status::invalid_argument, "'{}' is not one of: {}", name, join(valid));
}

template TENON_API Backend from_string<Backend>(std::string_view);
template TENON_API Precision from_string<Precision>(std::string_view);
template TENON_API TensorFormat from_string<TensorFormat>(std::string_view);

FormatLayout layout_of(TensorFormat format) {
  switch (format) {
    case TensorFormat::linear: return {};
    case TensorFormat::chw2: return {2, 2, false};
    case TensorFormat::chw4: return {4, 2, false};
    case TensorFormat::chw16: return {16, 2, false};
    case TensorFormat::chw32: return {32, 2, false};
    case TensorFormat::cdhw32: return {32, 3, false};
    case TensorFormat::hwc: return {1, 2, true};
    case TensorFormat::hwc8: return {8, 2, true};
    case TensorFormat::hwc16: return {16, 2, true};
    case TensorFormat::dhwc: return {1, 3, true};
    case TensorFormat::dhwc8: return {8, 3, true};
  }
  fail(Status::invalid_argument, "{} is not the number of a tensor format", static_cast<int>(format));
}

}  // namespace tenon
