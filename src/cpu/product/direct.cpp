// Says how each kind of product is a matrix product whose rows are gathered through regions.

#include "cpu/product/blocked.h"

namespace tenon::cpu {
namespace {

/// The right factor as [matrices..., depth..., columns].
struct Arranged {
  View view;
  int matrix_rank;
};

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
        name_(is_depthwise(typical) ? "depthwise" : "direct") {}

  std::string tactic() const override { return own_tactic(name_, stored_type_, type_); }

  DataType factor_type() const override { return type_; }
  DataType sum_type() const override {
    return is_floating(stored_type_) || bit_width(stored_type_) > 8 ? type_ : DataType::int32;
  }
  int64_t packed_bytes(const Product& product) const override { return panels_of(product).bytes(); }

  LaunchPointer bind_packing(const Product& product) const override {
    const Arranged right = arrange(product);
    Chain chain({product.pool, {right.view}, {{type_}}});
    panels_of(product).add_packing(chain, chain.input(0), right.matrix_rank, chain.output());
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override {
    BlockedProduct blocked{.panels = panels_of(product), .is_depthwise = is_depthwise(product)};
    if (product.window) {
      describe_convolution(product, *product.window, blocked);
    } else {
      describe_matmul(product, blocked);
    }
    return bind_blocked(product, std::move(blocked));
  }

 private:
  bool is_depthwise(const Product& product) const {
    return type_ == DataType::float32 && product.groups > 1 && product.right.shape[0] == product.groups &&
           product.right.shape[1] == 1;
  }

  Arranged arrange(const Product& product) const {
    View right = product.right;
    if (!product.window) {
      // A factor that is repeated along a batch axis is packed once.
      for (int axis = 0; axis < right.rank() - 2; ++axis) {
        if (right.strides[axis] == 0) right.shape[axis] = 1;
      }
      return {right, right.rank() - 2};
    }
    View view{right.type,
              {right.shape.begin() + 2, right.shape.end()},
              {right.strides.begin() + 2, right.strides.end()}};
    if (is_depthwise(product)) {
      view.shape.push_back(right.shape[0]);
      view.strides.push_back(right.strides[0]);
      return {view, 0};
    }
    right.shape[0] /= product.groups;
    view.shape.insert(view.shape.begin(), product.groups);
    view.strides.insert(view.strides.begin(), right.shape[0] * right.strides[0]);
    const int summed = product.window->is_transposed ? 0 : 1;
    for (const int axis : {summed, 1 - summed}) {
      view.shape.push_back(right.shape[axis]);
      view.strides.push_back(right.strides[axis]);
    }
    return {view, 1};
  }

  Panels panels_of(const Product& product) const {
    const auto [view, matrix_rank] = arrange(product);
    const auto depth_axes = view.shape.begin() + matrix_rank;
    return {type_, element_count({view.shape.begin(), depth_axes}),
            element_count({depth_axes, view.shape.end() - 1}), view.shape.back()};
  }

  void describe_matmul(const Product& product, BlockedProduct& blocked) const {
    const auto [right, batch_rank] = arrange(product);
    const View matrices = dense_view(type_, {right.shape.begin(), right.shape.end() - 2});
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

  void describe_convolution(const Product& product, const Window& window, BlockedProduct& blocked) const {
    blocked.regions = find_regions(window, product.left, product.output);
    if (is_depthwise(product)) return;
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

  DataType stored_type_;
  DataType type_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Method> direct_method(const Product& typical) {
  return std::make_unique<DirectMethod>(typical);
}

}  // namespace tenon::cpu
