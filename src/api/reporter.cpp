#include "api/reporter.h"

#include <algorithm>
#include <mutex>

#include "base/suggest.h"

namespace tenon {

struct ErrorRecorder::State {
  std::mutex mutex;
  int64_t capacity = 0;
  ErrorRecorderSnapshot content{.has_recorder = true};
};

ErrorRecorder::ErrorRecorder(int64_t capacity) : state_(std::make_shared<State>()) {
  state_->capacity = capacity;
}

void ErrorRecorder::record(Status code, std::string description) const {
  const std::lock_guard lock(state_->mutex);
  ErrorRecorderSnapshot& content = state_->content;
  if (content.error_count >= state_->capacity) {
    content.has_overflowed = true;
    return;
  }
  content.records.push_back({code, std::move(description)});
  ++content.error_count;
}

void ErrorRecorder::clear() const {
  const std::lock_guard lock(state_->mutex);
  state_->content = {.has_recorder = true};
}

ErrorRecorderSnapshot ErrorRecorder::snapshot() const {
  const std::lock_guard lock(state_->mutex);
  return state_->content;
}

namespace api {

void Reporter::log(Severity severity, std::string_view message) const noexcept {
  try {
    if (logger) logger(severity, message);
  } catch (...) {
    // A logger that fails has nowhere to be reported, and must not hide the error that it was given.
  }
}

void Reporter::report(const Error& error) const {
  if (recorder) recorder->record(error.status(), error.what());
  log(Severity::error, error.what());
}

std::string list_names(const std::vector<std::string>& names) {
  constexpr size_t kShown = 24;
  if (names.empty()) return "none";
  std::string text = "'" + join(std::span(names).first(std::min(names.size(), kShown)), "', '") + "'";
  if (names.size() > kShown) text += format(" and {} more", names.size() - kShown);
  return text;
}

void fail_unknown_name(std::string_view name, std::string_view kind, const std::vector<std::string>& valid) {
  fail(Status::not_found, "'{}' is not {}{}; the valid names are: {}", name, kind, suggestion(name, valid),
       list_names(valid));
}

}  // namespace api
}  // namespace tenon
