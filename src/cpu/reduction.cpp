#include "cpu/reduction.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "cpu/formula.h"
#include "cpu/launch.h"
#include "cpu/loops.h"
#include "cpu/plane.h"
#include "cpu/tile_program.h"
#include "cpu/visit_type.h"

namespace tenon::cpu {

using ir::Reduction;
using ir::ScalarOp;

ScalarOp combiner_of(Reduction kind) {
  switch (kind) {
    case Reduction::product: return ScalarOp::mul;
    case Reduction::min: return ScalarOp::min;
    case Reduction::max: return ScalarOp::max;
    default: return ScalarOp::add;
  }
}

void fill_identity(void* to, int64_t count, Reduction kind, DataType type) {
  visit_register_type(type, [&]<class T>(T identity) {
    using Limits = std::numeric_limits<T>;
    if (kind == Reduction::product) identity = 1;
    if (kind == Reduction::min) identity = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (kind == Reduction::max) {
      identity = Limits::lowest();
      if constexpr (Limits::has_infinity) identity = -Limits::infinity();
    }
    vector_kernels().copy({to, 0, 1}, {&identity, 0, 0}, 1, count, sizeof identity);
  });
}

namespace {

constexpr int64_t kPartialCount = 1024;

/// Keeps a tile of partial results, with a column for each output, and combines tiles of the input into it.
/// Its rows are folded in halves at the end. So every layout runs in vector loops, and long sums stay
/// accurate.
class Reducer {
 public:
  Reducer(const ir::Reduce& op, const ir::Program& term, const Site& site)
      : pool_(site.pool),
        kind_(op.kind),
        type_(accumulator_type(term.code[term.results[0]].type)),
        input_count_(site.inputs.size()),
        kept_(Nest::over(site.operands(), other_axes(op.axes, site.inputs[0].rank())).in_order_of(0)),
        reduced_(Nest::over(site.inputs, op.axes).in_order_of(0)),
        count_(reduced_.size()),
        plane_(choose_plane(site)),
        combine_(find_loop(combiner_of(kind_), type_)),
        accumulate_(accumulating(term, site)),
        finish_(finishing(), {type_}, types_of(site.outputs)) {}

  void operator()(const Arguments& arguments) const {
    const int64_t across = divide_up(plane_.columns.extent, width_);
    const int64_t cycles = 100 + width_ * count_ * accumulate_.cost() / 16;
    pool_->for_ranges(kept_.size() * across, cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      TileRunner accumulate(accumulate_);
      TileRunner finish(finish_);
      for (int64_t piece = begin; piece < end; ++piece) {
        reduce(arguments, piece / across, piece % across * width_, accumulate, finish);
      }
    });
  }

 private:
  DataType accumulator_type(DataType type) const {
    const bool may_overflow = kind_ == Reduction::mean && !is_floating(type) && type != DataType::uint64;
    return may_overflow ? DataType::int64 : type;
  }

  Plane choose_plane(const Site& site) {
    Nest::Axis columns = kept_.take();
    const bool has_long_runs = !reduced_.axes.empty() && reduced_.axes.back().extent >= kLongRun &&
                               std::abs(reduced_.axes.back().strides[0]) < std::abs(columns.strides[0]);
    const auto longest = std::max_element(reduced_.axes.begin(), reduced_.axes.end(),
                                          [](const auto& a, const auto& b) { return a.extent < b.extent; });
    Nest::Axis rows = has_long_runs ? reduced_.take() : reduced_.take(longest - reduced_.axes.begin());
    rows.strides.push_back(0);
    width_ = has_long_runs ? 1 : std::min<int64_t>(columns.extent, columns.strides[0] == 1 ? 256 : 64);
    height_ = std::clamp<int64_t>(rows.extent, 1, kPartialCount / width_);
    return {std::move(rows), std::move(columns), site.operands()};
  }

  /// Its operands are the inputs, then the partial results as an input and as the output.
  TileProgram accumulating(const ir::Program& term, const Site& site) const {
    ir::Program program = term;
    const auto end = static_cast<int>(program.code.size());
    program.code.push_back({ScalarOp::cast, type_, {program.results[0]}});
    program.code.push_back({ScalarOp::operand, type_, {static_cast<int>(input_count_)}});
    program.code.push_back({combiner_of(kind_), type_, {end, end + 1}});
    program.results = {end + 2};
    std::vector<DataType> inputs = types_of(site.inputs);
    inputs.push_back(type_);
    return {program, inputs, {type_}};
  }

  ir::Program finishing() const {
    Formula formula(type_);
    const int total = formula.operand(0);
    return formula.giving(
        kind_ == Reduction::mean ? formula.apply(ScalarOp::div, total, formula.integer(count_)) : total);
  }

  void reduce(const Arguments& arguments, int64_t outer, int64_t column, TileRunner& accumulate,
              TileRunner& finish) const {
    const int64_t width = std::min(width_, plane_.columns.extent - column);
    alignas(64) char partials[kPartialCount * sizeof(double)];
    fill_identity(partials, height_ * width, kind_, type_);
    const Strided tile{partials, width, 1};
    accumulate.operand(input_count_) = accumulate.operand(input_count_ + 1) = finish.operand(0) = tile;
    for (int64_t run = 0, runs = reduced_.size(); run < runs; ++run) {
      for (int64_t row = 0; row < plane_.rows.extent; row += height_) {
        for (size_t i = 0; i < input_count_; ++i) {
          const int64_t offset = kept_.offset(i, outer) + reduced_.offset(i, run);
          accumulate.operand(i) = plane_.matrix(i, arguments.operands[i], offset, row, column);
        }
        accumulate.run(std::min(height_, plane_.rows.extent - row), width);
      }
    }
    const int64_t row_bytes = byte_size(type_, width);
    for (int64_t rows = height_; rows > 1; rows -= rows / 2) {
      combine_(partials, partials, partials + (rows - rows / 2) * row_bytes, nullptr, rows / 2 * width);
    }
    finish.operand(1) =
        plane_.matrix(input_count_, arguments.operands.back(), kept_.offset(input_count_, outer), 0, column);
    finish.run(1, width);
  }

  std::shared_ptr<ThreadPool> pool_;
  Reduction kind_;
  DataType type_;
  size_t input_count_;
  Nest kept_;
  Nest reduced_;
  int64_t count_;
  int64_t width_ = 1;
  int64_t height_ = 1;
  Plane plane_;
  Loop combine_;
  TileProgram accumulate_;
  TileProgram finish_;
};

}  // namespace

LaunchPointer bind_reduction(const ir::Reduce& op, const ir::Program& term, const Site& site) {
  return make_launch(Reducer(op, term, site));
}

LaunchPointer bind(const ir::Reduce& op, const Site& site) {
  return bind_reduction(op, ir::copy_program(site.inputs[0].type), site);
}

}  // namespace tenon::cpu
