#pragma once

#include <array>
#include <vector>

#include "cpu/vector/kernels.h"

namespace tenon::cpu {

/// A scalar program as a list of vector loops. Each runs over a whole tile before the next starts, so the
/// cost of interpreting is spread over hundreds of elements, and the values between loops stay in the first
/// cache.
class TileProgram {
 public:
  TileProgram(const ir::Program& program, const std::vector<DataType>& inputs,
              const std::vector<DataType>& outputs);

  /// A rough cost of one element, in sixteenths of a cycle.
  int64_t cost() const { return cost_; }

 private:
  friend class TileRunner;
  class Compiler;

  /// Moves an operand or a literal into its slot, or a slot into an operand.
  struct Transfer {
    int operand = -1;  ///< Inputs, then outputs; -1 for a literal.
    int slot = 0;
    int64_t element_size = 0;
    uint64_t literal = 0;
    bool is_computed_in_place = false;  ///< A step may write the output itself and skip the slot.
  };
  /// A loop, or else a streak that starts from its first argument.
  struct Step {
    Loop loop = nullptr;
    int result = 0;
    std::array<int, 3> arguments{};
    std::vector<Link> links;
  };

  std::vector<Transfer> loads_;
  std::vector<Step> steps_;
  std::vector<Transfer> stores_;
  int slot_count_ = 0;
  int64_t slot_bytes_ = 0;
  int64_t tile_size_ = 0;
  int64_t cost_ = 0;
};

/// Runs a TileProgram on one thread. It holds the slots, so it belongs on the stack.
class TileRunner {
 public:
  static constexpr int kMaxSlots = 512;
  static constexpr int64_t kBytes = int64_t{64} * 1024;

  explicit TileRunner(const TileProgram& program);

  /// Inputs, then outputs. A sole output may be the same memory as an input. An input with a stride of 0 is
  /// taken not to change while the runner lives.
  Strided& operand(size_t index) { return operands_[index]; }
  void run(int64_t rows, int64_t columns);

 private:
  struct Tile {
    int64_t row, column, rows, columns;
  };
  /// What a load's slot holds, so that a repeated bias or literal is copied once.
  struct Held {
    const void* data;
    int64_t rows, columns;
  };

  void run_tile(const Tile& tile);
  void load(size_t index, const Tile& tile);
  Strided part_of(const TileProgram::Transfer& transfer, const Tile& tile) const;
  void* storage_of(int slot) { return storage_ + slot * program_.slot_bytes_; }

  const TileProgram& program_;
  const VectorKernels& kernels_;
  Strided operands_[kMaxSlots];
  void* slots_[kMaxSlots];
  Held held_[kMaxSlots];
  alignas(64) char storage_[kBytes];
};

}  // namespace tenon::cpu
