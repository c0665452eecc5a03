#include "timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "console.h"

namespace tenon::cli {
namespace {

const Stopwatch program_watch;

}  // namespace

void repeat(const Schedule& schedule, const std::function<void(bool is_timed)>& infer) {
  // The second run is where a CUDA graph is made.
  const Stopwatch warm_up;
  for (int64_t count = 0; count < 3 || warm_up.seconds() < schedule.warm_up_s; ++count) infer(false);
  const Stopwatch timed;
  for (int64_t count = 0; count < schedule.min_runs || timed.seconds() < schedule.duration_s; ++count)
    infer(true);
}

Times::Times(std::vector<double> milliseconds) : ascending_(std::move(milliseconds)) {
  std::ranges::sort(ascending_);
}

double Times::total() const { return std::reduce(ascending_.begin(), ascending_.end()); }

double Times::median() const { return (ascending_[(count() - 1) / 2] + ascending_[count() / 2]) / 2; }

double Times::percentile(double percent) const {
  const auto rank = static_cast<size_t>(std::ceil(percent * static_cast<double>(count()) / 100));
  return ascending_[std::clamp<size_t>(rank, 1, count()) - 1];
}

double now_ms() { return 1000 * program_watch.seconds(); }

std::vector<Span> time_calls(const Schedule& schedule, const std::function<void()>& infer) {
  std::vector<Span> spans;
  repeat(schedule, [&](bool is_timed) {
    const double start_ms = now_ms();
    infer();
    if (is_timed) spans.push_back({start_ms, now_ms()});
  });
  return spans;
}

Times times_of(const std::vector<Span>& spans) {
  std::vector<double> milliseconds(spans.size());
  std::ranges::transform(spans, milliseconds.begin(), &Span::ms);
  return Times(std::move(milliseconds));
}

std::vector<LayerTimes> time_layers(Session& session, const Schedule& schedule) {
  std::vector<std::string> order;
  std::map<std::string, std::vector<double>> samples;
  bool keeps = false;
  session.context().set_profiler([&](std::span<const LayerTime> times) {
    if (!keeps) return;
    for (const LayerTime& time : times) {
      std::vector<double>& of_layer = samples[time.name];
      if (of_layer.empty()) order.push_back(time.name);
      of_layer.push_back(time.milliseconds);
    }
  });
  repeat(schedule, [&](bool is_timed) {
    keeps = is_timed;
    session.enqueue_and_wait();
  });
  session.context().set_profiler(nullptr);
  std::vector<LayerTimes> layers;
  layers.reserve(order.size());
  for (const std::string& name : order) layers.push_back({name, Times(std::move(samples[name]))});
  return layers;
}

}  // namespace tenon::cli
