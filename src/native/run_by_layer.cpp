#include <algorithm>

#include "base/format.h"
#include "native/context.h"

namespace tenon::native {
namespace {

class NamedRange {
 public:
  NamedRange(Device& device, const std::string& name) : device_(device) { device.push_range(name); }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() { device_.pop_range(); }

 private:
  Device& device_;
};

}  // namespace

bool Context::runs_by_layer() const {
  return run_->has_listener || run_->times_layers || run_->syncs_layers || run_->nvtx == Verbosity::detailed;
}

void Context::run_by_layer(const Segment& segment, Binding& binding) {
  notify(segment, 0);
  for (const Binding::Entry& entry : binding.entries()) {
    if (entry.step.launch) {
      run_layer(plan_.steps[entry.step.index].layer,
                [&] { binding.launch(entry.call, entry.call + 1, false, run_->stream); });
    }
    notify(segment, entry.position + 1);
  }
}

void Context::run_layer(int layer, const std::function<void()>& work) {
  const auto& [name, step, node] = plan_.layers[layer];
  std::optional<NamedRange> range;
  if (run_->nvtx == Verbosity::detailed && step >= 0) {
    const View& output = plan_.steps[step].outputs.front();
    range.emplace(device_,
                  format("{}: {} {} by {}", name, output.type, ir::evaluate(output.layout.shape, symbols_),
                         compiled_.kernels[step]->tactic()));
  } else if (run_->nvtx != Verbosity::none) {
    range.emplace(device_, name);
  }

  if (run_->times_layers) timer_.open(layer, run_->stream);
  try {
    work();
    if (run_->times_layers) timer_.close(run_->stream);
    if (run_->syncs_layers) device_.synchronize(run_->stream);
  } catch (const Error& error) {
    if (step < 0) throw;
    fail(error.status(), "layer '{}' failed: {}", name, error.what());
  }
  if (run_->syncs_layers) check_faults();
}

void Context::notify(const Segment& segment, size_t position) {
  if (!run_->has_listener) return;
  const auto first = std::ranges::lower_bound(segment.observations, position, {}, &Observation::position);
  const auto last = std::ranges::upper_bound(segment.observations, position, {}, &Observation::position);
  for (const Observation& observation : std::span(first, last)) {
    const View& view = observation.view;
    for (const std::string& name : observation.value->names) {
      if (!run_->callbacks->listens_to(name)) continue;
      run_->callbacks->on_tensor(name, view.type, ir::evaluate(view.layout.shape, symbols_),
                                 [&] { return read(view); });
    }
  }
}

}  // namespace tenon::native
