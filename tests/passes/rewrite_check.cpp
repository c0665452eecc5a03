#include "passes/rewrite_check.h"

#include <cmath>

#include "base/format.h"
#include "ir/number.h"
#include "native/harness.h"
#include "passes/views.h"

namespace tenon::passes {
namespace {

Tensor random_tensor(DataType type, const Dims& dims, std::mt19937& random) {
  Tensor tensor(type, dims);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const bool is_set = i >= dims.back() && random() % 3 != 0;
    ir::store(tensor, i, {static_cast<double>(random() % 2001) / 1000 - 1, is_set ? 1 : 0});
  }
  return tensor;
}

/// A NaN must stay one, which the comparison could not see.
Tensor with_nan_as_number(Tensor tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnan(ir::load(tensor, i).real)) ir::store(tensor, i, {.real = -7});
  }
  return tensor;
}

/// Spells out row moments, which no CPU kernel stores or reads.
void lower_moments(ir::Builder& b, ir::Node& node, std::map<const Value*, Value*>& moments_of) {
  ir::Epilogue* epilogue = epilogue_of(node.op);
  if (!epilogue || !epilogue->moments) return;
  const ir::RowMoments row = std::exchange(epilogue->moments, {}).value_or(ir::RowMoments{});
  Value* x = b.cast(moments_of.at(chain_of(node.inputs.back()).base), DataType::float32);
  Shape shape = node.output()->shape;
  shape.back() = row.count;
  x = b.reshape(x, shape);
  const auto mean_of = [&](Value* y) { return b.reduce(y, Reduction::mean, {y->rank() - 1}); };
  Value* mean = b.apply(ScalarOp::mul, {mean_of(x), b.scalar(x->type, row.centered ? 1 : 0)});
  x = b.apply(ScalarOp::sub, {x, mean});
  Value* variance =
      b.apply(ScalarOp::add, {mean_of(b.apply(ScalarOp::mul, {x, x})), b.scalar(x->type, row.epsilon)});
  node.inputs.back() = b.broadcast(mean, node.output()->shape);
  node.inputs.push_back(
      b.broadcast(b.apply(ScalarOp::pow, {variance, b.scalar(x->type, -0.5)}), node.output()->shape));
}

void lower_moments(ir::Graph& graph) {
  std::map<const Value*, Value*> moments_of;
  std::vector<std::unique_ptr<Value>> dropped;
  edit_in_place(graph, [&](ir::Builder& b, ir::Node& node) {
    lower_moments(b, node, moments_of);
    if (!node.as<ir::MatMul>() || !std::exchange(epilogue_of(node.op)->stores_moments, false)) return;
    moments_of[node.output(1)] = node.output();
    dropped.push_back(std::move(node.outputs.back()));
    node.outputs.pop_back();
  });
  sweep(graph, {}, {});
}

/// Makes the refittable constants zeros, and gives their values.
std::vector<backend::NamedWeight> take_weights(native::PreparedModel& model) {
  std::vector<backend::NamedWeight> weights;
  for (const auto& node : model.imported.graph.nodes) {
    auto* constant = std::get_if<ir::Constant>(&node->op);
    if (!constant || !constant->is_refittable) continue;
    const Tensor zeros(constant->value.type(), constant->value.shape());
    weights.push_back({constant->weight_name, view_of(std::exchange(constant->value, zeros))});
    model.refittable[constant->weight_name] = zeros;
  }
  return weights;
}

native::Tensors run(const std::function<Value*(Net&)>& build, const Options* options, Rewritten& result) {
  native::PreparedModel model;
  ir::Graph& graph = model.imported.graph;
  Net net(graph);
  net.output("y", build(net));
  const auto weights = options ? take_weights(model) : std::vector<backend::NamedWeight>();
  if (options) optimize(graph, *options);
  verify(graph);
  result = {.text = to_string(graph)};
  for (const auto& node : graph.nodes) {
    if (node->origins.empty() && node->notes.empty()) continue;
    result.text += format("{} of {}: {}\n", kind_name(node->op), join(node->origins), join(node->notes));
  }

  if (options && options->folds_norms) lower_moments(graph);

  std::mt19937 random(3);
  native::Tensors inputs;
  for (const ir::Port& port : graph.inputs)
    inputs.push_back(random_tensor(port.type, evaluate(port.shape, Dims{2, 5}), random));
  const auto device = std::make_shared<native::DeferredDevice>();
  native::KernelCache cache;
  native::Engine engine(device, std::move(model), {.profiles = {{}}}, cache);
  engine.refit(weights, 0);
  for (const LayerInfo& layer : engine.layers())
    result.kernels += (result.kernels.empty() ? "" : " ") + layer.kind;
  return native::Runner(*device, engine).run(inputs);
}

}  // namespace

Value* Net::weight(const Dims& dims) { return constant(random_tensor(DataType::float32, dims, random_)); }

Value* Net::linear(Value* x, int64_t columns) {
  Value* product = matmul(x, weight({x->shape.back().bounds().max, columns}));
  return add(product, weight({columns}));
}

Value* Net::conv3(Value* x, int64_t channels) {
  return conv(x, weight({channels, x->shape[1].bounds().max, 3, 3}), {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
              1);
}

Rewritten rewrite(const std::function<Value*(Net&)>& build, const Options& options) {
  Rewritten result;
  const native::Tensors expected = run(build, nullptr, result);
  const native::Tensors found = run(build, &options, result);
  SCOPED_TRACE(result.text);
  for (size_t i = 0; i < expected.size(); ++i) {
    native::expect_close(with_nan_as_number(found[i]), with_nan_as_number(expected[i]),
                         options.storage_type == DataType::float32 ? 2e-4 : 2e-2);
  }
  return result;
}

}  // namespace tenon::passes
