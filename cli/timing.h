#pragma once

#include "session.h"

namespace tenon::cli {

struct Schedule {
  double warm_up_s = 0;
  /// The timed runs go on until both are reached.
  double duration_s = 0;
  int64_t min_runs = 10;
};

/// Calls `infer` through the warm-up, and then for the timed runs.
void repeat(const Schedule& schedule, const std::function<void(bool is_timed)>& infer);

/// The statistics of at least one time.
class Times {
 public:
  explicit Times(std::vector<double> milliseconds);

  size_t count() const { return ascending_.size(); }
  double min() const { return ascending_.front(); }
  double max() const { return ascending_.back(); }
  double total() const;
  double mean() const { return total() / static_cast<double>(count()); }
  double median() const;
  /// The least time that this percentage of them does not exceed.
  double percentile(double percent) const;

 private:
  std::vector<double> ascending_;
};

/// On the host's clock, from the start of the program.
double now_ms();

struct Span {
  double start_ms = 0;
  double end_ms = 0;

  double ms() const { return end_ms - start_ms; }
};

std::vector<Span> time_calls(const Schedule& schedule, const std::function<void()>& infer);
Times times_of(const std::vector<Span>& spans);

struct LayerTimes {
  std::string name;
  Times times;
};

/// In the order of execution, from runs that launch the layers one by one.
std::vector<LayerTimes> time_layers(Session& session, const Schedule& schedule = {});

}  // namespace tenon::cli
