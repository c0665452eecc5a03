#pragma once

#include "native/kernel.h"

// KernelSpec's contract, checked on numbers and without the schedule's own code.
namespace tenon::native {

struct ConcreteOperand {
  DataType type = DataType::float32;
  Dims dims;
  Dims strides;
};

/// Inputs, then outputs.
std::vector<ConcreteOperand> concrete_operands(const KernelSpec& spec, ir::SymbolValues symbols);
/// The bytes that it reaches, relative to its first element.
std::pair<int64_t, int64_t> byte_range(const ConcreteOperand& operand);
/// For a device that does not pack weights.
void expect_layout_contract(const KernelSpec& spec, const std::vector<ConcreteOperand>& operands,
                            bool takes_parts);

}  // namespace tenon::native
