#include "trtexec/queries.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>

namespace tenon::cli::trtexec {
namespace {

/// One moment on both clocks.
struct Origin {
  Event event;
  double host_ms = 0;
};

class Lane {
 public:
  Lane(const Engine& engine, const NamedTensors& inputs, const Load& load)
      : session_(engine, 0, inputs), device_(engine.device()), has_transfers_(load.has_transfers) {
    session_.context().set_nvtx_verbosity(load.nvtx);
    for (Event& mark : marks_) mark = device_.create_event(true);
  }

  void start() {
    const Stream& stream = session_.stream();
    if (has_transfers_) {
      device_.record(marks_[0], stream);
      session_.upload_inputs();
    }
    device_.record(marks_[1], stream);
    enqueue_.start_ms = now_ms();
    session_.context().enqueue(stream);
    enqueue_.end_ms = now_ms();
    device_.record(marks_[2], stream);
    if (has_transfers_) {
      session_.download_outputs();
      device_.record(marks_[3], stream);
    }
  }

  void finish(const Origin& origin, bool is_timed) {
    session_.context().synchronize();
    device_.synchronize(marks_[has_transfers_ ? 3 : 2]);
    if (!is_timed) {
      ++queries.warm_up_count;
      return;
    }
    // Lengths come from neighbouring events, since a time from the origin has only a float's digits.
    const double start = device_.elapsed_ms(origin.event, marks_[1]);
    const double end = start + device_.elapsed_ms(marks_[1], marks_[2]);
    const auto transfer_ms = [&](size_t mark) {
      return has_transfers_ ? device_.elapsed_ms(marks_[mark], marks_[mark + 1]) : 0;
    };
    queries.timed.push_back({{enqueue_.start_ms - origin.host_ms, enqueue_.end_ms - origin.host_ms},
                             {start - transfer_ms(0), start},
                             {start, end},
                             {end, end + transfer_ms(2)}});
  }

  Queries queries;

 private:
  Session session_;
  const Device& device_;
  const bool has_transfers_;
  /// Before the upload, before and after the enqueue, and after the download.
  std::array<Event, 4> marks_;
  Span enqueue_;
};

}  // namespace

double Queries::wall_ms() const {
  const auto end_ms = [](const Query& query) { return query.download.end_ms; };
  return end_ms(std::ranges::max(timed, {}, end_ms)) - timed.front().upload.start_ms;
}

Queries run_queries(const Engine& engine, const NamedTensors& inputs, const Load& load) {
  std::deque<Lane> lanes;
  for (int count = 0; count < load.streams; ++count) lanes.emplace_back(engine, inputs, load);
  const Origin origin{engine.device().create_event(true), now_ms()};
  engine.device().record(origin.event, {});
  engine.device().synchronize(origin.event);
  const auto drive = [&](size_t first, size_t end) {
    repeat(load.schedule, [&](bool is_timed) {
      for (size_t lane = first; lane < end; ++lane) lanes[lane].start();
      for (size_t lane = first; lane < end; ++lane) lanes[lane].finish(origin, is_timed);
    });
  };
  if (load.has_threads) {
    std::vector<std::future<void>> threads(lanes.size());
    for (size_t lane = 0; lane < lanes.size(); ++lane)
      threads[lane] = std::async(std::launch::async, drive, lane, lane + 1);
    for (std::future<void>& thread : threads) thread.get();
  } else {
    drive(0, lanes.size());
  }

  Queries all;
  for (const Lane& lane : lanes) {
    all.warm_up_count += lane.queries.warm_up_count;
    all.timed.insert(all.timed.end(), lane.queries.timed.begin(), lane.queries.timed.end());
  }
  std::ranges::sort(all.timed, {}, [](const Query& query) { return query.upload.start_ms; });
  return all;
}

}  // namespace tenon::cli::trtexec
