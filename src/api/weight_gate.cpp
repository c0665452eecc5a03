#include "api/weight_gate.h"

#include "base/format.h"

namespace tenon::api {
namespace {

/// More than one when a callback runs another context.
thread_local int uses_on_this_thread = 0;

}  // namespace

WeightGate::Use::Use(WeightGate& gate) : gate_(gate) {
  if (gate.is_change_waiting_ && uses_on_this_thread == 0) {
    const std::lock_guard pass(gate.turnstile_);
  }
  gate.weights_.lock_shared();
  ++uses_on_this_thread;
}

WeightGate::Use::~Use() {
  --uses_on_this_thread;
  gate_.weights_.unlock_shared();
}

WeightGate::Change::Change(WeightGate& gate) : gate_(gate) {
  if (uses_on_this_thread > 0) {
    fail(Status::invalid_state,
         "a refit waits for every enqueue, so it cannot be made from the callback of one");
  }
  gate.turnstile_.lock();
  gate.is_change_waiting_ = true;
  gate.weights_.lock();
}

WeightGate::Change::~Change() {
  gate_.weights_.unlock();
  gate_.is_change_waiting_ = false;
  gate_.turnstile_.unlock();
}

}  // namespace tenon::api
