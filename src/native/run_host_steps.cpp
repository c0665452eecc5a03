#include <algorithm>

#include "base/format.h"
#include "native/context.h"
#include "native/read_back.h"

namespace tenon::native {

Tensor Context::read(const View& view) {
  return read_back(device_, view, addresses_[view.buffer], symbols_, run_->stream);
}

Context::Held Context::hold(const View& view) const {
  return {advanced(addresses_[view.buffer], place_of(view, symbols_).bytes), leases_[view.buffer],
          ir::evaluate(view.layout.shape, symbols_)};
}

void Context::deliver(const Arrival& arrival, Held value, int layer) {
  adopt(plan_, arrival.shape, value.dims, plan_.layers[layer].name, symbols_);
  addresses_[arrival.buffer] = value.address;
  leases_[arrival.buffer] = std::move(value.lease);
}

void Context::run_host_step(const HostStep& step) {
  const auto work = [&] {
    if (const auto* extents = step.node->as<ir::ReadExtents>()) {
      read_extents(step, *extents);
    } else if (const auto* call = step.node->as<ir::HostCall>()) {
      call_host(step, *call);
    } else if (step.node->as<ir::If>()) {
      run_branch(step);
    } else {
      run_loop(step);
    }
  };
  if (runs_by_layer()) {
    run_layer(step.layer, work);
  } else {
    work();
  }
}

void Context::read_extents(const HostStep& step, const ir::ReadExtents& op) {
  const Tensor tensor = read(step.inputs.front());
  check_faults();
  for (size_t i = 0; i < op.symbols.size(); ++i) {
    assign(plan_, op.symbols[i], tensor.values<int64_t>()[i], plan_.layers[step.layer].name, symbols_);
  }
}

void Context::call_host(const HostStep& step, const ir::HostCall& op) {
  const std::string& name = plan_.layers[step.layer].name;
  std::vector<Tensor> inputs;
  inputs.reserve(step.inputs.size());
  for (const View& view : step.inputs) inputs.push_back(read(view));
  check_faults();
  std::vector<Tensor> results;
  try {
    results = op.function(inputs);
  } catch (const Error& error) {
    fail(error.status(), "node '{}': {}", name, error.what());
  }
  if (!std::ranges::equal(results, step.outputs, {}, &Tensor::type, &Arrival::type)) {
    fail(Status::runtime_error, "node '{}': {} did not give the {} results of the types that it declared",
         name, op.name, step.outputs.size());
  }

  for (size_t i = 0; i < results.size(); ++i) {
    const Memory block = lease(results[i].byte_size());
    deliver(step.outputs[i], {block.get(), block, results[i].shape()}, step.layer);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].size() == 0) continue;
    device_.copy(addresses_[step.outputs[i].buffer], results[i].data(), results[i].byte_size(), run_->stream);
  }
  device_.synchronize(run_->stream);
}

std::vector<Context::Held> Context::run_subgraph(const Block& block) {
  run_block(block);
  std::vector<Held> results;
  results.reserve(block.results.size());
  for (const View& view : block.results) results.push_back(hold(view));
  for (const int buffer : block.kept_buffers) leases_[buffer].reset();
  return results;
}

void Context::run_branch(const HostStep& step) {
  const bool condition = read(step.inputs.front()).bytes().front() != std::byte{0};
  check_faults();
  std::vector<Held> results = run_subgraph(step.blocks[condition ? 0 : 1]);
  for (size_t i = 0; i < results.size(); ++i) deliver(step.outputs[i], std::move(results[i]), step.layer);
}

void Context::append_row(Held& stack, int64_t& room, const Held& row, DataType type, int layer) {
  if (stack.dims.empty()) {
    stack.dims = row.dims;
    stack.dims.insert(stack.dims.begin(), 0);
  } else if (const Dims earlier(stack.dims.begin() + 1, stack.dims.end()); earlier != row.dims) {
    fail(Status::invalid_argument,
         "node '{}': iteration {} gives a row of shape {}, but earlier ones gave {}",
         plan_.layers[layer].name, stack.dims[0], row.dims, earlier);
  }
  const int64_t row_bytes = byte_size(type, element_count(row.dims));
  const int64_t used = row_bytes * stack.dims[0]++;
  if (row_bytes == 0) return;
  if (used + row_bytes > room) {
    room = 2 * (used + row_bytes);
    Memory larger = lease(room);
    if (used > 0) device_.copy(larger.get(), stack.address, used, run_->stream);
    stack.address = larger.get();
    stack.lease = std::move(larger);
  }
  device_.copy(advanced(stack.address, used), row.address, row_bytes, run_->stream);
}

void Context::run_loop(const HostStep& step) {
  static constexpr int64_t kZero = 0;
  const int64_t limit = read(step.inputs[0]).values<int64_t>().front();
  bool goes_on = read(step.inputs[1]).bytes().front() != std::byte{0};
  check_faults();

  // The first two are the iteration number and the condition.
  const size_t carried_count = step.carried.size();
  std::vector<Held> carried;
  carried.reserve(carried_count);
  for (const View& view : step.inputs) carried.push_back(hold(view));
  carried[0].lease = lease(sizeof(kZero));
  carried[0].address = carried[0].lease.get();
  device_.copy(carried[0].address, &kZero, sizeof(kZero), run_->stream);

  const Block& body = step.blocks.front();
  std::vector<Held> stacks(body.results.size() - carried_count);
  std::vector<int64_t> rooms(stacks.size());
  for (int64_t iteration = 0; iteration < limit && goes_on; ++iteration) {
    run_->callbacks->check_cancelled();
    for (size_t i = 0; i < carried_count; ++i) {
      if (i < 2) carried[i].dims = ir::evaluate(step.carried[i].shape.shape, symbols_);
      deliver(step.carried[i], std::move(carried[i]), step.layer);
    }
    carried = run_subgraph(body);
    if (!step.has_fixed_condition) goes_on = read(body.results[1]).bytes().front() != std::byte{0};
    check_faults();
    for (size_t i = 0; i < stacks.size(); ++i) {
      append_row(stacks[i], rooms[i], carried[carried_count + i], body.results[carried_count + i].type,
                 step.layer);
    }
    carried.resize(carried_count);
  }

  for (size_t i = 2; i < carried_count; ++i) deliver(step.outputs[i - 2], std::move(carried[i]), step.layer);
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Arrival& output = step.outputs[carried_count - 2 + i];
    if (stacks[i].dims.empty()) {
      // With no iteration, only the extents that were known before have a size.
      for (const int symbol : output.shape.defined_symbols) {
        if (symbol >= 0) symbols_[symbol] = std::max<int64_t>((*plan_.graph->symbols)[symbol].bounds.min, 0);
      }
      stacks[i].dims = ir::evaluate(output.shape.shape, symbols_);
      stacks[i].dims[0] = 0;
    }
    deliver(output, std::move(stacks[i]), step.layer);
  }
}

}  // namespace tenon::native
