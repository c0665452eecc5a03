#include "native/scheduler.h"

namespace tenon::native {
namespace {

ir::Pointwise increment() {
  return {{.code = {{ir::ScalarOp::operand, DataType::int64},
                    {.op = ir::ScalarOp::literal, .type = DataType::int64, .integer = 1},
                    {ir::ScalarOp::add, DataType::int64, {0, 1}}},
           .results = {2}}};
}

bool is_constant_true(const ir::Value* value) {
  const auto* constant = value->producer->as<ir::Constant>();
  return constant && !constant->is_refittable && constant->value.bytes().front() != std::byte{0};
}

}  // namespace

void Scheduler::add_host_step(const ir::Node& node) {
  const auto* choice = node.as<ir::If>();
  const auto* loop = node.as<ir::Loop>();
  HostStep step{.node = &node};
  const size_t direct_count = choice ? 1 : loop ? 2 + loop->carried_count : node.inputs.size();
  for (size_t i = 0; i < direct_count; ++i) {
    const DataType type = loop && i >= 2 ? loop->body->inputs[i].value->type : node.inputs[i]->type;
    step.inputs.push_back(as_dense(views_.at(node.inputs[i]), type, node));
  }
  step.layer = writer_.add_host_layer(node);

  if (choice) add_branches(node, *choice, step);
  if (loop) add_body(node, *loop, step);
  if (const auto* read = node.as<ir::ReadExtents>()) {
    for (const int symbol : read->symbols) writer_.define(symbol);
  }
  for (const auto& output : node.outputs) step.outputs.push_back(add_arrival(output.get()));
  writer_.add_host_step(std::move(step));
}

void Scheduler::add_branches(const ir::Node& node, const ir::If& choice, HostStep& step) {
  // A branch writes straight into the outputs of the main graph.
  std::vector<int> ports;
  for (const auto& output : node.outputs) {
    const int port = port_of(output.get());
    ports.push_back(port >= 0 && is_plain(graph_.outputs[port]) ? port : -1);
    if (ports.back() >= 0) views_[output.get()] = port_view(output.get(), -1, port);
  }
  for (const ir::Graph* branch : {choice.then_branch.get(), choice.else_branch.get()}) {
    writer_.open_block(*branch);
    writer_.start_segment();
    capture(*branch, node, node.inputs.size() - 1);
    step.blocks.push_back(writer_.close_block(add_nodes(*branch, ports)));
  }
}

void Scheduler::add_body(const ir::Node& node, const ir::Loop& loop, HostStep& step) {
  const ir::Graph& body = *loop.body;
  const size_t carried_count = 2 + loop.carried_count;
  writer_.open_block(body);
  for (size_t i = 0; i < carried_count; ++i) step.carried.push_back(add_arrival(body.inputs[i].value));
  writer_.start_segment();
  for (const Arrival& carried : step.carried) writer_.supply(carried.buffer);
  capture(body, node, node.inputs.size() - carried_count);
  std::vector<View> results = add_nodes(body, std::vector<int>(body.outputs.size(), -1));
  step.has_fixed_condition =
      results[0].buffer == step.carried[1].buffer || is_constant_true(body.outputs[0].value);

  // The iteration number is carried like the rest, so that the device counts and the host need not wait.
  const ir::Value* iteration = body.inputs[0].value;
  View next = views_.at(iteration);
  bool is_read = !usage_.uses(iteration).empty() || iteration->is_observed;
  for (const View& result : results) is_read |= result.buffer == next.buffer;
  if (is_read) {
    next = writer_.add_dense(Phase::run, next.type, next.layout);
    writer_.add_step({&node, increment(), {views_.at(iteration)}, {next}, Phase::run, "count"});
  }
  results.insert(results.begin(), next);
  step.blocks.push_back(writer_.close_block(std::move(results)));
}

/// A subgraph reads captured values where they lie, so that a weight is still a weight.
void Scheduler::capture(const ir::Graph& subgraph, const ir::Node& node, size_t count) {
  for (size_t i = 1; i <= count; ++i) {
    const ir::Value* inner = subgraph.inputs[subgraph.inputs.size() - i].value;
    View view = views_.at(node.inputs[node.inputs.size() - i]);
    view.layout.shape = inner->shape;
    views_[inner] = meeting(view, {Need::Kind::anything, row_major(inner->rank())}, inner->type, node);
  }
}

Arrival Scheduler::add_arrival(const ir::Value* value) {
  if (!views_.contains(value))
    views_[value] = writer_.add_dense(Phase::run, value->type, dense_layout(value->shape));
  return {views_.at(value).buffer, value->type, writer_.define(value->shape)};
}

}  // namespace tenon::native
