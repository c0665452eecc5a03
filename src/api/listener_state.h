#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "tenon/debug_listener.h"

namespace tenon::api {

/// What a DebugListener's handles and contexts share. A context attaches under the present generation, and
/// detach_all() starts a new one, so it never has to reach into a context.
class ListenerState {
 public:
  explicit ListenerState(DebugListener::Handler handler);

  int64_t attach();
  bool is_attached(int64_t generation) const { return generation == generation_; }
  void detach(int64_t generation);
  void detach_all();

  /// Does nothing once detached.
  void invoke(int64_t generation, const std::string& line, const DebugTensor& tensor);
  DebugListenerRuntimeSnapshot snapshot() const;

 private:
  struct Call {
    std::thread::id thread;
    int64_t generation = 0;
    bool is_detaching = false;
  };

  const DebugListener::Handler handler_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int64_t> generation_ = 0;
  std::list<Call> calls_;
  DebugListenerRuntimeSnapshot facts_;
};

}  // namespace tenon::api
