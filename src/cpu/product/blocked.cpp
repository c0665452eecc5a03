#include "cpu/product/blocked.h"

#include <algorithm>

#include "cpu/product/tail.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kMaxRows = 288;
constexpr int64_t kMaxDepth = 1024;
constexpr int64_t kMaxColumns = 512;

/// A task is a block of rows times a block of columns. It goes through the depth in slices, and within a
/// slice panel by panel, so its rows stay in the second cache and each piece of a panel is read from memory
/// once.
class Multiplier {
 public:
  Multiplier(const Product& product, BlockedProduct blocked)
      : pool_(product.pool),
        kernels_(vector_kernels()),
        has_bias_(product.has_bias),
        has_residual_(product.has_residual),
        has_small_integers_(blocked.factor_type == DataType::float32 && !is_floating(blocked.sum_type)),
        stages_sums_(product.output.type != blocked.sum_type),
        tail_(product, blocked.sum_type),
        element_size_(byte_size(blocked.panels.type)),
        product_(std::move(blocked)) {
    for (const Region& region : product_.regions) rows_ += region.positions.size();
    slice_depth();
    size_tasks();
  }

  int64_t scratch_bytes() const { return stages_sums_ ? pool_->size() * staged_bytes() : 0; }

  void operator()(const Arguments& arguments) {
    const ProductAddresses addresses(arguments, has_bias_, has_residual_);
    // Few rows are bound by reading the panels.
    const int64_t cycles =
        100 + std::max<int64_t>(task_rows_, 4) * task_columns_ * (product_.panels.depth + 8) / 24;
    const bool skips_rows = arguments.row_ends != nullptr && product_.batches.size() == 1;
    const int64_t tasks =
        skips_rows ? divide_up(*arguments.row_ends, task_rows_) * column_blocks_ : task_count();
    pool_->for_ranges(tasks, cycles, [&](int64_t begin, int64_t end, int worker) {
      void* const sums = stages_sums_ ? advance(arguments.scratch, worker * staged_bytes()) : nullptr;
      for (int64_t task = begin; task < end; ++task)
        run(goes_back_ ? begin + end - 1 - task : task, addresses, sums);
    });
    goes_back_ = alternates() && !goes_back_;
  }

 private:
  int64_t staged_bytes() const { return round_up(task_rows_ * task_columns_ * element_size_, 64); }

  /// A recurrent layer reads its weights again at once. If they just exceed the second cache, going back and
  /// forth finds most of them there, where always going forth finds none.
  bool alternates() const {
    return rows_ <= 6 && product_.panels.bytes() > (1 << 19) && product_.panels.bytes() < (1 << 21);
  }

  void slice_depth() {
    const int64_t depth = std::max<int64_t>(product_.panels.depth, 1);
    // Slices let the rows of a task stay in the cache; a single strip of rows does so anyway.
    const int64_t deepest = has_small_integers_ ? kExactDepth : (rows_ <= 6 ? depth : kMaxDepth);
    slice_count_ = divide_up(depth, deepest);
    slice_depth_ = divide_up(depth, slice_count_);
    slices_.resize(product_.regions.size() * slice_count_);
    for (size_t region = 0; region < product_.regions.size(); ++region) {
      for (Segment rest : product_.regions[region].segments) {
        while (rest.length > 0) {
          const int64_t length = std::min(rest.length, slice_depth_ - rest.depth % slice_depth_);
          slices_[region * slice_count_ + rest.depth / slice_depth_].push_back(
              {rest.left, rest.depth, length});
          rest = {rest.left + length * product_.left_step, rest.depth + length, rest.length - length};
        }
      }
    }
  }

