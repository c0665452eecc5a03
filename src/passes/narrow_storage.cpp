#include "passes/products.h"
#include "passes/rules.h"
#include "passes/storage_plan.h"

namespace tenon::passes {
namespace {

/// A copy in another type, made before any rearranging so that readers can share it and see the same layout.
Value* stored_as(Builder& builder, Value* x, DataType type) {
  if (x->type == type) return x;
  ViewChain chain = chain_of(x);
  const auto last_slice = std::find_if(chain.views.rbegin(), chain.views.rend(),
                                       [](const Node* view) { return view->as<Slice>(); });
  if (last_slice != chain.views.rend())
    chain = {(*last_slice)->output(), {last_slice.base(), chain.views.end()}};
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

  // Types change in place, so this is no sweep: a replacement there has the type of what it replaces.
  Builder builder(graph);
  builder.trust_shapes();
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    builder.set_origin(node->origins.empty() ? "" : node->origins[0]);
    for (const auto& output : node->outputs) {
      if (is_view(node->op)) output->type = node->inputs[0]->type;
      if (plan.values.contains(output.get())) output->type = narrow;
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      Value*& input = node->inputs[i];
      if (i < carried_count(*node)) input = stored_as(builder, input, node->output()->type);
      if (i < factor_count(*node) && plan.products.contains(node.get()))
        input = stored_as(builder, input, narrow);
    }
    if (epilogue_of(node->op)) match_residual(*node);
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace tenon::passes
