#pragma once

#include "timing.h"

namespace tenon::cli::trtexec {

/// One inference. The enqueue is on the host's clock and the rest on the device's, both from the first
/// warm-up.
struct Query {
  Span enqueue;
  Span upload;
  Span compute;
  Span download;

  double latency_ms() const { return upload.ms() + compute.ms() + download.ms(); }
};

struct Queries {
  int64_t warm_up_count = 0;
  std::vector<Query> timed;  ///< By their start.

  double wall_ms() const;
};

struct Load {
  Schedule schedule;
  int streams = 1;
  bool has_threads = false;
  bool has_transfers = true;
  Verbosity nvtx = Verbosity::layer_names_only;
};

/// Each stream has a context, with one inference in flight.
Queries run_queries(const Engine& engine, const NamedTensors& inputs, const Load& load);

}  // namespace tenon::cli::trtexec
