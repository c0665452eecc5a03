#include "cuda/kernels/product_problem.h"

#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

bool is_identity(const ir::Window& window) {
  for (size_t a = 0; a < window.size.size(); ++a) {
    if (window.size[a] != 1 || window.strides[a] != 1 || window.pads_before[a] != 0 ||
        window.pads_after[a] != 0)
      return false;
  }
  return true;
}

}  // namespace

std::optional<ProductProblem> product_problem(const native::KernelSpec& spec) {
  const native::Operand& left = spec.inputs[0];
  const native::Operand& right = spec.inputs[1];
  if (std::holds_alternative<ir::ConvTranspose>(spec.op)) return std::nullopt;
  const AxisGroups groups = product_groups(spec);
  const Access access(spec, 0, groups);
  ProductProblem problem{extent_over(spec.outputs[0].shape, groups.rows),
                         spec.outputs[0].shape[groups.columns[0]].constant().value_or(0),
                         left.shape[groups.columns[0]].constant().value_or(0)};
  problem.left_pitch = access.rows[0].extent == 1 ? problem.channels : access.rows[0].stride;
  if (const auto* conv = std::get_if<ir::Conv>(&spec.op)) {
    problem.has_window = !is_identity(conv->window) || access.rows.size() > 1;
    problem.taps = element_count(conv->window.size);
    problem.right_pitch = problem.taps * problem.channels;
    if (conv->groups != 1 || (problem.has_window && conv->window.size.size() > 2)) return std::nullopt;
  } else {
    if (right.shape.size() != 2 || right.strides[0] != 1) return std::nullopt;
    problem.right_pitch = problem.columns == 1 ? problem.channels : right.strides[1];
  }
  const auto is_aligned = [&](const ir::Extent& extent) {
    return extent.divisor() % vector_limit(left.type) == 0;
  };
  const bool fits = problem.columns > 0 && problem.channels > 1 &&
                    (problem.has_window || access.rows.size() == 1) &&
                    (!problem.has_window || is_aligned(problem.channels)) && access.step() == 1 &&
                    is_aligned(problem.left_pitch) && is_aligned(problem.right_pitch) &&
                    is_aligned(access.alignment) && is_aligned(right.offset);
  return fits ? std::optional(problem) : std::nullopt;
}

}  // namespace tenon::cuda
