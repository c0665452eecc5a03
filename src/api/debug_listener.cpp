#include <algorithm>

#include "api/listener_state.h"
#include "base/format.h"

namespace tenon {

DebugListener::DebugListener(Handler handler)
    : state_(std::make_shared<api::ListenerState>(std::move(handler))) {}
void DebugListener::detach() const { state_->detach_all(); }
DebugListenerRuntimeSnapshot DebugListener::runtime_snapshot() const { return state_->snapshot(); }

bool DebugListenerRuntimeSnapshot::real_callback_runtime() const {
  return invocation_count - in_flight_callback_count > failure_count;
}

bool DebugListenerRuntimeSnapshot::is_real_callback_runtime_proof() const {
  return real_callback_runtime() && failure_count == 0 && in_flight_callback_count == 0;
}

std::string_view DebugListenerRuntimeSnapshot::runtime_evidence_kind() const {
  return is_real_callback_runtime_proof() ? "local-callback-runtime" : "runtime-attempt";
}

namespace api {

ListenerState::ListenerState(DebugListener::Handler handler) : handler_(std::move(handler)) {
  if (!handler_) fail(Status::invalid_argument, "a debug listener needs a handler");
  static std::atomic<int64_t> last_id;
  facts_.owner_id = ++last_id;
  facts_.diagnostic = "no tensor has arrived yet";
}

int64_t ListenerState::attach() {
  const std::lock_guard lock(mutex_);
  ++facts_.attach_count;
  return generation_;
}

void ListenerState::detach(int64_t generation) {
  const std::lock_guard lock(mutex_);
  if (is_attached(generation)) ++facts_.detach_count;
}

void ListenerState::detach_all() {
  std::unique_lock lock(mutex_);
  const int64_t generation = ++generation_;
  facts_.detach_count = facts_.attach_count;
  // Handlers that detach do not wait for themselves, nor for each other.
  bool is_in_handler = false;
  for (Call& call : calls_) {
    if (call.thread == std::this_thread::get_id()) is_in_handler = call.is_detaching = true;
  }
  changed_.notify_all();
  changed_.wait(lock, [&] {
    return std::ranges::all_of(calls_, [&](const Call& call) {
      return call.generation >= generation || (is_in_handler && call.is_detaching);
    });
  });
}

void ListenerState::invoke(int64_t generation, const std::string& line, const DebugTensor& tensor) {
  std::unique_lock lock(mutex_);
  if (!is_attached(generation)) return;
  facts_.line = line;
  facts_.tensor_name = tensor.name;
  facts_.data_type = tensor.data_type;
  facts_.location = tensor.location;
  facts_.shape_dimensions = tensor.shape;
  const auto call = calls_.insert(calls_.end(), {std::this_thread::get_id(), generation});
  ++facts_.invocation_count;
  facts_.max_in_flight_callback_count = std::max(facts_.max_in_flight_callback_count, std::ssize(calls_));
  lock.unlock();

  std::exception_ptr failure;
  try {
    handler_(tensor);
  } catch (...) {
    failure = std::current_exception();
  }

  lock.lock();
  calls_.erase(call);
  changed_.notify_all();
  facts_.last_callback_succeeded = !failure;
  facts_.last_status = failure ? Status::runtime_error : Status::ok;
  facts_.diagnostic.clear();
  if (!failure) return;
  ++facts_.failure_count;
  facts_.diagnostic = format("the handler threw on '{}'", tensor.name);
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& exception) {
    if (const auto* error = dynamic_cast<const Error*>(&exception)) facts_.last_status = error->status();
    facts_.diagnostic += format(": {}", exception.what());
  } catch (...) {
    facts_.diagnostic += ": not a std::exception";
  }
}

DebugListenerRuntimeSnapshot ListenerState::snapshot() const {
  const std::lock_guard lock(mutex_);
  DebugListenerRuntimeSnapshot copy = facts_;
  copy.is_attached = copy.attach_count > copy.detach_count;
  copy.in_flight_callback_count = std::ssize(calls_);
  return copy;
}

}  // namespace api
}  // namespace tenon
