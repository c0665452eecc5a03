#pragma once

#include <atomic>
#include <thread>

#include "native/device.h"
#include "tenon/device.h"

namespace tenon::api {

/// Knows where a context's last work is, to order the next after it and to wait for it. An event is recorded
/// at each enqueue only for a borrowed stream, which may be gone by the time that it is needed.
class WorkTracker {
 public:
  explicit WorkTracker(native::Device& device);

  /// These two bracket an enqueue that is not being captured.
  void order_before(const Stream& stream);
  void note_work();

  /// The caller has itself waited for the stream.
  void note_idle() { is_pending_ = false; }
  /// May run on another thread, though not beside an enqueue.
  void wait();

 private:
  bool is_borrowed() const { return stream_.handle() != nullptr && !stream_.is_owned(); }

  native::Device& device_;
  std::shared_ptr<void> done_;  ///< Null on the host, where nothing is ever in flight.
  Stream stream_;
  std::thread::id thread_;
  std::atomic<bool> is_pending_ = false;
};

}  // namespace tenon::api
