#include "native/binding.h"

#include <algorithm>

#include "native/shapes.h"

namespace tenon::native {
namespace {

/// The buffers that the prelude makes: small, and with no writer that reads anything else but weights.
std::vector<bool> invariant_buffers(const Plan& plan, const Segment& segment, ir::SymbolValues symbols) {
  constexpr int64_t kLargestRetained = 4 << 20;
  std::vector<bool> is_invariant(plan.buffers.size());
  if (plan.has_host_steps()) return is_invariant;
  std::vector<const Step*> steps;
  for (const int index : segment.steps) {
    if (plan.steps[index].phase != Phase::bind) continue;
    steps.push_back(&plan.steps[index]);
    for (const View& view : plan.steps[index].outputs) {
      is_invariant[view.buffer] = plan.buffers[view.buffer].bytes.evaluate(symbols) <= kLargestRetained;
    }
  }
  const auto is_fixed = [&](const View& view) {
    return is_invariant[view.buffer] || plan.buffers[view.buffer].phase == Phase::load;
  };
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (const Step* step : steps) {
      if (std::ranges::all_of(step->inputs, is_fixed) && std::ranges::all_of(step->outputs, is_fixed))
        continue;
      for (const View& view : step->outputs) {
        has_changed |= is_invariant[view.buffer];
        is_invariant[view.buffer] = false;
      }
    }
  }
  return is_invariant;
}

}  // namespace

Binding::Binding(const CompiledPlan& compiled, const Segment& segment, ir::SymbolValues symbols,
                 const Binding* previous)
    : device_(compiled.device), symbols_(symbols.begin(), symbols.end()) {
  const Plan& plan = compiled.plan;
  check_requirements(segment.requirements, symbols);
  const std::vector<bool> is_invariant = invariant_buffers(plan, segment, symbols);
  const std::vector<const BoundStep*> alike =
      previous ? previous->steps_alike(plan, symbols) : std::vector<const BoundStep*>(segment.steps.size());
  const auto is_input = [&](const View& view) { return plan.buffers[view.buffer].input_port >= 0; };
  size_t call_count = 0;
  for (const bool is_prelude : {true, false}) {
    for (size_t position = 0; position < segment.steps.size(); ++position) {
      const Step& step = plan.steps[segment.steps[position]];
      if (is_invariant[step.outputs.front().buffer] != is_prelude) continue;
      BoundStep bound = alike[position] ? *alike[position]
                                        : bind_step(plan, compiled.kernels, segment.steps[position], symbols);
      compiled.weights.substitute_packed(bound);
      const bool has_call = bound.launch != nullptr;
      entries_.push_back({position, std::move(bound), call_count});
      call_count += has_call ? 1 : 0;
      if (is_prelude) prelude_count_ = call_count;
      if (is_prelude || std::ranges::any_of(step.inputs, is_input)) input_reader_count_ = call_count;
    }
  }
  calls_.resize(call_count);
  plan_buffers(plan, is_invariant, symbols);
}

bool Binding::changes(const Step& step, ir::SymbolValues symbols) const {
  return std::ranges::any_of(step.symbols, [&](int symbol) { return symbols[symbol] != symbols_[symbol]; });
}

bool Binding::is_outgrown_by(const Plan& plan, ir::SymbolValues symbols) const {
  if (run_count != 1 || is_captured || !std::ranges::equal(symbols, symbols_, std::greater_equal()))
    return false;
  const auto stays = [&](const Entry& entry) {
    return entry.call >= prelude_count_ && entry.step.launch &&
           !changes(plan.steps[entry.step.index], symbols);
  };
  return 3 * std::ranges::count_if(entries_, stays) >= std::ssize(calls_);
}

