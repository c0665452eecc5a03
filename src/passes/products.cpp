#include "passes/products.h"

#include "passes/program_writer.h"

namespace tenon::passes {

Product::Product(const Node& node)
    : op(node.op),
      left(node.inputs[0]),
      right(node.inputs[1]),
      type(node.output()->type),
      shape(node.output()->shape) {
  const Epilogue& epilogue = *epilogue_of(op);
  if (epilogue.has_bias) bias = node.inputs[epilogue.bias_input()];
  if (epilogue.has_residual) residual = node.inputs[epilogue.residual_input()];
  tail = epilogue.tail;
  extras.assign(node.inputs.begin() + static_cast<int>(epilogue.first_extra_input()), node.inputs.end());
}

std::pair<Op, Values> Product::assemble() const {
  Op result = op;
  Epilogue& epilogue = *epilogue_of(result);
  epilogue.has_bias = bias != nullptr;
  epilogue.has_residual = residual != nullptr;
  epilogue.tail = tail;
  Values inputs{left, right, bias, residual};
  std::erase(inputs, nullptr);
  inputs.insert(inputs.end(), extras.begin(), extras.end());
  return {std::move(result), std::move(inputs)};
}

Value* Product::build(Builder& builder) const {
  auto [result, inputs] = assemble();
  return builder.emit(std::move(result), std::move(inputs), type, shape);
}

int Product::channel_axis() const {
  return std::holds_alternative<MatMul>(op) ? static_cast<int>(shape.size()) - 1 : 1;
}

void Product::demote_residual() {
  const DataType sum_type = register_type(left->type);
  ProgramWriter writer(sum_type);
  const int sum = writer.write({ScalarOp::add, sum_type, {0, writer.load(std::exchange(residual, nullptr))}});
  tail = writer.finish({writer.write_tail(tail, sum, extras)});
  extras = writer.inputs();
}

Program addition_tail() {
  constexpr DataType kType = DataType::float32;
  return {{{ScalarOp::operand, kType, {0}}, {ScalarOp::operand, kType, {1}}, {ScalarOp::add, kType, {0, 1}}},
          {2}};
}

std::optional<ViewChain> open_product(const Rewriter& rewriter, const Node& user, size_t input) {
  ViewChain chain = chain_of(user.inputs[input]);
  const Node& product = *chain.base->producer;
  const Epilogue* epilogue = epilogue_of(product.op);
  const bool is_open = epilogue && !epilogue->has_residual && epilogue->tail.empty() &&
                       is_unquantized(product.inputs[0]->type) &&
                       std::count(user.inputs.begin(), user.inputs.end(), user.inputs[input]) == 1;
  return is_open && chain.is_invertible() && is_private(rewriter, chain, user) ? std::optional(chain)
                                                                               : std::nullopt;
}

}  // namespace tenon::passes
