#include "native/weight_program.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::native {
namespace {

using Task = WeightProgram::Task;

std::vector<int> buffers_of(const std::vector<View>& views) {
  std::vector<int> buffers(views.size());
  std::ranges::transform(views, buffers.begin(), &View::buffer);
  return buffers;
}

class Orderer {
 public:
  explicit Orderer(const Plan& plan)
      : plan_(plan),
        writers_(plan.buffers.size()),
        is_uploaded_(plan.buffers.size()),
        is_added_(plan.steps.size()) {
    for (const Storage& buffer : plan.buffers) {
      program.bytes.push_back(buffer.phase == Phase::load ? buffer.bytes.evaluate({}) : 0);
    }
    program.is_kept.resize(plan.buffers.size());
    for (int index = 0; index < std::ssize(plan.steps); ++index) {
      for (const View& view : plan.steps[index].outputs) writers_[view.buffer].push_back(index);
    }
  }

  void keep(int buffer) {
    make(buffer, static_cast<int>(plan_.steps.size()));
    program.is_kept[buffer] = true;
  }

  void pack(int step, const Packing& packing) {
    const int source = plan_.steps[step].inputs[packing.input].buffer;
    const int target = static_cast<int>(program.bytes.size());
    make(source, step);
    program.bytes.push_back(packing.bytes);
    program.is_kept.push_back(true);
    program.packed[{step, packing.input}] = target;
    program.tasks.push_back({Task::Kind::pack, step, packing.input, {source}, {target}});
  }

  WeightProgram program;

 private:
  /// Adds whatever writes the buffer before step `reader`.
  void make(int buffer, int reader) {
    std::vector<int> steps;
    for (std::vector<std::pair<int, int>> wanted{{buffer, reader}}; !wanted.empty();) {
      const auto [next, before] = wanted.back();
      wanted.pop_back();
      for (const int index : writers_[next]) {
        if (index >= before || is_added_[index]) continue;
        is_added_[index] = true;
        steps.push_back(index);
        for (const View& input : plan_.steps[index].inputs) wanted.emplace_back(input.buffer, index);
      }
    }
    std::ranges::sort(steps);
    for (const int index : steps) {
      const Step& step = plan_.steps[index];
      for (const View& input : step.inputs) upload(input.buffer);
      program.tasks.push_back(
          {Task::Kind::step, index, 0, buffers_of(step.inputs), buffers_of(step.outputs)});
    }
    upload(buffer);
  }

  void upload(int buffer) {
    if (!plan_.buffers[buffer].constant || is_uploaded_[buffer]) return;
    is_uploaded_[buffer] = true;
    program.tasks.push_back({.kind = Task::Kind::upload, .writes = {buffer}});
  }

  const Plan& plan_;
  std::vector<std::vector<int>> writers_;
  std::vector<bool> is_uploaded_;
  std::vector<bool> is_added_;
};

bool has_any(const std::vector<int>& buffers, const std::vector<bool>& marks) {
  return std::ranges::any_of(buffers, [&](int buffer) { return marks[buffer]; });
}

/// A few bytes of a model can describe a constant that would take all memory, or hours, to compute.
void limit_computed_constants(const Plan& plan) {
  int64_t stored_bits = 0;
  for (const Storage& buffer : plan.buffers)
    stored_bits += buffer.constant ? 8 * buffer.constant->value.byte_size() : 0;
  const int64_t limit = std::max(int64_t{1} << 32, stored_bits);
  for (const Step& step : plan.steps) {
    if (step.phase != Phase::load) continue;
    for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
      for (const View& view : *views) {
        const Dims dims = ir::evaluate(view.layout.shape, {});
        if (element_count(dims) <= limit) continue;
        fail(Status::not_supported, "node '{}': a constant of shape {} is above the limit of {} elements",
             join(step.node->origins, "', '"), dims, limit);
      }
    }
  }
}

}  // namespace

WeightProgram make_weight_program(const Plan& plan, const Kernels& kernels) {
  limit_computed_constants(plan);
  Orderer orderer(plan);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    if (step.phase == Phase::load) continue;
    for (const Packing& packing : kernels[index]->packings()) orderer.pack(index, packing);
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const int buffer = step.inputs[input].buffer;
      if (plan.buffers[buffer].phase == Phase::load && !orderer.program.packed.contains({index, input})) {
        orderer.keep(buffer);
      }
    }
  }
  for (const int buffer : plan.kept_weights) orderer.keep(buffer);
  return std::move(orderer.program);
}

std::vector<size_t> WeightProgram::downstream_of(std::vector<bool> has_changed) const {
  std::vector<bool> is_stale(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    const Task& task = tasks[i];
    is_stale[i] = has_any(task.kind == Task::Kind::upload ? task.writes : task.reads, has_changed);
    for (const int buffer : task.writes) has_changed[buffer] = has_changed[buffer] || is_stale[i];
  }

  // Temporaries are gone, and a buffer that is updated in place must start afresh.
  std::vector<bool> is_remade(bytes.size());
  std::vector<size_t> chosen;
  for (size_t i = tasks.size(); i-- > 0;) {
    const Task& task = tasks[i];
    if (!has_any(task.writes, is_remade) && !(is_stale[i] && has_any(task.writes, is_kept))) continue;
    chosen.push_back(i);
    for (const int buffer : task.reads) {
      if (!is_kept[buffer] || std::ranges::count(task.writes, buffer) > 0) is_remade[buffer] = true;
    }
  }
  std::ranges::reverse(chosen);
  return chosen;
}

}  // namespace tenon::native
