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
constexpr int64_t kMaxTiles = 30;

Panels panels_of(const Product& product, int64_t planes) {
  return {DataType::float32, 1, planes * product.right.shape[1], product.right.shape[0]};
}

int64_t tile_count(const View& output) {
  return output.shape[0] * divide_up(output.shape[2], kSide) * divide_up(output.shape[3], kSide);
}

/// A task takes a block of tiles through all three stages, so that their transforms stay in the second cache.
class TileConvolver {
 public:
  explicit TileConvolver(const Product& product)
      : product_(product),
        kernels_(vector_kernels()),
        tail_(product, DataType::float32),
        panels_(panels_of(product, kPlanes)),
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
    const int64_t cycles = block_tiles_ * task_columns_ * panels_.depth / 24;
    product_.pool->for_ranges(
        divide_up(tiles_, block_tiles_) * across, cycles, [&](int64_t begin, int64_t end, int worker) {
          float* const workspace = static_cast<float*>(arguments.scratch) + worker * workspace_floats();
          for (int64_t task = begin; task < end; ++task) {
            run(addresses, task / across * block_tiles_, task % across * task_columns_, workspace);
          }
        });
  }

 private:
  int64_t workspace_floats() const { return kPlanes * (input_plane_ + sum_plane_); }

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

  void multiply(const float* packed, int64_t column, int64_t tiles, const float* transformed,
                float* sums) const {
    const int64_t width = std::min(kernels_.panel_width, panels_.padded_columns() - column);
    const int64_t step = channels_ * width;
    for (int64_t plane = 0; plane < kPlanes; ++plane) {
      const Segment segment{plane * input_plane_, 0, channels_};
      const int64_t start = column * panels_.depth + plane * step;
      kernels_.multiply(
          {.left = transformed,
           .left_rows = input_rows_.data(),
           .left_step = 1,
           .panel = packed + start,
           .segments = &segment,
           .segment_count = 1,
           .out = sums + plane * sum_plane_,
           .out_rows = sum_rows_.data(),
           .rows = tiles,
           .columns = std::min(width, panels_.columns - column),
           .upcoming = reinterpret_cast<const char*>(packed + (start + step) % panels_.matrix_size()),
           .upcoming_bytes = step * int64_t{sizeof(float)}},
          DataType::float32);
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
    tail_.apply(addresses, nullptr, first_column, lines, count, end_column - first_column);
  }

  Product product_;
  const VectorKernels& kernels_;
  Tail tail_;
  Panels panels_;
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

class WinogradMethod final : public Method {
 public:
  explicit WinogradMethod(DataType stored_type) : stored_type_(stored_type) {}

  std::string tactic() const override { return own_tactic("winograd", stored_type_, DataType::float32); }
  DataType factor_type() const override { return DataType::float32; }
  DataType sum_type() const override { return DataType::float32; }
  bool can_finish(const Product& product) const override {
    return product.output.type == DataType::float32 && Tail::can_follow(product);
  }
  int64_t packed_bytes(const Product& product) const override { return panels_of(product, kPlanes).bytes(); }

  LaunchPointer bind_packing(const Product& product) const override {
    const View& filter = product.right;
    const View arranged{filter.type,
                        {3, 3, filter.shape[1], filter.shape[0]},
                        {filter.strides[2], filter.strides[3], filter.strides[1], filter.strides[0]}};
    const Panels taps = panels_of(product, 9);
    Chain chain({product.pool, {arranged}, {{DataType::float32}}});
    const Chain::Buffer packed_taps = chain.temporary(dense_view(DataType::float32, {taps.matrix_size()}));
    taps.add_packing(chain, chain.input(0), 0, packed_taps);
    chain.add({packed_taps}, chain.output(), [&](const Site& site) {
      return make_launch([taps, channels = filter.shape[1], pool = site.pool](const Arguments& arguments) {
        const int64_t whole = vector_kernels().panel_width;
        pool->for_ranges(divide_up(taps.columns, whole), channels * whole * 16,
                         [&](int64_t begin, int64_t end, int) {
                           for (int64_t column = begin * whole; column < end * whole; column += whole) {
                             vector_kernels().winograd_filter(
                                 static_cast<float*>(arguments.operands[1]) + column * kPlanes * channels,
                                 static_cast<const float*>(arguments.operands[0]) + column * taps.depth,
                                 channels * std::min(whole, taps.padded_columns() - column));
                           }
                         });
      });
    });
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override { return make_launch(TileConvolver(product)); }

 private:
  DataType stored_type_;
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
  // The weights grow fourfold, so large ones must each serve many tiles to be worth their memory.
  const int64_t least_tiles = channels * columns > 256 * 256 ? 64 : (channels * columns > 128 * 128 ? 16 : 9);
  const int64_t tiles = tile_count(typical.output);
  const bool is_worthwhile = std::min(channels, columns) >= 16 && tiles >= least_tiles &&
                             typical.output.size() / columns >= tiles * kPixels / 2;
  return is_worthwhile ? std::make_unique<WinogradMethod>(typical.left.type) : nullptr;
}

}  // namespace tenon::cpu
