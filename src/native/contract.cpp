#include "native/contract.h"

namespace tenon::native {
namespace {

using Kind = Need::Kind;

bool is_convolution(const ir::Node& node) { return node.as<ir::Conv>() || node.as<ir::ConvTranspose>(); }
bool slides_window(const ir::Node& node) { return is_convolution(node) || node.as<ir::Pool>(); }

bool make_inner(Layout& layout, int axis) {
  if (layout.is_unit(axis)) layout.strides[axis] = 1;
  return layout.strides[axis] == 1;
}

std::optional<Layout> as_matrices(Layout layout, int outer, int inner) {
  if (!make_inner(layout, inner)) return std::nullopt;
  if (layout.is_unit(outer)) {
    layout.strides[outer] = layout.shape[inner];
  } else if (!layout.advances[outer]) {
    return std::nullopt;
  }
  return layout;
}

std::optional<Layout> as_rows(const Layout& layout) {
  const ir::Extent rows = ir::product(std::span(layout.shape).first(layout.rank() - 1));
  std::optional<Layout> matrix = reshaped(layout, {rows, layout.shape.back()});
  if (matrix) matrix = as_matrices(*matrix, 0, 1);
  if (!matrix) return std::nullopt;
  Layout result = layout;
  result.strides.back() = 1;
  ir::Extent stride = matrix->strides[0];
  for (int axis = layout.rank() - 2; axis >= 0; --axis) {
    result.strides[axis] = stride;
    stride = stride * layout.shape[axis];
  }
  return result;
}

bool is_aligned_part(const Layout& layout, const ir::Axes& order) {
  if (order_of(layout) != order || layout.strides[order.back()] != 1 ||
      layout.offset.divisor() % kPartAlignment != 0)
    return false;
  return std::all_of(order.begin(), order.end() - 1, [&](int axis) {
    return layout.is_unit(axis) ||
           (layout.advances[axis] && layout.strides[axis].divisor() % kPartAlignment == 0);
  });
}

Need attention_need(const ir::Node& node) {
  // Heads inside positions, so that merging them again is free.
  return {node.row_ends ? Kind::packed_heads : Kind::inner_last_axis, {0, 2, 1, 3}};
}

Need factor_need(const ir::Node& node, size_t input, bool is_weight, bool packs_weights) {
  const int rank = node.inputs[input]->rank();
  if (node.inputs[1]->rank() != 2) return {Kind::matrices, row_major(rank)};
  if (input == 0) return {Kind::rows, row_major(rank)};
  if (!is_weight) return {Kind::matrices, row_major(rank)};
  return packs_weights ? Need{Kind::matrices, row_major(rank)} : Need{Kind::dense, {1, 0}};
}

}  // namespace

bool is_residual(const ir::Node& node, size_t input) {
  const ir::Epilogue* epilogue = ir::epilogue_of(node.op);
  return epilogue && epilogue->has_residual && input == epilogue->residual_input();
}

Need input_need(const ir::Node& node, size_t input, bool is_weight, const DeviceTraits& traits) {
  const int rank = node.inputs[input]->rank();
  if (is_residual(node, input)) return output_need(node, 0, traits);
  const ir::Epilogue* epilogue = ir::epilogue_of(node.op);
  if (epilogue && epilogue->has_bias && input == epilogue->bias_input())
    return {Kind::dense, row_major(rank)};
  if (epilogue && epilogue->moments && input + 1 == node.inputs.size()) return {Kind::dense, row_major(rank)};
  if (node.as<ir::MatMul>() && input < 2) return factor_need(node, input, is_weight, traits.packs_weights);
  const bool is_plain_filter = is_convolution(node) && input == 1 && !(is_weight && traits.packs_weights);
  if (is_plain_filter) return {Kind::dense, channels_last(rank)};
  if (slides_window(node) && input == 0) {
    // A part of an 8-bit image may lack the alignment that a GPU's tensor cores need.
    const bool is_aligned = traits.is_host || bit_width(node.inputs[0]->type) > 8;
    return {traits.takes_strided_products && is_aligned ? Kind::part : Kind::dense, channels_last(rank)};
  }
  if (node.as<ir::Attention>() && input < 3)
    return node.row_ends ? attention_need(node) : Need{Kind::inner_last_axis, row_major(rank)};

  const auto* loop = node.as<ir::Loop>();
  const bool is_captured = (node.as<ir::If>() && input > 0) || (loop && input >= 2 + loop->carried_count);
  return {ir::is_opaque(node.op) && !is_captured ? Kind::dense : Kind::anything, row_major(rank)};
}

Need output_need(const ir::Node& node, size_t output, const DeviceTraits& traits) {
  const int rank = node.output(output)->rank();
  const ir::Epilogue* epilogue = ir::epilogue_of(node.op);
  const bool may_be_part =
      traits.takes_strided_products && output == 0 && !(epilogue && epilogue->has_residual);
  if (slides_window(node)) return {may_be_part ? Kind::part : Kind::dense, channels_last(rank)};
  if (node.as<ir::MatMul>() && node.inputs[1]->rank() == 2 && may_be_part)
    return {Kind::part, row_major(rank)};
  if (node.as<ir::Attention>()) return attention_need(node);
  const bool is_dense = node.as<ir::MatMul>() || node.as<ir::Scatter>() || node.as<ir::Custom>();
  return {is_dense ? Kind::dense : Kind::anything, row_major(rank)};
}

std::optional<Layout> conformed(Layout layout, const Need& need) {
  if (need.kind == Kind::anything) return layout;
  if (is_dense(layout, need.order)) {
    layout.strides = dense_layout(layout.shape, need.order).strides;
    return layout;
  }
  const int last = layout.rank() - 1;
  switch (need.kind) {
    case Kind::inner_last_axis: return make_inner(layout, last) ? std::optional(layout) : std::nullopt;
    case Kind::matrices: {
      const std::optional<Layout> by_rows = as_matrices(layout, last - 1, last);
      return by_rows ? by_rows : as_matrices(layout, last, last - 1);
    }
    case Kind::rows: return as_rows(layout);
    case Kind::part: return is_aligned_part(layout, need.order) ? std::optional(layout) : std::nullopt;
    case Kind::packed_heads: {
      const bool follows = layout.is_unit(0) || layout.strides[0] == layout.strides[2] * layout.shape[2];
      return follows && layout.advances[2] && make_inner(layout, last) ? std::optional(layout) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

}  // namespace tenon::native
