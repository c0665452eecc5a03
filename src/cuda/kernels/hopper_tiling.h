#pragma once

#include <string>
#include <vector>

#include "cuda/gpu.h"

namespace tenon::cuda {

/// A product's size, with K in steps of one box.
struct ProductSize {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t k_steps = 0;
};

/// How device/hopper_product.cuh divides a product.
struct HopperTiling {
  int groups = 1;  ///< Warpgroups that multiply.
  int group_rows = 64;
  int columns = 64;
  bool takes_turns = false;
  int split = 1;
  int share = 1;
  /// Leaves half of the shared memory for a second block, or for the next kernel to fetch its weights into.
  bool leaves_room = false;

  int rows() const { return takes_turns ? group_rows : group_rows * groups; }
  int accumulators() const { return group_rows * columns / 128; }
  /// Large tiles need the registers of a whole idle warpgroup.
  bool moves_registers() const { return groups > 2 || (groups == 2 && accumulators() > 48); }
  /// Of a thread that multiplies.
  int registers() const { return groups == 1 ? 168 : groups > 2 ? 160 : moves_registers() ? 232 : 96; }
  int threads() const { return groups * 128 + (moves_registers() ? 128 : 32); }

  int64_t tiles(const ProductSize& size) const;
  int64_t blocks(const ProductSize& size, const Gpu& gpu) const;
  /// The most that fit; fewer than 2 means that the tiling does not fit.
  int stage_limit(const Gpu& gpu) const;
  /// No more than a block can use.
  int stages(const ProductSize& size, const Gpu& gpu) const;
  int64_t shared_bytes(int stages) const;
  /// A rough time in microseconds, good only for choosing which tilings to time.
  double estimate(const ProductSize& size, int tail_operations, const Gpu& gpu) const;

  /// An identifier, the same for tilings that share their code.
  std::string kernel_name() const;
};

std::vector<HopperTiling> hopper_tilings();

}  // namespace tenon::cuda
