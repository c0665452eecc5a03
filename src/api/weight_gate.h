#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace tenon::api {

/// Lets any number of threads use an engine's weights, or one refit change them. A waiting refit holds new
/// users back, so that a busy engine cannot starve it.
class WeightGate {
 public:
  class Use {
   public:
    explicit Use(WeightGate& gate);
    Use(const Use&) = delete;
    ~Use();

   private:
    WeightGate& gate_;
  };

  class Change {
   public:
    /// Refused inside an enqueue's callback, where it would wait for itself.
    explicit Change(WeightGate& gate);
    Change(const Change&) = delete;
    ~Change();

   private:
    WeightGate& gate_;
  };

 private:
  std::mutex turnstile_;
  std::atomic<bool> is_change_waiting_ = false;
  std::shared_mutex weights_;
};

}  // namespace tenon::api
