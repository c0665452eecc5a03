#include "native/weights.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/format.h"
#include "base/os.h"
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
  if (total > 0) memory_ = device.allocate(total);
  for (const auto& [buffer, offset] : offsets) addresses_[buffer] = advanced(memory_.get(), offset);

  std::vector<size_t> everything(program_.tasks.size());
  std::iota(everything.begin(), everything.end(), 0);
  run(everything, sources_);
}

Weights::Source Weights::source_of(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), tensor.data(), std::make_shared<Tensor>(tensor)};
}

std::pair<const void*, bool> Weights::origin_of(int buffer, const Sources& sources) const {
  const ir::Constant& constant = *plan_.buffers[buffer].constant;
  const void* data = constant.value.data();
  bool is_reachable = device_.traits().is_host;
  if (const auto found = sources.find(constant.weight_name);
      constant.is_refittable && found != sources.end()) {
    data = found->second.data;
    is_reachable |= found->second.is_on_device;
  }
  const int64_t alignment = std::max(byte_size(constant.value.type()), device_.traits().buffer_alignment);
  return {data, is_reachable && reinterpret_cast<uintptr_t>(data) % alignment == 0};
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
  const Memory staging = layout.bytes > 0 ? device_.allocate(layout.bytes) : nullptr;
  const auto staged_at = [&](size_t interval) { return advanced(staging.get(), layout.offsets[interval]); };
  for (size_t buffer = 0; buffer < addresses.size(); ++buffer) {
    if (!addresses[buffer]) addresses[buffer] = staged_at(buffer);
  }

  std::vector<Call> calls(tasks.size());
  std::vector<std::unique_ptr<Sequence>> sequences;
  is_torn_ = true;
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
    // What has been folded or packed need not stay resident too.
    for (const int buffer : task.reads) {
      if (const ir::Constant* constant = plan_.buffers[buffer].constant)
        os::release_file_pages(constant->value.bytes());
    }
  }
  device_.synchronize(stream_.get());
  faults_.check();
  is_torn_ = false;
}

void Weights::expect_whole() const {
  if (is_torn_)
    fail(Status::invalid_state,
         "a refit failed part of the way and could not be undone; refit the engine again");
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

/// The sources after a refit. Host values are copied at once, and device values get a place on the device.
Weights::Sources Weights::with_room_for(std::span<const backend::NamedWeight> weights) const {
  Sources sources = sources_;
  std::vector<Source*> moving;
  int64_t moving_bytes = 0;
  for (const auto& [name, values] : weights) {
    const int64_t bytes = source_named(name).bytes();
    if (values.buffer.byte_size < bytes) {
      fail(Status::buffer_too_small, "weight '{}' needs {} bytes, but {} were given", name, bytes,
           values.buffer.byte_size);
    }
    Source& source = sources.at(name);
    if (device_.traits().is_host || values.buffer.location == Location::host || bytes == 0) {
      const std::span given(static_cast<const std::byte*>(values.buffer.data), bytes);
      source = source_of(Tensor::copy_of(source.type, source.shape, given));
    } else if (!source.is_on_device) {
      moving.push_back(&source);
      moving_bytes += aligned_size(bytes);
    }
  }
  const Memory block = moving.empty() ? nullptr : device_.allocate(moving_bytes);
  void* next = block.get();
  for (Source* source : moving) {
    *source = {source->type, source->shape, next, block, true};
    next = advanced(next, aligned_size(source->bytes()));
  }
  return sources;
}

void Weights::refit(std::span<const backend::NamedWeight> weights) {
  Sources kept = with_room_for(weights);
  // The replay reads the caller's device memory, so that the old values stay until it has succeeded.
  Sources given = kept;
  std::set<std::string_view> names;
  for (const auto& [name, values] : weights) {
    names.insert(name);
    if (Source& source = given.at(name); source.is_on_device) source.data = values.buffer.data;
  }
  std::vector<bool> has_changed(addresses_.size());
  for (size_t buffer = 0; buffer < plan_.buffers.size(); ++buffer) {
    const ir::Constant* constant = plan_.buffers[buffer].constant;
    has_changed[buffer] =
        constant && constant->is_refittable && (is_torn_ || names.contains(constant->weight_name));
  }
  const std::vector<size_t> tasks = program_.downstream_of(std::move(has_changed));
  try {
    run(tasks, given);
  } catch (...) {
    if (is_torn_) run(tasks, sources_);
    throw;
  }
  ++generation_;

  for (const auto& [name, values] : weights) {
    const Source& source = kept.at(name);
    if (source.is_on_device)
      device_.copy(advanced(source.data, 0), values.buffer.data, source.bytes(), stream_.get());
  }
  device_.synchronize(stream_.get());
  sources_ = std::move(kept);
}

}  // namespace tenon::native
