#pragma once

#include <optional>

#include "cpu/product/activation.h"
#include "cpu/tile_program.h"
#include "cpu/view.h"

namespace tenon::cpu {

/// A product's tail. The multiplying loop does an Activation itself; any other runs on the sums while they
/// are still in the cache.
class Tail {
 public:
  Tail(const ir::Program& program, DataType type)
      : activation_(type == DataType::float32 && !program.empty() ? match_activation(program) : std::nullopt),
        element_size_(byte_size(type)) {
    if (!program.empty() && !activation_) program_.emplace(program, std::vector{type}, std::vector{type});
  }

  const Activation* activation() const { return activation_ ? &*activation_ : nullptr; }
  bool has_program() const { return program_.has_value(); }

  /// Finishes `columns` elements at each of the offsets, in place.
  void apply(void* output, const int64_t* offsets, int64_t rows, int64_t columns) const {
    if (!program_) return;
    TileRunner runner(*program_);
    for (int64_t first = 0, end = 1; first < rows; first = end++) {
      const int64_t stride = end < rows ? offsets[end] - offsets[first] : columns;
      while (end < rows && offsets[end] - offsets[end - 1] == stride) ++end;
      runner.operand(0) = runner.operand(1) = {advance(output, offsets[first] * element_size_), stride, 1};
      runner.run(end - first, columns);
    }
  }

 private:
  std::optional<Activation> activation_;
  int64_t element_size_;
  std::optional<TileProgram> program_;
};

}  // namespace tenon::cpu
