#include "cuda/kernels/library_product.h"

#include <numeric>

#include "cuda/kernels/chain.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

// The spec with only its factors and the given addends, and no tail.
KernelSpec without_tail(const KernelSpec& spec, bool has_bias, bool has_residual) {
  KernelSpec product = spec;
  const ir::Epilogue epilogue{has_bias, has_residual};
  std::visit(
      [&](auto& op) {
        if constexpr (requires { op.epilogue; }) op.epilogue = epilogue;
      },
      product.op);
  product.inputs.resize(epilogue.first_extra_input());
  product.outputs[0] = densely(spec.outputs[0], product_groups(spec));
  return product;
}

KernelPointer then_tail(const KernelSpec& spec, Toolbox& toolbox, const KernelSpec& product,
                        const KernelPointer& kernel, const ir::Program& program,
                        std::vector<native::Operand> inputs) {
  const native::Operand& middle = product.outputs[0];
  inputs.insert(inputs.begin(), middle);
  const KernelSpec tail{spec.name, ir::Pointwise{program}, inputs, spec.outputs};
  const size_t fused = product.inputs.size();
  const size_t scratch = spec.inputs.size() + 1;
  Chain::Part first{kernel, operand_range(0, fused)};
  first.operands.push_back(scratch);
  Chain::Part second{pointwise_kernel(tail, toolbox), operand_range(fused, scratch)};
  second.operands.insert(second.operands.begin(), scratch);
  return std::make_shared<Chain>(std::vector{first, second}, std::vector{middle});
}

// The type that a library stores a product in, on the way to the spec's output.
DataType stored_type(const KernelSpec& spec) {
  const DataType factor = spec.inputs[0].type;
  // cuBLASLt can store its sums as they are, and cuDNN cannot.
  const bool keeps_sums =
      std::holds_alternative<ir::MatMul>(spec.op) && (factor != spec.outputs[0].type || !is_floating(factor));
  return keeps_sums ? sum_type(spec) : factor;
}

bool can_fuse_tail(const KernelSpec& spec) {
  const ir::Epilogue& epilogue = *ir::epilogue_of(spec.op);
  if (epilogue.tail.empty()) return true;
  if (spec.inputs.size() != epilogue.first_extra_input()) return false;
  const std::optional<ir::ScalarOp> op = ir::sole_unary(epilogue.tail);
  // cuBLASLt's GELU is the tanh form. It is within 5e-4 of the erf form, which is 16-bit rounding at 1.
  const bool takes_gelu =
      std::holds_alternative<ir::MatMul>(spec.op) && is_16_bit_float(spec.outputs[0].type);
  return op == ir::ScalarOp::relu ||
         (takes_gelu && (op == ir::ScalarOp::gelu || op == ir::ScalarOp::gelu_tanh));
}

bool has_nothing_to_fuse(const KernelSpec& spec) {
  return spec.inputs.size() == 2 && ir::epilogue_of(spec.op)->tail.empty();
}

}  // namespace

std::optional<int64_t> narrow_bias_offset(const KernelSpec& spec) {
  const ir::Epilogue* epilogue = ir::epilogue_of(spec.op);
  if (epilogue == nullptr || !epilogue->has_bias || uses_moments(spec) ||
      !is_16_bit_float(spec.outputs[0].type))
    return std::nullopt;
  const native::Operand& bias = spec.inputs[epilogue->bias_input()];
  const std::optional<int64_t> count = bias.shape[0].constant();
  if (!bias.is_weight || bias.type != DataType::float32 || !count) return std::nullopt;
  return round_up(byte_size(bias.type, *count), 256);
}

int address_alignment(const native::Operand& operand, ir::SymbolValues symbols) {
  return std::gcd<int64_t>(operand.offset.evaluate(symbols) * byte_size(operand.type), 16);
}

void add_fused_tactic(Tactics& tactics, const std::string& name, const KernelSpec& spec, Toolbox& toolbox,
                      const LibraryFactory& factory) {
  const ir::Epilogue& epilogue = *ir::epilogue_of(spec.op);
  const DataType type = spec.outputs[0].type;
  const std::optional<int64_t> narrow = narrow_bias_offset(spec);
  const bool takes_bias = !epilogue.has_bias || narrow || spec.inputs[epilogue.bias_input()].type == type;
  const bool is_whole = can_fuse_tail(spec);
  if (stored_type(spec) != type || !takes_bias || (!is_floating(type) && !has_nothing_to_fuse(spec))) return;
  tactics.push_back(
      {name, [=, &spec, &toolbox, &epilogue] {
         if (is_whole && is_dense(spec.outputs[0], product_groups(spec)))
           return factory(spec, narrow.value_or(0));
         const KernelSpec product = without_tail(spec, epilogue.has_bias, epilogue.has_residual);
         return then_tail(spec, toolbox, product, factory(product, narrow.value_or(0)),
                          epilogue.tail.empty() ? ir::copy_program(sum_type(spec)) : epilogue.tail,
                          {spec.inputs.begin() + std::ssize(product.inputs), spec.inputs.end()});
       }});
}

void keep_first_choices(Tactics& tactics) {
  for (Tactic& tactic : tactics)
    tactic.is_fallback = tactic.name.ends_with("_0") || tactic.name.ends_with("_0_bare");
}

void add_bare_tactic(Tactics& tactics, const std::string& name, const KernelSpec& spec, Toolbox& toolbox,
                     const LibraryFactory& factory) {
  if (has_nothing_to_fuse(spec) && stored_type(spec) == spec.outputs[0].type) return;
  tactics.push_back({name + "_bare", [=, &spec, &toolbox] {
                       KernelSpec product = without_tail(spec, false, false);
                       product.outputs[0].type = stored_type(spec);
                       return then_tail(spec, toolbox, product, factory(product, 0), epilogue_program(spec),
                                        epilogue_operands(spec));
                     }});
}

}  // namespace tenon::cuda
