#pragma once

#include <utility>

namespace tenon::api {

/// Runs an action when its scope ends, however that happens.
template <class Action>
class OnExit {
 public:
  explicit OnExit(Action action) : action_(std::move(action)) {}
  OnExit(const OnExit&) = delete;
  ~OnExit() { action_(); }

 private:
  Action action_;
};

}  // namespace tenon::api
