#include "native/layer_timer.h"

#include <algorithm>

namespace tenon::native {

void LayerTimer::restart() {
  count_ = 0;
  current_ = -1;
}

void LayerTimer::open(int layer, Stream stream) {
  if (count_ == std::ssize(spans_))
    spans_.push_back({device_.create_event(true), device_.create_event(true)});
  Span& span = spans_[count_];
  span.layer = layer;
  span.parent = current_;
  span.is_closed = false;
  current_ = count_++;
  device_.record(span.start.get(), stream);
}

void LayerTimer::close(Stream stream) {
  Span& span = spans_[current_];
  device_.record(span.stop.get(), stream);
  span.is_closed = true;
  current_ = span.parent;
}

std::vector<LayerTime> LayerTimer::times(const Plan& plan) const {
  std::vector<LayerTime> times;
  times.reserve(plan.layers.size());
  for (const Layer& layer : plan.layers) times.push_back({layer.name});
  for (const Span& span : std::span(spans_).first(count_)) {
    if (!span.is_closed) continue;
    const double milliseconds = device_.elapsed_ms(span.start.get(), span.stop.get());
    times[span.layer].milliseconds += milliseconds;
    if (span.parent >= 0) times[spans_[span.parent].layer].milliseconds -= milliseconds;
  }
  for (LayerTime& time : times) time.milliseconds = std::max(time.milliseconds, 0.0);
  return times;
}

}  // namespace tenon::native