  void size_tasks() {
    const int64_t panels = divide_up(product_.panels.columns, kernels_.panel_width);
    const bool is_roomy =
        slice_depth_ > kMaxDepth / 4 || (tail_.has_program() && product_.panels.columns > kMaxColumns / 4);
    row_blocks_ = divide_up(rows_, is_roomy ? kMaxRows / 2 : kMaxRows);
    column_blocks_ = divide_up(product_.panels.columns, alternates() ? kMaxColumns / 4 : kMaxColumns);
    // Threads need several tasks each to finish together. Splitting the larger factor repeats less reading.
    const int64_t wanted = pool_->size() == 1 ? 1 : 4 * pool_->size();
    while (task_count() < wanted) {
      const int64_t rows = rows_ / row_blocks_;
      const bool can_split_columns = column_blocks_ < panels;
      if (rows >= 24 && (!can_split_columns || rows_ > product_.panels.columns)) {
        row_blocks_ *= 2;
      } else if (can_split_columns) {
        column_blocks_ = std::min(2 * column_blocks_, panels);
      } else {
        break;
      }
    }
    task_rows_ = std::min(round_up(divide_up(rows_, row_blocks_), 6), rows_);
    task_columns_ = divide_up(panels, column_blocks_) * kernels_.panel_width;
    row_blocks_ = divide_up(rows_, task_rows_);
    column_blocks_ = divide_up(product_.panels.columns, task_columns_);
  }

  int64_t task_count() const { return product_.batches.size() * row_blocks_ * column_blocks_; }

  /// The rows of a task that lie in one region.
  struct Piece {
    size_t region;
    int64_t first;
    int64_t count;
  };

  int64_t list_rows(int64_t first, int64_t count, Piece* pieces, int64_t* left_rows,
                    int64_t* output_rows) const {
    int64_t piece_count = 0;
    for (size_t index = 0, done = 0; static_cast<int64_t>(done) < count; ++index) {
      const Region& region = product_.regions[index];
      const int64_t size = region.positions.size();
      const int64_t taken = std::min<int64_t>(size - first, count - done);
      if (taken > 0) {
        region.positions.list_offsets(0, first, taken, 0, left_rows + done);
        region.positions.list_offsets(1, first, taken, region.output_offset, output_rows + done);
        pieces[piece_count++] = {index, static_cast<int64_t>(done), taken};
        done += taken;
      }
      first = std::max<int64_t>(first - size, 0);
    }
    return piece_count;
  }

  /// The piece of a panel that a slice reads, as a range of bytes in its matrix.
  std::pair<int64_t, int64_t> bytes_of(int64_t column, int64_t slice) const {
    const Panels& panels = product_.panels;
    const int64_t width = std::min(kernels_.panel_width, panels.padded_columns() - column);
    const int64_t first = slice * slice_depth_;
    return {(column * panels.depth + first * width) * element_size_,
            std::min(slice_depth_, panels.depth - first) * width * element_size_};
  }

