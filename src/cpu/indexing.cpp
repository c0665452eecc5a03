// Gather and Scatter.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "cpu/chain.h"
#include "cpu/formula.h"
#include "cpu/reduction.h"
#include "cpu/tile_program.h"

namespace tenon::cpu {
namespace {

/// Pairs the elements of a plain tensor (a gather's output, a scatter's updates) with those of an indexed
/// one.
class Addressing {
 public:
  /// Elements that are evenly spaced on both sides, with the same indices. `indexed` is null for a bad index.
  struct Run {
    void* plain;
    void* indexed;
  };

  Addressing(const ir::Axes& sources, const View& indexed, const View& plain, std::vector<View> indices,
             bool keeps_order)
      : plain_size_(plain.element_size()), indexed_size_(indexed.element_size()) {
    View followed{indexed.type, plain.shape, Dims(plain.rank())};
    for (int axis = 0; axis < indexed.rank(); ++axis) {
      if (sources[axis] >= 0) {
        followed.strides[sources[axis]] += indexed.strides[axis];
      } else {
        const bool is_wide = indices[axes_.size()].type == DataType::int64;
        axes_.push_back({indexed.shape[axis], indexed.strides[axis], is_wide});
      }
    }
    indices.push_back(plain);
    indices.push_back(followed);
    outer_ = Nest::over(indices);
    const size_t count = axes_.size();
    if (!keeps_order) outer_ = outer_.in_order_of(count);
    const auto is_still = [](int64_t stride) { return stride == 0; };
    const bool has_runs =
        !outer_.axes.empty() && outer_.axes.back().strides.back() != 0 &&
        std::all_of(outer_.axes.back().strides.begin(), outer_.axes.back().strides.end() - 2, is_still);
    run_ = outer_.take(outer_.axes.size() - (has_runs ? 1 : 0));
    inner_ = outer_.take();
    shares_indices_ = std::ranges::all_of(outer_.axes, [&](const Nest::Axis& axis) {
      return std::all_of(axis.strides.begin(), axis.strides.end() - 2, is_still);
    });
  }

  int64_t run_count() const { return outer_.size() * inner_.extent; }
  int64_t run_length() const { return run_.extent; }
  Strided plain_part(const Run& run) const { return {run.plain, 1, run_.strides[axes_.size()]}; }
  Strided indexed_part(const Run& run) const { return {run.indexed, 1, run_.strides.back()}; }

  /// Copies a run between tensors of one type.
  void copy(const Strided& to, const Strided& from) const {
    if (to.column_stride == 1 && from.column_stride == 1) {
      std::memcpy(to.data, from.data, run_.extent * plain_size_);
    } else {
      vector_kernels().copy(to, from, 1, run_.extent, plain_size_);
    }
  }

  /// Runs that are evenly spaced in the plain tensor.
  struct Batch {
    Strided plain;  ///< Each run is a row.
    void* indexed;
    const int64_t* offsets;  ///< Of each run from `indexed`.
    const bool* is_valid;    ///< Null if all are.
    int64_t count;
  };

  /// Copies a batch to the plain tensor, unless its runs are better copied one by one.
  bool gather_at_once(const Batch& batch) const {
    const bool are_dense = batch.plain.column_stride == 1 && run_.strides.back() == 1;
    if (batch.is_valid != nullptr || plain_size_ != 4 || (run_.extent > 16 && !are_dense)) return false;
    vector_kernels().gather_rows(batch.plain, indexed_part({nullptr, batch.indexed}), batch.offsets,
                                 batch.count, run_.extent);
    return true;
  }

  template <class Visit>
  void for_runs(const Batch& batch, Visit visit) const {
    for (int64_t i = 0; i < batch.count; ++i) {
      const bool is_valid = batch.is_valid == nullptr || batch.is_valid[i];
      visit(Run{advance(batch.plain.data, i * batch.plain.row_stride * plain_size_),
                is_valid ? advance(batch.indexed, batch.offsets[i] * indexed_size_) : nullptr});
    }
  }

  template <class Visit>
  void for_batches(int64_t begin, int64_t end, void* plain, void* indexed, void* const* indices,
                   Visit visit) const {
    const size_t count = axes_.size();
    int64_t offsets[kBatch];
    bool is_valid[kBatch];
    bool are_valid = true;
    for (int64_t listed = 0; begin < end;) {
      const int64_t line = begin / inner_.extent;
      const int64_t first = begin % inner_.extent;
      const int64_t runs = std::min({end - begin, inner_.extent - first, kBatch});
      const auto start_of = [&](size_t operand) {
        return outer_.offset(operand, line) + first * inner_.strides[operand];
      };
      // Padding and resizing read the same indices on every line.
      if (!shares_indices_ || first > 0 || listed < inner_.extent) {
        listed = runs;
        are_valid = true;
        for (int64_t i = 0, step = inner_.strides[count + 1]; i < runs; ++i) offsets[i] = i * step;
        std::fill_n(is_valid, runs, true);
        for (size_t axis = 0; axis < count; ++axis) {
          are_valid &= add_indices(axis, indices[axis], start_of(axis), runs, offsets, is_valid);
        }
      }
      visit(Batch{{advance(plain, start_of(count) * plain_size_), inner_.strides[count], run_.strides[count]},
                  advance(indexed, start_of(count + 1) * indexed_size_),
                  offsets,
                  are_valid ? nullptr : is_valid,
                  runs});
      begin += runs;
    }
  }

