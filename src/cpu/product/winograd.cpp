// A 3 x 3 convolution with a quarter of the multiplications: each 4 x 4 tile of the output comes from 36
// matrix products of transformed inputs and weights.

#include <algorithm>

#include "cpu/product/panels.h"
#include "cpu/product/product.h"
#include "cpu/product/tail.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kSide = 4;
constexpr int64_t kPixels = kSide * kSide;
constexpr int64_t kPlanes = 36;
constexpr int64_t kTaps = 9;
constexpr int64_t kMaxTiles = 30;
/// The channels of a filter that are transformed at once, where it is kept as its taps.
constexpr int64_t kChannelBlock = 64;

Panels panels_of(const Product& product, int64_t planes) {
  return {DataType::float32, 1, planes * product.right.shape[1], product.right.shape[0]};
}

int64_t tile_count(const View& output) {
  return output.shape[0] * divide_up(output.shape[2], kSide) * divide_up(output.shape[3], kSide);
}

/// A task takes a block of tiles through all three stages, so that their transforms stay in the second cache.
class TileConvolver {
 public:
  /// The packed filter has kPlanes planes, or kTaps if it is to be transformed on the way.
  TileConvolver(const Product& product, int64_t planes)
      : product_(product),
        kernels_(vector_kernels()),
        tail_(product, DataType::float32),
        panels_(panels_of(product, planes)),
        has_taps_(planes == kTaps),
        channels_(product.left.shape[1]),
        tiles_(tile_count(product.output)),
        zeros_(channels_) {
    const int64_t threads = product.pool->size();
    const int64_t panel_count = divide_up(panels_.columns, kernels_.panel_width);
    int64_t blocks = divide_up(tiles_, kMaxTiles);
    if (tiles_ >= 12 * threads) blocks = round_up(blocks, threads);
    block_tiles_ = divide_up(tiles_, blocks);
    if (blocks >= 4 * threads) block_tiles_ = round_up(block_tiles_, 6);
    blocks = divide_up(tiles_, block_tiles_);
    task_columns_ =
        divide_up(panel_count, std::min(divide_up(threads, blocks), panel_count)) * kernels_.panel_width;
    for (int64_t tile = 0; tile < block_tiles_; ++tile) {
      input_rows_.push_back(tile * round_up(channels_, kernels_.lanes));
      sum_rows_.push_back(tile * kernels_.panel_width);
    }
    // An odd number of cache lines, so that the planes do not compete for one set of the cache.
    input_plane_ = round_up(block_tiles_ * round_up(channels_, kernels_.lanes), 32) + 16;
    sum_plane_ = round_up(block_tiles_ * kernels_.panel_width, 32) + 16;
  }

  int64_t scratch_bytes() const {
    return product_.pool->size() * workspace_floats() * int64_t{sizeof(float)};
  }

  void operator()(const Arguments& arguments) const {
    const ProductAddresses addresses(arguments, product_.has_bias, product_.has_residual);
    const int64_t across = divide_up(panels_.columns, task_columns_);
    const int64_t cycles = block_tiles_ * task_columns_ * kPlanes * channels_ / 24;
    product_.pool->for_ranges(
        divide_up(tiles_, block_tiles_) * across, cycles, [&](int64_t begin, int64_t end, int worker) {
          float* const workspace = static_cast<float*>(arguments.scratch) + worker * workspace_floats();
          for (int64_t task = begin; task < end; ++task) {
            run(addresses, task / across * block_tiles_, task % across * task_columns_, workspace);
          }
        });
  }

 private:
  int64_t workspace_floats() const {
    return kPlanes * (input_plane_ + sum_plane_) + (has_taps_ ? 6 * kChannelBlock * kernels_.panel_width : 0);
  }

  /// The offset of each pixel of a square in `view`, or -1 outside it.
  void locate(int64_t tile, const View& view, int64_t side, const Dims& shift, int64_t* offsets) const {
    const int64_t across = divide_up(product_.output.shape[3], kSide);
    const int64_t down = divide_up(product_.output.shape[2], kSide);
    const int64_t image = tile / (across * down) * view.strides[0];
    const int64_t top = tile / across % down * kSide - shift[0];
    const int64_t left = tile % across * kSide - shift[1];
    for (int64_t y = top; y < top + side; ++y) {
      for (int64_t x = left; x < left + side; ++x) {
        const bool is_inside = y >= 0 && y < view.shape[2] && x >= 0 && x < view.shape[3];
        *offsets++ = is_inside ? image + y * view.strides[2] + x * view.strides[3] : -1;
      }
    }
  }

