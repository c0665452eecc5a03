#include "api/work_tracker.h"

namespace tenon::api {

WorkTracker::WorkTracker(native::Device& device)
    : device_(device), done_(device.traits().is_host ? nullptr : device.create_event(false)) {}

void WorkTracker::order_before(const Stream& stream) {
  if (!done_) return;
  // cudaStreamPerThread is one handle for a different stream on each thread.
  const bool is_same =
      stream.handle() == stream_.handle() && (!is_borrowed() || thread_ == std::this_thread::get_id());
  if (is_same) return;
  if (is_pending_) {
    if (!is_borrowed()) device_.record(done_.get(), stream_.handle());
    device_.wait(stream.handle(), done_.get());
  }
  stream_ = stream;
  thread_ = std::this_thread::get_id();
}

void WorkTracker::note_work() {
  if (!done_) return;
  is_pending_ = true;
  if (is_borrowed()) device_.record(done_.get(), stream_.handle());
}

void WorkTracker::wait() {
  if (!is_pending_) return;
  if (is_borrowed()) {
    device_.synchronize_event(done_.get());
  } else {
    device_.synchronize(stream_.handle());
  }
  is_pending_ = false;
}

}  // namespace tenon::api
