#include "native/weights.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "native/memory_plan.h"

namespace tenon::native {
namespace {

using Task = WeightProgram::Task;

}  // namespace

Weights::Weights(Device& device, const Plan& plan, const Kernels& kernels,
                 const std::map<std::string, Tensor>& refittable)
    : device_(device),
      plan_(plan),
      kernels_(kernels),
      program_(make_weight_program(plan, kernels)),
      stream_(device.create_stream()),
      faults_(device, plan),
      addresses_(program_.bytes.size()) {
  for (const auto& [name, tensor] : refittable) sources_[name] = source_of(tensor);

  std::vector<std::pair<int, int64_t>> offsets;
  int64_t total = 0;
  for (int buffer = 0; buffer < std::ssize(addresses_); ++buffer) {
    if (!program_.is_kept[buffer]) continue;
    const ir::Constant* constant =
        buffer < std::ssize(plan.buffers) ? plan.buffers[buffer].constant : nullptr;
    if (constant && !constant->is_refittable && origin_of(buffer, sources_).second) {
      addresses_[buffer] = advanced(constant->value.data(), 0);
    } else {
      offsets.emplace_back(buffer, total);
      total += aligned_size(program_.bytes[buffer]);
    }
  }
  memory_ = device.allocate(std::max(total, kBufferAlignment));
  for (const auto& [buffer, offset] : offsets) addresses_[buffer] = advanced(memory_.get(), offset);

  std::vector<size_t> everything(program_.tasks.size());
  std::iota(everything.begin(), everything.end(), 0);
  run(everything, sources_);
  faults_.check();
}

Weights::Source Weights::source_of(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), tensor.data(), std::make_shared<Tensor>(tensor)};
}

std::pair<const void*, bool> Weights::origin_of(int buffer, const Sources& sources) const {
  const ir::Constant& constant = *plan_.buffers[buffer].constant;
  const void* data = constant.value.data();
  if (const auto found = sources.find(constant.weight_name);
      constant.is_refittable && found != sources.end()) {
    if (found->second.is_on_device) return {found->second.data, true};
    data = found->second.data;
  }
  const int64_t alignment = std::max(byte_size(constant.value.type()), device_.traits().buffer_alignment);
  return {data, device_.traits().is_host && reinterpret_cast<uintptr_t>(data) % alignment == 0};
}

void Weights::run(std::span<const size_t> tasks, const Sources& sources) {
  // The intervals are one per buffer, and then one per task for its scratch.
  std::vector<void*> addresses = addresses_;
  std::vector<Interval> intervals(addresses.size() + tasks.size());
  std::vector<BoundStep> steps(tasks.size());
  for (int time = 0; time < std::ssize(tasks); ++time) {
    const Task& task = program_.tasks[tasks[time]];
    if (task.kind == Task::Kind::upload && !program_.is_kept[task.writes[0]]) {
      const auto [data, is_usable] = origin_of(task.writes[0], sources);
      if (is_usable) addresses[task.writes[0]] = advanced(data, 0);
    } else if (task.kind == Task::Kind::step) {
      steps[time] = bind_step(plan_, kernels_, task.step, {});
      intervals[addresses.size() + time] = {steps[time].launch->scratch_bytes(), time, time};
    }
    for (const int buffer : task.writes) {
      if (!addresses[buffer] && intervals[buffer].bytes == 0)
        intervals[buffer] = {program_.bytes[buffer], time};
      intervals[buffer].last = time;
    }
    for (const int buffer : task.reads) intervals[buffer].last = time;
  }
  const MemoryPlan layout = plan_memory(intervals);
  const Memory staging = device_.allocate(std::max(layout.bytes, kBufferAlignment));
  const auto staged_at = [&](size_t interval) { return advanced(staging.get(), layout.offsets[interval]); };
  for (size_t buffer = 0; buffer < addresses.size(); ++buffer) {
    if (!addresses[buffer]) addresses[buffer] = staged_at(buffer);
  }

  std::vector<Call> calls(tasks.size());
  std::vector<std::unique_ptr<Sequence>> sequences;
  for (size_t time = 0; time < tasks.size(); ++time) {
    const Task& task = program_.tasks[tasks[time]];
    void* target = addresses[task.writes[0]];
    if (task.kind == Task::Kind::upload) {
      const void* data = origin_of(task.writes[0], sources).first;
      const int64_t bytes = program_.bytes[task.writes[0]];
      if (data != target && bytes > 0) device_.copy(target, data, bytes, stream_.get());
    } else if (task.kind == Task::Kind::pack) {
      const Place source = place_of(plan_.steps[task.step].inputs[task.input], {});
      kernels_[task.step]->pack(task.input, advanced(addresses[source.buffer], source.bytes), target,
                                stream_.get());
    } else {
      steps[time].fill(calls[time], addresses, staged_at(addresses.size() + time), faults_);
      sequences.emplace_back(device_.create_sequence(false))->run({&calls[time], 1}, true, stream_.get());
    }
  }
  device_.synchronize(stream_.get());
}

