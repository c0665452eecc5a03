#include <algorithm>
#include <cstdlib>

#include "cpu/tile_program.h"
#include "cpu/view.h"

namespace tenon::cpu {
namespace {

/// Rows this long are worth a tile each, if that saves gathering them.
constexpr int64_t kLongRow = 192;
constexpr int64_t kTransposedColumns = 32;

bool is_dense(const Strided& matrix, int64_t rows, int64_t columns) {
  return (columns == 1 || matrix.column_stride == 1) && (rows == 1 || matrix.row_stride == columns);
}

}  // namespace

TileRunner::TileRunner(const TileProgram& program) : program_(program), kernels_(vector_kernels()) {
  for (int slot = 0; slot < program.slot_count_; ++slot) slots_[slot] = storage_of(slot);
  for (size_t i = 0; i < program.loads_.size(); ++i) held_[i] = {};
}

void TileRunner::run(int64_t rows, int64_t columns) {
  const int64_t size = program_.tile_size_;
  if (program_.steps_.empty()) {
    for (const auto& store : program_.stores_) {
      const Tile all{0, 0, rows, columns};
      const Strided from = part_of(program_.loads_[store.slot], all);
      if (from.data == operands_[store.operand].data) continue;
      kernels_.copy(operands_[store.operand], from, rows, columns, store.element_size);
    }
    return;
  }
  if (rows == 1 && columns <= size) return run_tile({0, 0, 1, columns});

  bool is_transposed = false;
  bool has_gaps = false;
  for (const auto* transfers : {&program_.loads_, &program_.stores_}) {
    for (const auto& transfer : *transfers) {
      if (transfer.operand < 0) continue;
      const Strided& matrix = operands_[transfer.operand];
      is_transposed |= matrix.row_stride == 1 && std::abs(matrix.column_stride) > 1;
      has_gaps |= matrix.column_stride == 1 && matrix.row_stride != columns && matrix.row_stride != 0;
    }
  }
  const int64_t width =
      std::min({columns, size, is_transposed ? std::max(kTransposedColumns, size / rows) : size});
  const int64_t height = has_gaps && !is_transposed && width >= kLongRow ? 1 : size / width;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      run_tile({row, column, std::min(height, rows - row), std::min(width, columns - column)});
    }
  }
}

Strided TileRunner::part_of(const TileProgram::Transfer& transfer, const Tile& tile) const {
  if (transfer.operand < 0) return {advance(&transfer.literal, 0), 0, 0};
  Strided matrix = operands_[transfer.operand];
  const int64_t offset = tile.row * matrix.row_stride + tile.column * matrix.column_stride;
  matrix.data = advance(matrix.data, offset * transfer.element_size);
  return matrix;
}

void TileRunner::load(size_t index, const Tile& tile) {
  const TileProgram::Transfer& transfer = program_.loads_[index];
  const Strided from = part_of(transfer, tile);
  if (is_dense(from, tile.rows, tile.columns)) {
    slots_[transfer.slot] = from.data;
    return;
  }
  void* const slot = slots_[transfer.slot] = storage_of(transfer.slot);
  const bool is_uniform = from.column_stride == 0 && (from.row_stride == 0 || tile.rows == 1);
  const int64_t rows = is_uniform ? tile.rows * tile.columns : tile.rows;
  const int64_t columns = is_uniform ? 0 : tile.columns;
  Held& held = held_[index];
  const bool is_repeated = from.row_stride == 0 || from.column_stride == 0;
  if (is_repeated && held.data == from.data && held.columns == columns && held.rows >= rows) return;
  held = {from.data, rows, columns};
  if (is_uniform) return kernels_.copy({slot, 0, 1}, from, 1, rows, transfer.element_size);
  kernels_.copy({slot, columns, 1}, from, rows, columns, transfer.element_size);
}

void TileRunner::run_tile(const Tile& tile) {
  for (size_t i = 0; i < program_.loads_.size(); ++i) load(i, tile);
  for (const auto& store : program_.stores_) {
    if (!store.is_computed_in_place) continue;
    const Strided to = part_of(store, tile);
    slots_[store.slot] = is_dense(to, tile.rows, tile.columns) ? to.data : storage_of(store.slot);
  }
  const int64_t count = tile.rows * tile.columns;
  for (const auto& [loop, result, arguments, links] : program_.steps_) {
    if (loop != nullptr) {
      loop(slots_[result], slots_[arguments[0]], slots_[arguments[1]], slots_[arguments[2]], count);
    } else {
      kernels_.run_streak({static_cast<float*>(slots_[result]), slots_[arguments[0]], links.data(),
                           std::ssize(links), slots_},
                          count);
    }
  }
  for (const auto& store : program_.stores_) {
    const Strided to = part_of(store, tile);
    if (to.data == slots_[store.slot]) continue;
    kernels_.copy(to, {slots_[store.slot], tile.columns, 1}, tile.rows, tile.columns, store.element_size);
  }
}

}  // namespace tenon::cpu
