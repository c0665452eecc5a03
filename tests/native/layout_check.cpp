#include "native/layout_check.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tenon::native {
namespace {

bool has_stride(const ConcreteOperand& operand, size_t axis, int64_t stride) {
  return operand.dims[axis] == 1 || operand.strides[axis] == stride;
}

/// Whether the axes before `end` follow each other in memory, the innermost with `stride`.
bool is_packed(const ConcreteOperand& operand, size_t begin, size_t end, int64_t& stride) {
  for (size_t axis = end; axis-- > begin; stride *= operand.dims[axis]) {
    if (!has_stride(operand, axis, stride)) return false;
  }
  return true;
}

bool is_row_major(const ConcreteOperand& operand) {
  int64_t stride = 1;
  return is_packed(operand, 0, operand.dims.size(), stride);
}

bool is_channels_last(const ConcreteOperand& operand) {
  int64_t stride = operand.dims[1];
  return has_stride(operand, 1, 1) && is_packed(operand, 2, operand.dims.size(), stride) &&
         has_stride(operand, 0, stride);
}

bool has_rows(const ConcreteOperand& operand, size_t outer, size_t inner) {
  return has_stride(operand, inner, 1) &&
         (operand.dims[outer] == 1 || operand.strides[outer] >= operand.dims[inner]);
}

bool is_part(const ConcreteOperand& operand, size_t inner) {
  for (size_t axis = 0; axis < operand.dims.size(); ++axis) {
    if (operand.dims[axis] > 1 && operand.strides[axis] < 1) return false;
  }
  return has_stride(operand, inner, 1);
}

void expect_factors(const KernelSpec& spec, const ConcreteOperand& left, const ConcreteOperand& right) {
  for (const ConcreteOperand* factor : {&left, &right}) {
    const size_t last = factor->dims.size() - 1;
    EXPECT_TRUE(has_rows(*factor, last - 1, last) || has_rows(*factor, last, last - 1));
  }
  if (right.dims.size() != 2) return;
  const size_t last = left.dims.size() - 1;
  int64_t row_stride = left.dims[last];
  for (size_t axis = 0; axis < last; ++axis) {
    if (left.dims[axis] != 1) row_stride = left.strides[axis];
  }
  EXPECT_GE(row_stride, left.dims[last]);
  EXPECT_TRUE(has_stride(left, last, 1) && is_packed(left, 0, last, row_stride));
  if (spec.inputs[1].is_weight) {
    EXPECT_TRUE(has_stride(right, 0, 1) && has_stride(right, 1, right.dims[0]));
  }
}

void expect_epilogue(const ir::Epilogue& epilogue, const std::vector<ConcreteOperand>& operands) {
  EXPECT_TRUE(!epilogue.has_bias || is_row_major(operands[epilogue.bias_input()]));
  if (!epilogue.has_residual) return;
  const ConcreteOperand& residual = operands[epilogue.residual_input()];
  EXPECT_EQ(residual.type, operands.back().type);
  EXPECT_EQ(residual.strides, operands.back().strides);
}

}  // namespace

std::vector<ConcreteOperand> concrete_operands(const KernelSpec& spec, ir::SymbolValues symbols) {
  std::vector<ConcreteOperand> operands;
  for (const std::vector<Operand>* side : {&spec.inputs, &spec.outputs}) {
    for (const Operand& operand : *side) {
      operands.push_back(
          {operand.type, ir::evaluate(operand.shape, symbols), ir::evaluate(operand.strides, symbols)});
    }
  }
  return operands;
}

std::pair<int64_t, int64_t> byte_range(const ConcreteOperand& operand) {
  if (element_count(operand.dims) == 0) return {0, 0};
  std::pair<int64_t, int64_t> range(0, byte_size(operand.type));
  for (size_t axis = 0; axis < operand.dims.size(); ++axis) {
    const int64_t reach = operand.strides[axis] * (operand.dims[axis] - 1) * byte_size(operand.type);
    (reach < 0 ? range.first : range.second) += reach;
  }
  return range;
}

void expect_layout_contract(const KernelSpec& spec, const std::vector<ConcreteOperand>& operands,
                            bool takes_parts) {
  SCOPED_TRACE(spec.name);
  const ConcreteOperand& output = operands.back();
  EXPECT_GT(element_count(output.dims), 0);
  if (std::ranges::any_of(operands, [](const auto& operand) { return element_count(operand.dims) == 0; }))
    return;

  const ir::Epilogue* epilogue = ir::epilogue_of(spec.op);
  if (epilogue) expect_epilogue(*epilogue, operands);
  if (std::holds_alternative<ir::MatMul>(spec.op)) {
    EXPECT_TRUE(takes_parts ? is_part(output, output.dims.size() - 1) : is_row_major(output));
    expect_factors(spec, operands[0], operands[1]);
  } else if (epilogue || std::holds_alternative<ir::Pool>(spec.op)) {
    for (const ConcreteOperand& image : {operands[0], output})
      EXPECT_TRUE(takes_parts ? is_part(image, 1) : is_channels_last(image));
    EXPECT_TRUE(!epilogue || is_channels_last(operands[1]));
  } else if (std::holds_alternative<ir::Attention>(spec.op)) {
    EXPECT_TRUE(has_stride(operands[0], 3, 1) && has_stride(operands[1], 3, 1) &&
                has_stride(operands[2], 3, 1));
    EXPECT_TRUE(has_stride(output, 3, 1));
    for (size_t i = 0; spec.has_packed_rows && i < operands.size(); ++i) {
      const size_t position = i == 3 ? 3 : 2;
      EXPECT_TRUE(has_stride(operands[i], 0, operands[i].dims[position] * operands[i].strides[position]));
    }
  } else if (std::holds_alternative<ir::Scatter>(spec.op)) {
    EXPECT_TRUE(is_row_major(output));
  }
}

}  // namespace tenon::native