  /// `sums` is null if they go straight to the output.
  void run(int64_t task, const ProductAddresses& addresses, void* sums) const {
    const Panels& panels = product_.panels;
    const int64_t batch = task / (row_blocks_ * column_blocks_);
    const int64_t first_row = task / column_blocks_ % row_blocks_ * task_rows_;
    const int64_t rows = std::min(task_rows_, rows_ - first_row);
    const int64_t first_column = task % column_blocks_ * task_columns_;
    const int64_t end_column = std::min(first_column + task_columns_, panels.columns);

    Piece pieces[kMaxRows];
    int64_t left_rows[kMaxRows];
    int64_t output_rows[kMaxRows];
    const int64_t piece_count = list_rows(first_row, rows, pieces, left_rows, output_rows);
    int64_t sum_rows[kMaxRows];
    const int64_t sum_stride = tail_.takes_panels() ? kernels_.panel_width : end_column - first_column;
    for (int64_t row = 0; sums != nullptr && row < rows; ++row) sum_rows[row] = row * sum_stride;
    const auto sums_at = [&](int64_t column) {
      // Panels that are finished one by one share their place, unless each waits for further slices.
      const int64_t spacing = !tail_.takes_panels() ? 1 : (slice_count_ > 1 ? rows : 0);
      return advance(sums, (column - first_column) * spacing * element_size_);
    };
    const auto finish = [&](void* from, int64_t column, int64_t columns) {
      tail_.apply(addresses, from, sum_stride,
                  product_.batches.offset(BlockedProduct::output, batch) + column, output_rows, rows,
                  columns);
    };

    const auto at = [&](void* base, BlockedProduct::Operand operand, int64_t column) {
      return base == nullptr
                 ? base
                 : advance(base, (product_.batches.offset(operand, batch) + column) * element_size_);
    };
    const char* const matrix =
        static_cast<const char*>(addresses.packed) +
        product_.batches.offset(BlockedProduct::matrix, batch) * panels.matrix_size() * element_size_;
    for (int64_t slice = 0; slice < slice_count_; ++slice) {
      const bool is_last = slice + 1 == slice_count_;
      for (int64_t column = first_column; column < end_column; column += kernels_.panel_width) {
        Block block{
            .left = at(addresses.left, BlockedProduct::left, product_.is_depthwise ? column : 0),
            .left_step = product_.left_step,
            .panel = matrix + column * panels.depth * element_size_,
            .out = sums != nullptr ? sums_at(column) : at(addresses.output, BlockedProduct::output, column),
            .columns = std::min(kernels_.panel_width, end_column - column),
            .bias = slice == 0 ? at(addresses.bias, BlockedProduct::bias, column) : nullptr,
            .activation = is_last ? tail_.activation() : nullptr};
        block.addend = slice == 0 ? at(addresses.residual, BlockedProduct::output, column) : block.out;

        const bool has_next_panel = column + kernels_.panel_width < end_column;
        const auto [upcoming, upcoming_bytes] = has_next_panel
                                                    ? bytes_of(column + kernels_.panel_width, slice)
                                                : is_last ? bytes_of(end_column % panels.columns, 0)
                                                          : bytes_of(first_column, slice + 1);
        for (const Piece* piece = pieces; piece != pieces + piece_count; ++piece) {
          const std::vector<Segment>& segments = slices_[piece->region * slice_count_ + slice];
          if (segments.empty() && slice > 0 && block.activation == nullptr) continue;
          block.left_rows = left_rows + piece->first;
          block.out_rows = (sums != nullptr ? sum_rows : output_rows) + piece->first;
          block.rows = piece->count;
          block.segments = segments.data();
          block.segment_count = std::ssize(segments);
          block.upcoming = matrix + upcoming + upcoming_bytes * piece->first / rows;
          block.upcoming_bytes = upcoming_bytes * piece->count / rows;
          if (has_small_integers_) {
            kernels_.multiply_small_integers(block, product_.is_depthwise);
          } else if (product_.is_depthwise) {
            kernels_.multiply_depthwise(block);
          } else {
            kernels_.multiply(block, product_.factor_type);
          }
        }
        if (is_last && tail_.takes_panels()) finish(block.out, column, block.columns);
      }
    }
    if (!tail_.takes_panels()) finish(sums, first_column, end_column - first_column);
  }

  std::shared_ptr<ThreadPool> pool_;
  const VectorKernels& kernels_;
  bool has_bias_;
  bool has_residual_;
  bool has_small_integers_;
  bool stages_sums_;
  Tail tail_;
  int64_t element_size_;
  BlockedProduct product_;

  int64_t rows_ = 0;
  int64_t slice_count_ = 1;
  int64_t slice_depth_ = 1;
  std::vector<std::vector<Segment>> slices_;  ///< For each region and slice.
  int64_t task_rows_ = 1;
  int64_t task_columns_ = 1;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
  bool goes_back_ = false;
};

}  // namespace

LaunchPointer bind_blocked(const Product& product, BlockedProduct blocked) {
  return make_launch(Multiplier(product, std::move(blocked)));
}

}  // namespace tenon::cpu
