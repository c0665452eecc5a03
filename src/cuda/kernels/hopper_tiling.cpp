#include "cuda/kernels/hopper_tiling.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"

namespace tenon::cuda {
namespace {

constexpr int64_t kRowBytes = 128;
constexpr int64_t kBarrierBytes = 1024;
constexpr int kMaxStages = 24;

}  // namespace

int64_t HopperTiling::tiles(const ProductSize& size) const {
  return ceil_div(size.rows, rows() * share) * share * ceil_div(size.columns, columns);
}

int64_t HopperTiling::blocks(const ProductSize& size, const Gpu& gpu) const {
  if (split > 1) return tiles(size) * split;
  return std::min<int64_t>(tiles(size), gpu.processors * (leaves_room ? 2 : 1) / share * share);
}

int64_t HopperTiling::shared_bytes(int stages) const {
  return kBarrierBytes + (split > 1 ? rows() * columns * 4 : 0) + stages * (rows() + columns) * kRowBytes;
}

int HopperTiling::stage_limit(const Gpu& gpu) const {
  // The system keeps 1 KiB for each block.
  const int64_t budget = leaves_room ? (gpu.shared_bytes_per_block - 1024) / 2 : gpu.shared_bytes_per_block;
  return std::min<int64_t>((budget - shared_bytes(0)) / ((rows() + columns) * kRowBytes), kMaxStages);
}

int HopperTiling::stages(const ProductSize& size, const Gpu& gpu) const {
  const int64_t steps = ceil_div(size.k_steps, split) * ceil_div(tiles(size), blocks(size, gpu));
  return std::clamp<int64_t>(steps, 2, stage_limit(gpu));
}

// The constants are a least-squares fit to timings of transformer and ResNet layers on an H200.
double HopperTiling::estimate(const ProductSize& size, int tail_operations, const Gpu& gpu) const {
  const auto wanted = static_cast<double>(tiles(size) * split);
  // Large clusters do not fit everywhere.
  const double waves = std::ceil(wanted / (split > 2 ? gpu.processors * 10 / 11 : gpu.processors));
  if (size.k_steps < split || (split > 1 && waves > 2) || (takes_turns && waves < 2)) return INFINITY;
  const double area = rows() * columns / 4096.0;
  const double crowding = 0.28 + std::min(wanted / gpu.processors, 1.0);
  const double loading = 0.00064 * (rows() + columns / static_cast<double>(share)) * crowding;
  const double main_loop = ceil_div(size.k_steps, split) * std::hypot(0.055 * area, loading);
  const double exchange = split > 1 ? 0.21 * area : 0;
  const double tail = (0.13 + 0.041 * tail_operations) * area;
  const double exposed_tails = 1 + (waves - 1) * (takes_turns || leaves_room ? 0.93 : 1.09);
  return 1.65 + waves * (main_loop + exchange) + exposed_tails * tail + (share > 1 ? 0.58 : 0);
}

std::string HopperTiling::kernel_name() const {
  std::string name = format("hopper_{}x{}x{}", groups, group_rows, columns);
  if (takes_turns) name += "_turns";
  if (split > 1) name += format("_split{}", split);
  if (share > 1) name += "_shared";
  return name;
}

std::vector<HopperTiling> hopper_tilings() {
  std::vector<HopperTiling> tilings;
  for (const int groups : {1, 2}) {
    for (const int columns : {32, 64, 96, 128}) {
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        HopperTiling tiling{groups, 64, columns, false, split};
        if (tiling.rows() * columns / 256 % split != 0) continue;
        tilings.push_back(tiling);
        tiling.leaves_room = true;
        if (!tiling.moves_registers()) tilings.push_back(tiling);
      }
    }
  }
  for (const int share : {1, 2}) {
    for (const int columns : {192, 256}) tilings.push_back({2, 64, columns, false, 1, share});
    for (const int columns : {64, 128}) tilings.push_back({2, 128, columns, false, 1, share});
    for (const int columns : {64, 128}) tilings.push_back({2, 128, columns, true, 1, share});
    for (const int columns : {128, 192, 256}) tilings.push_back({2, 64, columns, true, 1, share});
  }
  for (const int columns : {128, 192}) tilings.push_back({3, 64, columns});
  tilings.push_back({3, 64, 192, false, 1, 2});
  tilings.push_back({2, 128, 96, false});
  tilings.push_back({2, 128, 96, true});
  return tilings;
}

}  // namespace tenon::cuda