bool Binding::grow(const CompiledPlan& compiled, const Segment& segment, ir::SymbolValues symbols) {
  const Plan& plan = compiled.plan;
  check_requirements(segment.requirements, symbols);
  const auto fits = [&](const Room& room) {
    return plan.buffers[room.buffer].bytes.evaluate(symbols) <= room.bytes;
  };
  if (!std::ranges::all_of(rooms_, fits)) return false;

  std::vector<std::pair<Entry*, BoundStep>> renewed;
  for (Entry& entry : entries_) {
    const BoundStep& old = entry.step;
    if (!changes(plan.steps[old.index], symbols)) continue;
    BoundStep bound = bind_step(plan, compiled.kernels, old.index, symbols);
    if (!bound.launch && !old.launch) continue;
    if (!bound.launch || !old.launch ||
        bound.launch->scratch_bytes() > aligned_size(old.launch->scratch_bytes()))
      return false;
    compiled.weights.substitute_packed(bound);
    renewed.emplace_back(&entry, std::move(bound));
  }
  for (auto& [entry, bound] : renewed) entry->step = std::move(bound);
  std::ranges::copy(symbols, symbols_.begin());
  runs_.clear();
  has_addresses_ = false;
  prelude_generation = 0;
  run_count = 0;
  return true;
}

std::vector<const BoundStep*> Binding::steps_alike(const Plan& plan, ir::SymbolValues symbols) const {
  std::vector<const BoundStep*> steps(entries_.size());
  for (const Entry& entry : entries_) {
    if (!changes(plan.steps[entry.step.index], symbols)) steps[entry.position] = &entry.step;
  }
  return steps;
}

void Binding::plan_buffers(const Plan& plan, const std::vector<bool>& is_invariant,
                           ir::SymbolValues symbols) {
  struct Span {
    int first = -1;
    int last = -1;
    bool is_retained = false;
  };
  std::map<int, Span> spans;
  std::vector<Interval> intervals;
  for (int time = 0; time < std::ssize(entries_); ++time) {
    const BoundStep& bound = entries_[time].step;
    const Step& step = plan.steps[bound.index];
    intervals.push_back({bound.launch ? bound.launch->scratch_bytes() : 0, time, time});
    for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
      for (const View& view : *views) {
        if (plan.buffers[view.buffer].phase == Phase::load) continue;
        Span& span = spans.try_emplace(view.buffer, Span{time}).first->second;
        span.last = time;
        span.is_retained |= is_invariant[view.buffer] && !is_invariant[step.outputs.front().buffer];
      }
    }
  }
  for (const auto& [buffer, span] : spans) {
    const Storage& storage = plan.buffers[buffer];
    if (storage.is_in_arena() && !storage.bytes.constant())
      rooms_.push_back({buffer, aligned_size(storage.bytes.evaluate(symbols))});
    if (!storage.is_in_arena()) {
      outer_buffers_.emplace_back(buffer, nullptr);
    } else if (span.is_retained) {
      retained_buffers_.push_back({buffer, retained_bytes_});
      retained_bytes_ += aligned_size(storage.bytes.evaluate(symbols));
    } else {
      arena_buffers_.push_back(buffer);
      intervals.push_back({storage.bytes.evaluate(symbols), span.first, span.last});
    }
  }
  arena_ = plan_memory(intervals);
}

void Binding::point_at(std::span<void*> addresses, void* arena, const Faults& faults, bool is_forced) {
  bool has_changed = is_forced || !has_addresses_ || arena != arena_address_;
  for (auto& [buffer, address] : outer_buffers_) {
    has_changed |= address != addresses[buffer];
    address = addresses[buffer];
  }
  if (!has_changed) return;

  ++version_;
  has_addresses_ = false;  // Until every call has them, since filling one allocates.
  arena_address_ = arena;
  for (size_t i = 0; i < arena_buffers_.size(); ++i) {
    addresses[arena_buffers_[i]] = advanced(arena, arena_.offsets[entries_.size() + i]);
  }
  for (const Place& place : retained_buffers_)
    addresses[place.buffer] = advanced(retained.get(), place.bytes);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.step.launch)
      entry.step.fill(calls_[entry.call], addresses, advanced(arena, arena_.offsets[i]), faults);
  }
  has_addresses_ = true;
}

void Binding::launch(size_t begin, size_t end, bool is_reused, Stream stream) {
  if (begin == end) return;
  Run& run = runs_[{begin, end}];
  if (!run.sequence) run.sequence = device_.create_sequence(is_reused);
  run.sequence->run(std::span(calls_).subspan(begin, end - begin), run.version != version_, stream);
  run.version = version_;
}

}  // namespace tenon::native
