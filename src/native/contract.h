#pragma once

#include <optional>

#include "native/layout.h"

// The layout contract of KernelSpec, as something that a schedule can ask about.
namespace tenon::native {

struct Need {
  enum class Kind : uint8_t {
    anything,
    dense,            ///< In `order`.
    inner_last_axis,  ///< Stride 1 on the last axis.
    matrices,         ///< Stride 1 on one of the last two axes, and rows that do not overlap.
    rows,             ///< Stride 1 on the last axis, and one stride over all others.
  };

  Kind kind = Kind::anything;
  ir::Axes order;  ///< A dense layout in this order meets the need.
};

/// `is_weight` says that the input is made by the weight program and read during inference.
Need input_need(const ir::Node& node, size_t input, bool is_weight, bool packs_weights);
Need output_need(const ir::Node& node, size_t output);
bool is_residual(const ir::Node& node, size_t input);

/// The same elements with the plainest strides on axes of extent 1, or nothing if the need is not met.
std::optional<Layout> conformed(Layout layout, const Need& need);

}  // namespace tenon::native
