#pragma once

#include <optional>

#include "native/device.h"
#include "native/layout.h"

// The layout contract of KernelSpec, as something that a schedule can ask about.
namespace tenon::native {

/// In elements: enough for 16-byte accesses to 16-bit types.
inline constexpr int64_t kPartAlignment = 8;

struct Need {
  enum class Kind : uint8_t {
    anything,
    dense,            ///< In `order`.
    inner_last_axis,  ///< Stride 1 on the last axis.
    matrices,         ///< Stride 1 on one of the last two axes, and rows that do not overlap.
    rows,             ///< Stride 1 on the last axis, and one stride over all others.
    part,             ///< Dense in `order`, or an aligned part of something that is.
    packed_heads,     ///< Stride 1 on the last axis, and each batch's positions follow the one's before.
  };

  Kind kind = Kind::anything;
  ir::Axes order;  ///< A dense layout in this order meets the need.
};

/// `is_weight` says that the input is made by the weight program and read during inference.
Need input_need(const ir::Node& node, size_t input, bool is_weight, const DeviceTraits& traits);
Need output_need(const ir::Node& node, size_t output, const DeviceTraits& traits);
bool is_residual(const ir::Node& node, size_t input);

/// The same elements with the plainest strides on axes of extent 1, or nothing if the need is not met.
std::optional<Layout> conformed(Layout layout, const Need& need);

}  // namespace tenon::native
