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
  /// Elements that are evenly spaced on both sides.
  struct Run {
    Strided plain;
    Strided indexed;  ///< Its data is null if an index is out of range.
    int64_t length;
  };

  Addressing(const ir::Axes& sources, const View& indexed, const View& plain, std::vector<View> indices)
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
    inner_ = outer_.take();
    const auto index_strides_end = inner_.strides.end() - 2;
    has_runs_ = inner_.strides.back() != 0 &&
                std::all_of(inner_.strides.begin(), index_strides_end, [](int64_t s) { return s == 0; });
  }

  int64_t size() const { return outer_.size() * inner_.extent; }
  bool has_runs() const { return has_runs_; }

  /// Visits elements `begin` to `end` of the plain tensor in row-major order.
  template <class Visit>
  void for_runs(int64_t begin, int64_t end, void* plain, void* indexed, void* const* indices,
                Visit visit) const {
    const size_t count = axes_.size();
    const int64_t plain_stride = inner_.strides[count];
    const int64_t indexed_stride = inner_.strides[count + 1];
    for (int64_t line = begin / inner_.extent, first = begin % inner_.extent; begin < end; ++line) {
      const int64_t elements = std::min({end - begin, inner_.extent - first, has_runs_ ? end : kBatch});
      const int64_t runs = has_runs_ ? 1 : elements;
      int64_t offsets[kBatch];
      bool is_valid[kBatch];
      const int64_t start = outer_.offset(count + 1, line);
      for (int64_t i = 0; i < runs; ++i) {
        offsets[i] = start + (first + i) * indexed_stride;
        is_valid[i] = true;
      }
      for (size_t axis = 0; axis < count; ++axis) {
        const auto [extent, stride, is_wide] = axes_[axis];
        int64_t at = outer_.offset(axis, line) + first * inner_.strides[axis];
        for (int64_t i = 0; i < runs; ++i, at += inner_.strides[axis]) {
          const int64_t index = is_wide ? static_cast<const int64_t*>(indices[axis])[at]
                                        : static_cast<const int32_t*>(indices[axis])[at];
          is_valid[i] = is_valid[i] && index >= -extent && index < extent;
          if (is_valid[i]) offsets[i] += (index < 0 ? index + extent : index) * stride;
        }
      }
      const int64_t plain_start = outer_.offset(count, line) + first * plain_stride;
      for (int64_t i = 0; i < runs; ++i) {
        visit(Run{{advance(plain, (plain_start + i * plain_stride) * plain_size_), 1, plain_stride},
                  {is_valid[i] ? advance(indexed, offsets[i] * indexed_size_) : nullptr, 1,
                   has_runs_ ? indexed_stride : 1},
                  has_runs_ ? elements : 1});
      }
      begin += elements;
      first = (first + elements) % inner_.extent;
      if (first != 0) --line;
    }
  }

 private:
  static constexpr int64_t kBatch = 256;

  struct IndexedAxis {
    int64_t extent;
    int64_t stride;
    bool is_wide;
  };

  int64_t plain_size_;
  int64_t indexed_size_;
  std::vector<IndexedAxis> axes_;
  /// Their operands are the indices, the plain tensor and the indexed one.
  Nest outer_;
  Nest::Axis inner_;
  bool has_runs_ = false;
};

void report_fault(const Arguments& arguments) {
  std::atomic_ref(*arguments.fault).store(arguments.fault_code, std::memory_order_relaxed);
}

void copy_run(const Strided& to, const Strided& from, int64_t length, int64_t element_size) {
  if (length == 1 && element_size == 4) {
    std::memcpy(to.data, from.data, 4);
  } else {
    vector_kernels().copy(to, from, 1, length, element_size);
  }
}

LaunchPointer bind_gather(const ir::Gather& op, const Site& site) {
  const Addressing addressing(op.sources, site.inputs[0], site.outputs[0],
                              {site.inputs.begin() + 1, site.inputs.end()});
  return make_launch(
      [=, pool = site.pool, size = site.outputs[0].element_size()](const Arguments& arguments) {
        constexpr int64_t kPiece = 64;
        const int64_t count = addressing.size();
        const int64_t cycles = addressing.has_runs() ? kPiece / 2 : kPiece * 6;
        pool->for_ranges(divide_up(count, kPiece), cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
          uint64_t zero = 0;
          addressing.for_runs(
              begin * kPiece, std::min(end * kPiece, count), arguments.operands.back(), arguments.operands[0],
              &arguments.operands[1], [&](const Addressing::Run& run) {
                const bool is_valid = run.indexed.data != nullptr;
                if (!is_valid) report_fault(arguments);
                copy_run(run.plain, is_valid ? run.indexed : Strided{&zero, 0, 0}, run.length, size);
              });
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
  const Addressing addressing(op.sources, output, updates, {site.inputs.begin() + 2, site.inputs.end()});
  Formula formula(ir::register_type(output.type));
  int result = formula.operand(1);
  if (op.combine) result = formula.apply(combiner_of(*op.combine), formula.operand(0), result);
  const TileProgram program(formula.giving(result), {output.type, updates.type}, {output.type});
  const bool is_copy = !op.combine && output.type == updates.type;
  // On one thread, because two updates may meet in one element.
  return make_launch([=, size = output.element_size()](const Arguments& arguments) {
    if (addressing.size() == 0) return;
    TileRunner runner(program);
    addressing.for_runs(0, addressing.size(), arguments.operands[1], arguments.operands.back(),
                        &arguments.operands[2], [&](const Addressing::Run& run) {
                          if (run.indexed.data == nullptr) return report_fault(arguments);
                          if (is_copy) return copy_run(run.indexed, run.plain, run.length, size);
                          runner.operand(0) = runner.operand(2) = run.indexed;
                          runner.operand(1) = run.plain;
                          runner.run(1, run.length);
                        });
  });
}

}  // namespace tenon::cpu
