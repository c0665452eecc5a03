#include "passes/products.h"
#include "passes/rules.h"
#include "passes/storage_plan.h"

namespace tenon::passes {
namespace {

/// Whether a copy should be made of this view rather than of its input: it is much smaller, or it is what a
/// reshape has to copy anyway.
bool is_worth_copying(const Node& view, const Node* next) {
  if (next && next->as<Reshape>() && is_strided(view.output()) && !is_strided(next->output()))
    return !view.as<Broadcast>();
  constexpr int64_t kMostParts = 6;
  return view.as<Slice>() &&
         floor_div(product(view.inputs[0]->shape), product(view.output()->shape)).bounds().max > kMostParts;
}

/// A copy in another type, made before the views where it can be, so that readers share it.
Value* stored_as(Builder& builder, Value* x, DataType type) {
  if (x->type == type) return x;
  ViewChain chain = chain_of(x);
  for (size_t count = chain.views.size(); count > 0; --count) {
    if (!is_worth_copying(*chain.views[count - 1], count < chain.views.size() ? chain.views[count] : nullptr))
      continue;
    chain = {chain.views[count - 1]->output(),
             {chain.views.begin() + static_cast<int>(count), chain.views.end()}};
    break;
  }
  return replay(builder, chain,
                builder.emit(Pointwise{copy_program(x->type)}, {chain.base}, type, chain.base->shape));
}

void match_residual(Node& node) {
  Product product(node);
  if (!product.residual || product.residual->type == product.type) return;
  product.demote_residual();
  std::tie(node.op, node.inputs) = product.assemble();
}

}  // namespace

void narrow_storage(Graph& graph, const Options& options) {
  const DataType narrow = options.storage_type;
  if (narrow == DataType::float32) return;
  const StoragePlan plan = plan_storage(graph, options);

  std::vector<DataType> port_types(graph.outputs.size());
  for (size_t i = 0; i < port_types.size(); ++i) port_types[i] = graph.outputs[i].value->type;

  edit_in_place(graph, [&](Builder& builder, Node& node) {
    for (const auto& output : node.outputs) {
      if (is_view(node.op)) output->type = node.inputs[0]->type;
      if (plan.values.contains(output.get())) output->type = narrow;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value*& input = node.inputs[i];
      if (i < carried_count(node)) input = stored_as(builder, input, node.output()->type);
      if (i < factor_count(node) && plan.products.contains(&node)) input = stored_as(builder, input, narrow);
    }
    if (epilogue_of(node.op)) match_residual(node);
  });

  Builder builder(graph);
  for (size_t i = 0; i < port_types.size(); ++i) {
    Value*& value = graph.outputs[i].value;
    builder.set_origin(value->producer->origins.empty() ? "" : value->producer->origins[0]);
    Value* widened = builder.cast(value, port_types[i]);
    if (widened != value) std::swap(widened->names, value->names);
    value = widened;
  }
}

}  // namespace tenon::passes
