#include "cpu/product/direct.h"

#include "cpu/product/tail.h"

namespace tenon::cpu {
namespace {

void describe_matmul(const Product& product, const View& right, BlockedProduct& blocked) {
  const int batch_rank = right.rank() - 2;
  const View matrices = dense_view(right.type, {right.shape.begin(), right.shape.end() - 2});
  Region rows{.positions = {2}, .segments = {{0, 0, blocked.panels.depth}}};
  for (int axis = 0; axis < product.output.rank() - 1; ++axis) {
    const int64_t extent = product.output.shape[axis];
    const int64_t left_stride = product.left.strides[axis];
    const int64_t output_stride = product.output.strides[axis];
    if (axis < batch_rank && right.shape[axis] > 1) {
      blocked.batches.add({extent, {left_stride, output_stride, matrices.strides[axis], 0}});
    } else {
      rows.positions.add({extent, {left_stride, output_stride}});
    }
  }
  blocked.regions = {rows};
  blocked.left_step = product.left.strides.back();
}

void describe_convolution(const Product& product, const Window& window, BlockedProduct& blocked) {
  blocked.regions = find_regions(window, product.left, product.output);
  if (blocked.is_depthwise) return;
  const int64_t channels = product.left.shape[1] / product.groups;
  const int64_t columns = blocked.panels.columns;
  blocked.batches.add({product.groups, {channels, columns, 1, columns}});
  for (Region& region : blocked.regions) {
    // Taps that follow each other in memory become one longer segment.
    std::vector<Segment> joined;
    for (const Segment& tap : region.segments) {
      const bool follows = !joined.empty() && joined.back().left + joined.back().length == tap.left &&
                           joined.back().depth + joined.back().length == tap.depth * channels;
      if (!follows) joined.push_back({tap.left, tap.depth * channels, 0});
      joined.back().length += channels;
    }
    region.segments = std::move(joined);
  }
}

/// A filter as [groups, taps..., summed channels, columns], or for a depthwise one [taps..., channels].
View arrange_filter(const Product& product, const Window& window, bool is_depthwise) {
  View filter = product.right;
  View view{filter.type,
            {filter.shape.begin() + 2, filter.shape.end()},
            {filter.strides.begin() + 2, filter.strides.end()}};
  const auto append = [&](int axis) {
    view.shape.push_back(filter.shape[axis]);
    view.strides.push_back(filter.strides[axis]);
  };
  if (is_depthwise) {
    append(0);
    return view;
  }
  filter.shape[0] /= product.groups;
  view.shape.insert(view.shape.begin(), product.groups);
  view.strides.insert(view.strides.begin(), filter.shape[0] * filter.strides[0]);
  append(window.is_transposed ? 0 : 1);
  append(window.is_transposed ? 1 : 0);
  return view;
}

DataType computed_type(DataType type) {
  if (is_floating(type)) return ir::register_type(type);
  if (bit_width(type) == 8) return DataType::float32;
  return bit_width(type) == 64 ? DataType::int64 : DataType::int32;
}

class DirectMethod final : public Method {
 public:
  explicit DirectMethod(const Product& typical)
      : stored_type_(typical.left.type),
        type_(computed_type(stored_type_)),
        name_(arrange(typical).is_depthwise ? "depthwise" : "direct") {}

  std::string tactic() const override { return own_tactic(name_, stored_type_, type_); }

  DataType factor_type() const override { return type_; }
  DataType sum_type() const override {
    return is_floating(stored_type_) || bit_width(stored_type_) > 8 ? type_ : DataType::int32;
  }
  bool can_finish(const Product& product) const override { return Tail::can_follow(product); }
  int64_t packed_bytes(const Product& product) const override { return arrange(product).panels.bytes(); }

  LaunchPointer bind_packing(const Product& product) const override {
    Chain chain({product.pool, {product.right}, {{type_}}});
    arrange(product).add_packing(chain, chain.input(0));
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override {
    return bind_blocked(product, arrange(product).blocked(product, *this));
  }

 private:
  Arrangement arrange(const Product& product) const {
    const bool is_depthwise = type_ == DataType::float32 && product.groups > 1 &&
                              product.right.shape[0] == product.groups && product.right.shape[1] == 1;
    return {product, type_, is_depthwise};
  }

  DataType stored_type_;
  DataType type_;
  std::string name_;
};

}  // namespace

Arrangement::Arrangement(const Product& product, DataType type, bool is_depthwise)
    : is_depthwise(is_depthwise), right(product.right), panels{type} {
  if (product.window) {
    right = arrange_filter(product, *product.window, is_depthwise);
    matrix_rank = is_depthwise ? 0 : 1;
  } else {
    matrix_rank = right.rank() - 2;
    // A factor that is repeated along a batch axis is packed once.
    for (int axis = 0; axis < matrix_rank; ++axis) {
      if (right.strides[axis] == 0) right.shape[axis] = 1;
    }
  }
  const auto depth_axes = right.shape.begin() + matrix_rank;
  panels.matrices = element_count({right.shape.begin(), depth_axes});
  panels.depth = element_count({depth_axes, right.shape.end() - 1});
  panels.columns = right.shape.back();
}

void Arrangement::add_packing(Chain& chain, const Chain::Buffer& source) const {
  panels.add_packing(chain, source.viewed_as(right), matrix_rank, chain.output());
}

BlockedProduct Arrangement::blocked(const Product& product, const Method& method) const {
  BlockedProduct result{.panels = panels,
                        .factor_type = method.factor_type(),
                        .sum_type = method.sum_type(),
                        .is_depthwise = is_depthwise};
  if (product.window) {
    describe_convolution(product, *product.window, result);
  } else {
    describe_matmul(product, right, result);
  }
  return result;
}

std::unique_ptr<Method> direct_method(const Product& typical) {
  return std::make_unique<DirectMethod>(typical);
}

}  // namespace tenon::cpu
