#include "cuda/access.h"

#include <algorithm>
#include <numeric>

namespace tenon::cuda {
namespace {

std::vector<Access::Run> merged_runs(const native::Operand& operand, const ir::Axes& axes) {
  std::vector<Access::Run> runs;
  for (const int axis : axes) {
    const Access::Run run{operand.shape[axis], operand.strides[axis]};
    if (run.extent == 1) continue;
    if (!runs.empty() && runs.back().stride == run.stride * run.extent) {
      runs.back() = {runs.back().extent * run.extent, run.stride};
    } else {
      runs.push_back(run);
    }
  }
  if (runs.empty()) runs.push_back({1, 0});
  return runs;
}

}  // namespace

const native::Operand& operand_of(const native::KernelSpec& spec, size_t number) {
  return number < spec.inputs.size() ? spec.inputs[number] : spec.outputs.at(number - spec.inputs.size());
}

AxisGroups AxisGroups::trailing(int rank, int count) {
  ir::Axes columns(count);
  std::iota(columns.begin(), columns.end(), rank - count);
  return along(rank, columns);
}

AxisGroups AxisGroups::along(int rank, const ir::Axes& columns) {
  AxisGroups groups{{}, columns};
  for (int axis = 0; axis < rank; ++axis) {
    if (std::find(columns.begin(), columns.end(), axis) == columns.end()) groups.rows.push_back(axis);
  }
  return groups;
}

ir::Extent extent_over(const ir::Shape& shape, const ir::Axes& axes) {
  ir::Extent extent = 1;
  for (const int axis : axes) extent = extent * shape[axis];
  return extent;
}

Access::Access(size_t number, const native::Operand& operand, const AxisGroups& groups)
    : number(number),
      type(operand.type),
      is_weight(operand.is_weight),
      rows(merged_runs(operand, groups.rows)),
      columns(merged_runs(operand, groups.columns)),
      alignment(operand.offset.divisor()) {
  for (const Run& run : rows) alignment = std::gcd(alignment, run.stride.divisor());
  for (size_t i = 0; i + 1 < columns.size(); ++i)
    alignment = std::gcd(alignment, columns[i].stride.divisor());
}

int Access::width_up_to(int limit) const { return std::gcd<int64_t>(columns.back().extent.divisor(), limit); }

bool Access::is_vector(int width) const {
  return width == 1 || (step() == 1 && alignment % std::min(width, vector_limit(type)) == 0);
}

int common_width(const std::vector<Access>& accesses, int limit) {
  for (const Access& access : accesses) limit = access.width_up_to(limit);
  return limit;
}

int vector_limit(DataType type) { return 16 / byte_size(type); }

bool is_16_bit_float(DataType type) { return type == DataType::float16 || type == DataType::bfloat16; }

native::Operand densely(const native::Operand& operand, const AxisGroups& groups) {
  native::Operand dense{operand.type, operand.shape, operand.strides};
  ir::Extent stride = 1;
  for (const ir::Axes* axes : {&groups.columns, &groups.rows}) {
    for (auto axis = axes->rbegin(); axis != axes->rend(); ++axis) {
      dense.strides[*axis] = stride;
      stride = stride * dense.shape[*axis];
    }
  }
  return dense;
}

bool is_dense(const native::Operand& operand, const AxisGroups& groups) {
  const ir::Shape strides = densely(operand, groups).strides;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (operand.shape[axis] != 1 && operand.strides[axis] != strides[axis]) return false;
  }
  return true;
}

}  // namespace tenon::cuda
