#pragma once

#include <optional>

#include "cpu/tile_program.h"
#include "cpu/view.h"

namespace tenon::cpu {

/// A product's tail. The multiplying loop does a float32 ReLU itself; any other runs on the sums while they
/// are still in the cache.
class Tail {
 public:
  Tail(const ir::Program& program, DataType type)
      : is_relu_(type == DataType::float32 && sole_unary(program) == ir::ScalarOp::relu),
        element_size_(byte_size(type)) {
    if (!program.empty() && !is_relu_) program_.emplace(program, std::vector{type}, std::vector{type});
  }

  bool is_relu() const { return is_relu_; }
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
  bool is_relu_;
  int64_t element_size_;
  std::optional<TileProgram> program_;
};

}  // namespace tenon::cpu
