#include "native/bound_step.h"

#include <algorithm>
#include <atomic>

#include "base/format.h"
#include "native/plan_writer.h"

namespace tenon::native {
namespace {

Operand operand_of(const View& view) {
  return {view.type, view.layout.shape, view.layout.strides, view.layout.offset};
}

bool is_empty(const Step& step, const View& view, ir::SymbolValues symbols) {
  bool has_zero = false;
  for (const ir::Extent& extent : view.layout.shape) {
    const int64_t value = extent.evaluate(symbols);
    if (value < 0) {
      fail(Status::invalid_argument, "node '{}': these input shapes would give it the shape {}",
           name_of(*step.node), ir::evaluate(view.layout.shape, symbols));
    }
    has_zero |= value == 0;
  }
  return has_zero;
}

}  // namespace

std::vector<KernelSpec> kernel_specs(const Plan& plan) {
  std::vector<KernelSpec> specs;
  for (const Step& step : plan.steps) {
    KernelSpec spec{step.layer < 0 ? name_of(*step.node) : plan.layers[step.layer].name, step.op};
    spec.has_packed_rows = step.has_packed_rows;
    for (const View& view : std::span(step.inputs).first(step.operand_input_count())) {
      // A device may pack a factor that is a weight, so all of such a view must be fixed.
      const bool is_factor = ir::epilogue_of(step.op) && spec.inputs.size() == 1;
      Operand& operand = spec.inputs.emplace_back(operand_of(view));
      operand.is_weight = step.phase != Phase::load && plan.buffers[view.buffer].phase == Phase::load &&
                          (!is_factor || view.layout.is_constant());
    }
    for (const View& view : step.outputs) {
      spec.outputs.emplace_back(operand_of(view)).is_weight = step.phase == Phase::load;
    }
    specs.push_back(std::move(spec));
  }
  return specs;
}

Place place_of(const View& view, ir::SymbolValues symbols) {
  return {view.buffer, view.layout.offset.evaluate(symbols) * byte_size(view.type)};
}

Faults::Faults(Device& device, const Plan& plan)
    : plan_(plan), word_(device.allocate_pinned(sizeof(int32_t))) {
  *word() = 0;
}

bool Faults::is_pending() const { return std::atomic_ref(*word()).load(std::memory_order_relaxed) != 0; }

void Faults::check() {
  if (!is_pending()) return;
  const Step& step = plan_.steps.at(std::atomic_ref(*word()).exchange(0) - 1);
  fail(Status::runtime_error,
       "node '{}': an index is out of range for data of shape {}; check the values that reach this node",
       name_of(*step.node), step.inputs.front().layout.shape);
}

void BoundStep::fill(Call& call, std::span<void* const> addresses, void* scratch,
                     const Faults& faults) const {
  call.launch = launch.get();
  call.arguments.operands.resize(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    call.arguments.operands[i] = advanced(addresses[operands[i].buffer], operands[i].bytes);
  }
  if (row_ends)
    call.arguments.row_ends = static_cast<int32_t*>(advanced(addresses[row_ends->buffer], row_ends->bytes));
  call.arguments.scratch = scratch;
  call.arguments.fault = faults.word();
  call.arguments.fault_code = index + 1;
}

BoundStep bind_step(const Plan& plan, const Kernels& kernels, int index, ir::SymbolValues symbols) {
  const Step& step = plan.steps[index];
  BoundStep bound{index};
  if (step.cache_capacity >= 0 && symbols[step.cache_capacity] != 0) return bound;
  bool has_work = false;
  for (const View& view : step.outputs) has_work |= !is_empty(step, view, symbols);
  if (!has_work) return bound;

  bound.operands.reserve(step.inputs.size() + step.outputs.size());
  if (step.has_packed_rows) bound.row_ends = place_of(step.inputs.back(), symbols);
  for (const View& view : std::span(step.inputs).first(step.operand_input_count())) {
    bound.operands.push_back(is_empty(step, view, symbols) ? Place{view.buffer} : place_of(view, symbols));
  }
  for (const View& view : step.outputs) bound.operands.push_back(place_of(view, symbols));
  bound.launch = kernels[index]->bind(symbols);
  return bound;
}

}  // namespace tenon::native