  void transform_inputs(const float* input, int64_t first_tile, int64_t tiles, float* transformed) const {
    for (int64_t tile = 0; tile < tiles; ++tile) {
      int64_t offsets[kPlanes];
      const float* pixels[kPlanes];
      locate(first_tile + tile, product_.left, kSide + 2, product_.window->pads_before, offsets);
      for (int64_t i = 0; i < kPlanes; ++i) pixels[i] = offsets[i] < 0 ? zeros_.data() : input + offsets[i];
      kernels_.winograd_input(transformed + input_rows_[tile], input_plane_, pixels, channels_);
    }
  }

  /// Multiplies each plane of the transformed inputs by that of one panel. The workspace follows the sums.
  void multiply(const float* packed, int64_t column, int64_t tiles, const float* transformed,
                float* sums) const {
    const int64_t width = std::min(kernels_.panel_width, panels_.padded_columns() - column);
    const int64_t step = channels_ * width;
    const int64_t start = column * panels_.depth;
    const auto multiply_plane = [&](int64_t plane, int64_t first, int64_t channels, const float* panel,
                                    int64_t upcoming, int64_t upcoming_floats) {
      const Segment segment{plane * input_plane_ + first, 0, channels};
      kernels_.multiply({.left = transformed,
                         .left_rows = input_rows_.data(),
                         .left_step = 1,
                         .panel = panel,
                         .segments = &segment,
                         .segment_count = 1,
                         .out = sums + plane * sum_plane_,
                         .out_rows = sum_rows_.data(),
                         .rows = tiles,
                         .columns = std::min(width, panels_.columns - column),
                         .addend = first > 0 ? sums + plane * sum_plane_ : nullptr,
                         .upcoming = reinterpret_cast<const char*>(packed + upcoming % panels_.matrix_size()),
                         .upcoming_bytes = upcoming_floats * int64_t{sizeof(float)}},
                        DataType::float32);
    };
    if (!has_taps_) {
      for (int64_t plane = 0, at = start; plane < kPlanes; ++plane, at += step)
        multiply_plane(plane, 0, channels_, packed + at, at + step, step);
      return;
    }
    float* const row = sums + kPlanes * sum_plane_;
    for (int64_t first = 0; first < channels_; first += kChannelBlock) {
      const int64_t channels = std::min(kChannelBlock, channels_ - first);
      const int64_t count = channels * width;
      const int64_t next = start + (first + channels < channels_ ? (first + channels) * width : kTaps * step);
      for (int64_t plane = 0; plane < kPlanes; ++plane) {
        if (plane % 6 == 0)
          kernels_.winograd_filter(row, packed + start + first * width, step, count, plane / 6);
        // Each plane fetches a quarter of one tap of the next block.
        multiply_plane(plane, first, channels, row + plane % 6 * count,
                       next + plane / 4 * step + plane % 4 * count / 4, count / 4);
      }
    }
  }

  void run(const ProductAddresses& addresses, int64_t first_tile, int64_t first_column,
           float* workspace) const {
    const int64_t tiles = std::min(block_tiles_, tiles_ - first_tile);
    const int64_t end_column = std::min(first_column + task_columns_, panels_.columns);
    float* const sums = workspace + kPlanes * input_plane_;
    int64_t offsets[kMaxTiles * kPixels];
    for (int64_t tile = 0; tile < tiles; ++tile) {
      locate(first_tile + tile, product_.output, kSide, no_shift_, offsets + tile * kPixels);
    }
    transform_inputs(static_cast<const float*>(addresses.left), first_tile, tiles, workspace);

    const auto at = [](void* base, int64_t column) {
      return base != nullptr ? static_cast<float*>(base) + column : nullptr;
    };
    for (int64_t column = first_column; column < end_column; column += kernels_.panel_width) {
      multiply(static_cast<const float*>(addresses.packed), column, tiles, workspace, sums);
      for (int64_t tile = 0; tile < tiles; ++tile) {
        kernels_.winograd_output(
            {sums + sum_rows_[tile], sum_plane_, at(addresses.output, column), offsets + tile * kPixels,
             std::min(kernels_.panel_width, end_column - column), at(addresses.bias, column),
             at(addresses.residual, column), tail_.activation()});
      }
    }

    // The tail gets the pixels line by line, because it is faster on long runs.
    int64_t lines[kMaxTiles * kPixels];
    int64_t count = 0;
    for (int64_t y = 0; y < kSide && tail_.has_program(); ++y) {
      for (int64_t x = 0; x < tiles * kSide; ++x) {
        lines[count] = offsets[x / kSide * kPixels + y * kSide + x % kSide];
        if (lines[count] >= 0) ++count;
      }
    }
    tail_.apply(addresses, nullptr, 0, first_column, lines, count, end_column - first_column);
  }

