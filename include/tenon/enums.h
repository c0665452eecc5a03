#pragma once

#include <string_view>

#include "tenon/export.h"

// Where TensorRT has the same enumeration, the numbers are its numbers.
namespace tenon {

enum class Backend { cpu = 0, cuda = 1, tensorrt = 2 };

/// `fp32` runs the types that the model declares. The others keep its I/O types, and accumulate in float32.
enum class Precision { fp32 = 0, tf32 = 1, fp16 = 2, bf16 = 3 };

enum class IoMode { none = 0, input = 1, output = 2 };

enum class Location { device = 0, host = 1 };

/// The order of an I/O tensor's elements in memory; layout_of() describes each.
enum class TensorFormat {
  linear = 0,
  chw2 = 1,
  hwc8 = 2,
  chw4 = 3,
  chw16 = 4,
  chw32 = 5,
  dhwc8 = 6,
  cdhw32 = 7,
  hwc = 8,
  hwc16 = 11,
  dhwc = 12,
};

/// Which NVTX ranges an enqueue opens.
enum class Verbosity { layer_names_only = 0, none = 1, detailed = 2 };

/// When a context gets its activation memory.
enum class AllocationStrategy {
  static_ = 0,            ///< At creation, enough for every profile.
  on_profile_change = 1,  ///< Whenever a profile is chosen, enough for that one.
  user_managed = 2,       ///< From Context::set_device_memory().
};

enum class Severity { internal_error = 0, error = 1, warning = 2, info = 3, verbose = 4 };

TENON_API std::string_view to_string(Backend backend);
TENON_API std::string_view to_string(Precision precision);
TENON_API std::string_view to_string(IoMode mode);
TENON_API std::string_view to_string(Location location);
TENON_API std::string_view to_string(TensorFormat format);
TENON_API std::string_view to_string(Verbosity verbosity);
TENON_API std::string_view to_string(AllocationStrategy strategy);
TENON_API std::string_view to_string(Severity severity);

/// The reverse of to_string(), for Backend, Precision and TensorFormat. An error lists the valid names.
template <class Enum>
TENON_API Enum from_string(std::string_view name);

/// The channel axis is the one before the last `spatial_rank` axes, and is padded with zeros to a multiple of
/// `vector_width`. Memory holds [..., spatial..., padded channels] if `is_channels_last`, and otherwise
/// [..., padded channels / vector_width, spatial..., vector_width].
struct FormatLayout {
  int vector_width = 1;
  int spatial_rank = 0;  ///< 0 for `linear`, which has no channel axis.
  bool is_channels_last = false;
};

TENON_API FormatLayout layout_of(TensorFormat format);

}  // namespace tenon
