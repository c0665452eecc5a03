#include "cpu/chain.h"

#include <algorithm>

namespace tenon::cpu {

Chain::Buffer Chain::Buffer::viewed_as(View other, int64_t first_element) const {
  return {std::move(other), operand, offset + first_element * view.element_size()};
}

Chain::Buffers Chain::inputs_from(size_t first, Buffers before) const {
  for (size_t index = first; index < site_.inputs.size(); ++index) before.push_back(input(index));
  return before;
}

Chain::Buffer Chain::temporary(View view) {
  const int64_t offset = temporary_bytes_;
  temporary_bytes_ += round_up(byte_size(view.type, view.size()), 256);
  return {std::move(view), -1, offset};
}

Chain::Buffer Chain::converted(const Buffer& buffer, DataType type) {
  if (buffer.view.type == type) return buffer;
  View distinct = buffer.view;
  for (int axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = std::min<int64_t>(distinct.shape[axis], 1);
  }
  const Buffer copy = temporary(dense_like(distinct, type));
  add_copy(buffer.viewed_as(distinct), copy);
  return copy.viewed_as(broadcast_view(copy.view, buffer.view.shape));
}

Chain::Buffer Chain::result(DataType type) {
  if (type != result_.view.type) result_ = temporary(dense_like(site_.outputs[0], type));
  return result_;
}

void Chain::add(const Buffers& inputs, const Buffer& output,
                const std::function<LaunchPointer(const Site&)>& bind) {
  if (output.view.size() == 0) return;
  Site site{site_.pool, {}, {output.view}};
  for (const Buffer& buffer : inputs) site.inputs.push_back(buffer.view);
  Step& step = steps_.emplace_back(Step{bind(site), inputs});
  step.buffers.push_back(output);
  step.arguments.operands.resize(step.buffers.size());
}

void Chain::add(const Buffers& inputs, const Buffer& output, const ir::Program& program) {
  add(inputs, output, [&](const Site& site) { return bind(ir::Pointwise{program}, site); });
}

void Chain::add_copy(const Buffer& from, const Buffer& to) {
  add({from}, to, ir::copy_program(from.view.type));
}

void Chain::add_output(const Buffers& inputs, const ir::Program& program) {
  add(inputs, output(), program);
  result_ = output();
}

bool Chain::is_whole(const Step& step) const {
  int next = 0;
  const auto is_next = [&](const Buffer& buffer) { return buffer.operand == next++ && buffer.offset == 0; };
  return step.buffers.size() == site_.inputs.size() + 1 && std::ranges::all_of(step.buffers, is_next);
}

LaunchPointer Chain::finish() {
  if (result_.operand < 0) add_copy(result_, output());
  if (steps_.size() == 1 && is_whole(steps_[0])) return std::move(steps_[0].launch);
  int64_t step_bytes = 0;
  for (const Step& step : steps_) step_bytes = std::max(step_bytes, step.launch->scratch_bytes());
  auto run = [steps = std::move(steps_), step_offset = temporary_bytes_](const Arguments& outer) mutable {
    for (auto& [launch, buffers, arguments] : steps) {
      for (size_t i = 0; i < buffers.size(); ++i) {
        void* const base = buffers[i].operand < 0 ? outer.scratch : outer.operands[buffers[i].operand];
        arguments.operands[i] = advance(base, buffers[i].offset);
      }
      arguments.scratch = advance(outer.scratch, step_offset);
      arguments.fault = outer.fault;
      arguments.fault_code = outer.fault_code;
      arguments.row_ends = outer.row_ends;
      launch->run(arguments, nullptr);
    }
  };
  return make_launch(std::move(run), temporary_bytes_ + step_bytes);
}

}  // namespace tenon::cpu