 private:
  static constexpr int64_t kBatch = 256;

  struct IndexedAxis {
    int64_t extent;
    int64_t stride;
    bool is_wide;
  };

  /// Gives whether all were in range.
  bool add_indices(size_t axis, const void* indices, int64_t at, int64_t count, int64_t* offsets,
                   bool* is_valid) const {
    const auto [extent, stride, is_wide] = axes_[axis];
    bool are_valid = true;
    for (int64_t i = 0, step = inner_.strides[axis]; i < count; ++i, at += step) {
      const int64_t index =
          is_wide ? static_cast<const int64_t*>(indices)[at] : static_cast<const int32_t*>(indices)[at];
      if (index >= -extent && index < extent) {
        offsets[i] += (index < 0 ? index + extent : index) * stride;
      } else {
        are_valid = is_valid[i] = false;
      }
    }
    return are_valid;
  }

  bool shares_indices_ = false;  ///< Between all lines.
  int64_t plain_size_;
  int64_t indexed_size_;
  std::vector<IndexedAxis> axes_;
  /// Their operands are the indices, the plain tensor and the indexed one.
  Nest outer_;
  Nest::Axis inner_;
  Nest::Axis run_;
};

void report_fault(const Arguments& arguments) {
  std::atomic_ref(*arguments.fault).store(arguments.fault_code, std::memory_order_relaxed);
}

LaunchPointer bind_gather(const ir::Gather& op, const Site& site) {
  const Addressing addressing(op.sources, site.inputs[0], site.outputs[0],
                              {site.inputs.begin() + 1, site.inputs.end()}, false);
  return make_launch([=, pool = site.pool](const Arguments& arguments) {
    uint64_t zero = 0;
    const auto read = [&](const Addressing::Run& run) {
      if (run.indexed == nullptr) report_fault(arguments);
      addressing.copy(addressing.plain_part(run),
                      run.indexed != nullptr ? addressing.indexed_part(run) : Strided{&zero, 0, 0});
    };
    const auto read_batch = [&](const Addressing::Batch& batch) {
      if (!addressing.gather_at_once(batch)) addressing.for_runs(batch, read);
    };
    const int64_t cycles = 6 + addressing.run_length() / 2;
    pool->for_ranges(addressing.run_count(), cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      addressing.for_batches(begin, end, arguments.operands.back(), arguments.operands[0],
                             &arguments.operands[1], read_batch);
    });
  });
}

}  // namespace

LaunchPointer bind(const ir::Gather& op, const Site& site) {
  Chain chain(site);
  chain.add(chain.inputs_from(0, {}), chain.result(site.inputs[0].type),
            [&](const Site& step) { return bind_gather(op, step); });
  return chain.finish();
}

LaunchPointer bind(const ir::Scatter& op, const Site& site) {
  const View& updates = site.inputs[1];
  const View& output = site.outputs[0];
  const Addressing addressing(op.sources, output, updates, {site.inputs.begin() + 2, site.inputs.end()},
                              true);
  Formula formula(ir::register_type(output.type));
  int result = formula.operand(1);
  if (op.combine) result = formula.apply(combiner_of(*op.combine), formula.operand(0), result);
  const TileProgram program(formula.giving(result), {output.type, updates.type}, {output.type});
  const bool is_copy = !op.combine && output.type == updates.type;
  // On one thread, because two updates may meet in one element.
  return make_launch([=, is_empty = updates.size() == 0](const Arguments& arguments) {
    if (is_empty) return;
    TileRunner runner(program);
    const auto write = [&](const Addressing::Run& run) {
      if (run.indexed == nullptr) return report_fault(arguments);
      if (is_copy) return addressing.copy(addressing.indexed_part(run), addressing.plain_part(run));
      runner.operand(0) = runner.operand(2) = addressing.indexed_part(run);
      runner.operand(1) = addressing.plain_part(run);
      runner.run(1, addressing.run_length());
    };
    addressing.for_batches(0, addressing.run_count(), arguments.operands[1], arguments.operands.back(),
                           &arguments.operands[2],
                           [&](const auto& batch) { addressing.for_runs(batch, write); });
  });
}

}  // namespace tenon::cpu