  Product product_;
  const VectorKernels& kernels_;
  Tail tail_;
  Panels panels_;
  bool has_taps_;
  int64_t channels_;
  int64_t tiles_;
  std::vector<float> zeros_;
  Dims no_shift_ = {0, 0};
  int64_t block_tiles_ = 0;
  int64_t task_columns_ = 0;
  Dims input_rows_;
  Dims sum_rows_;
  int64_t input_plane_ = 0;
  int64_t sum_plane_ = 0;
};

/// From panels of taps to panels of planes.
LaunchPointer bind_transform(const Panels& taps, const std::shared_ptr<ThreadPool>& pool) {
  return make_launch([taps, pool](const Arguments& arguments) {
    const int64_t whole = vector_kernels().panel_width;
    const int64_t channels = taps.depth / kTaps;
    const int64_t rows = 6 * divide_up(taps.columns, whole);
    pool->for_ranges(rows, channels * whole, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t column = row / 6 * whole;
        const int64_t count = channels * std::min(whole, taps.padded_columns() - column);
        float* const panel = static_cast<float*>(arguments.operands[1]) + column * kPlanes * channels;
        vector_kernels().winograd_filter(
            panel + row % 6 * 6 * count,
            static_cast<const float*>(arguments.operands[0]) + column * taps.depth, count, count, row % 6);
      }
    });
  });
}

class WinogradMethod final : public Method {
 public:
  WinogradMethod(DataType stored_type, int64_t planes) : stored_type_(stored_type), planes_(planes) {}

  std::string tactic() const override { return own_tactic("winograd", stored_type_, DataType::float32); }
  DataType factor_type() const override { return DataType::float32; }
  DataType sum_type() const override { return DataType::float32; }
  bool can_finish(const Product& product) const override {
    return product.output.type == DataType::float32 && Tail::can_follow(product);
  }
  int64_t packed_bytes(const Product& product) const override { return panels_of(product, planes_).bytes(); }

  LaunchPointer bind_packing(const Product& product) const override {
    const View& filter = product.right;
    const View arranged{filter.type,
                        {3, 3, filter.shape[1], filter.shape[0]},
                        {filter.strides[2], filter.strides[3], filter.strides[1], filter.strides[0]}};
    const Panels taps = panels_of(product, kTaps);
    Chain chain({product.pool, {arranged}, {{DataType::float32}}});
    if (planes_ == kTaps) {
      taps.add_packing(chain, chain.input(0), 0, chain.output());
      return chain.finish();
    }
    const Chain::Buffer packed_taps = chain.temporary(dense_view(DataType::float32, {taps.matrix_size()}));
    taps.add_packing(chain, chain.input(0), 0, packed_taps);
    chain.add({packed_taps}, chain.output(),
              [&](const Site& site) { return bind_transform(taps, site.pool); });
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override {
    return make_launch(TileConvolver(product, planes_));
  }

 private:
  DataType stored_type_;
  int64_t planes_;
};

}  // namespace

std::unique_ptr<Method> winograd_method(const Product& typical) {
  const std::optional<Window>& window = typical.window;
  if (!window || window->is_transposed || window->size != Dims{3, 3} || window->strides != Dims{1, 1} ||
      window->dilations != Dims{1, 1} || typical.groups != 1 ||
      ir::register_type(typical.left.type) != DataType::float32) {
    return nullptr;
  }
  const int64_t channels = typical.right.shape[1];
  const int64_t columns = typical.right.shape[0];
  const bool is_large = channels * columns > 128 * 128;
  const int64_t tiles = tile_count(typical.output);
  const bool is_worthwhile = std::min(channels, columns) >= 16 && tiles >= (is_large ? 16 : 9) &&
                             typical.output.size() / columns >= tiles * kPixels / 2;
  // Transformed weights are four times as large, so large ones must serve many tiles to be worth keeping.
  const int64_t planes = is_large && tiles < 64 ? kTaps : kPlanes;
  return is_worthwhile ? std::make_unique<WinogradMethod>(typical.left.type, planes) : nullptr;
}

}  // namespace tenon::cpu