void Weights::substitute_packed(BoundStep& step) const {
  if (!step.launch) return;
  for (auto entry = program_.packed.lower_bound({step.index, 0});
       entry != program_.packed.end() && entry->first.first == step.index; ++entry) {
    step.operands[entry->first.second] = {entry->second};
  }
}

const Weights::Source& Weights::source_named(const std::string& name) const {
  const auto found = sources_.find(name);
  if (found == sources_.end()) fail(Status::not_found, "the engine has no refittable weight '{}'", name);
  return found->second;
}

Tensor Weights::read(const std::string& name) const {
  const Source& source = source_named(name);
  if (!source.is_on_device) return {source.type, source.shape, advanced(source.data, 0), source.owner};
  Tensor tensor(source.type, source.shape);
  if (tensor.size() > 0) device_.copy(tensor.data(), source.data, source.bytes(), stream_.get());
  device_.synchronize(stream_.get());
  return tensor;
}

/// The sources after a refit. New values are copied, and stay on the side that they came from.
Weights::Sources Weights::staged(std::span<const backend::NamedWeight> weights) const {
  const auto is_on_device = [&](const backend::NamedWeight& weight) {
    return !device_.traits().is_host && weight.values.buffer.location == Location::device;
  };
  int64_t device_bytes = 0;
  for (const backend::NamedWeight& weight : weights) {
    const int64_t bytes = source_named(weight.name).bytes();
    if (weight.values.buffer.byte_size < bytes) {
      fail(Status::buffer_too_small, "weight '{}' needs {} bytes, but {} were given", weight.name, bytes,
           weight.values.buffer.byte_size);
    }
    if (is_on_device(weight)) device_bytes += aligned_size(bytes);
  }

  Sources sources = sources_;
  const Memory block = device_bytes > 0 ? device_.allocate(device_bytes) : nullptr;
  void* next = block.get();
  for (const backend::NamedWeight& weight : weights) {
    Source& source = sources.at(weight.name);
    const auto* values = static_cast<const std::byte*>(weight.values.buffer.data);
    const int64_t bytes = source.bytes();
    if (is_on_device(weight) && bytes > 0) {
      device_.copy(next, values, bytes, stream_.get());
      source = {source.type, source.shape, next, block, true};
      next = advanced(next, aligned_size(bytes));
    } else {
      source = source_of(Tensor::copy_of(source.type, source.shape, {values, static_cast<size_t>(bytes)}));
    }
  }
  return sources;
}

void Weights::refit(std::span<const backend::NamedWeight> weights) {
  Sources sources = staged(weights);
  std::vector<bool> has_changed(addresses_.size());
  for (size_t buffer = 0; buffer < plan_.buffers.size(); ++buffer) {
    const ir::Constant* constant = plan_.buffers[buffer].constant;
    if (!constant || !constant->is_refittable || !sources.contains(constant->weight_name)) continue;
    has_changed[buffer] = sources.at(constant->weight_name).owner != sources_.at(constant->weight_name).owner;
  }
  const std::vector<size_t> tasks = program_.downstream_of(std::move(has_changed));
  run(tasks, sources);
  if (faults_.is_pending()) run(tasks, sources_);
  faults_.check();
  sources_ = std::move(sources);
  ++generation_;
}

}  // namespace tenon::native
