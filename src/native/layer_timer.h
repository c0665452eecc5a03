#pragma once

#include <vector>

#include "native/device.h"
#include "native/plan.h"
#include "tenon/layer.h"

namespace tenon::native {

/// Times layers with the device's events. A loop or branch is charged only what its layers are not.
class LayerTimer {
 public:
  explicit LayerTimer(Device& device) : device_(device) {}

  void restart();
  void open(int layer, Stream stream);
  void close(Stream stream);
  /// One per layer of the plan, summed over iterations. The work must have finished.
  std::vector<LayerTime> times(const Plan& plan) const;

 private:
  struct Span {
    std::shared_ptr<void> start;
    std::shared_ptr<void> stop;
    int layer = 0;
    int parent = -1;
    bool is_closed = false;
  };

  Device& device_;
  std::vector<Span> spans_;  ///< Beyond `count_`, kept for their events.
  int count_ = 0;
  int current_ = -1;
};

}  // namespace tenon::native
