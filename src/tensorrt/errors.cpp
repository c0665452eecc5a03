#include "tensorrt/errors.h"

#include <utility>

#include "base/format.h"

namespace tenon::tensorrt {
namespace {

constexpr size_t kMostRecords = 8;

thread_local const Errors::Scope* innermost_scope = nullptr;

struct ProcessLogger final : nv::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (innermost_scope != nullptr) innermost_scope->log(severity, message);
  }
};

}  // namespace

nv::ILogger& process_logger() {
  // Never destroyed: TensorRT keeps it, and may log while the process ends.
  static auto* const logger = new ProcessLogger;
  return *logger;
}

Errors::Scope::Scope(Errors& errors, const Logger* logger)
    : errors_(errors), logger_(logger), outer_(std::exchange(innermost_scope, this)) {
  errors.clear();
}

Errors::Scope::~Scope() { innermost_scope = outer_; }

void Errors::Scope::log(nv::ILogger::Severity severity, const char* message) const noexcept {
  using enum nv::ILogger::Severity;
  if (severity <= kERROR) {
    errors_.reportError(nv::ErrorCode::kUNSPECIFIED_ERROR, message);
  } else if (logger_ != nullptr && *logger_) {
    try {
      // TensorRT's `info` runs to dozens of lines a build.
      (*logger_)(severity == kWARNING ? Severity::warning : Severity::verbose,
                 format("TensorRT: {}", message));
    } catch (...) {  // What a logger throws is ignored.
    }
  }
}

void Errors::raise(std::string_view doing, Status status) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string_view> reasons;
  for (const Record& record : records_) {
    reasons.emplace_back(record.description);
    if (record.code == nv::ErrorCode::kFAILED_ALLOCATION) status = Status::out_of_memory;
  }
  if (reasons.empty()) reasons.emplace_back("it gave no reason");
  if (has_overflowed_) reasons.emplace_back("and more");
  fail(status, "TensorRT failed to {}: {}", doing, join(reasons, "; "));
}

int32_t Errors::getNbErrors() const noexcept {
  const std::lock_guard lock(mutex_);
  return static_cast<int32_t>(records_.size());
}

nv::ErrorCode Errors::getErrorCode(int32_t index) const noexcept {
  const std::lock_guard lock(mutex_);
  return index >= 0 && index < std::ssize(records_) ? records_[index].code
                                                    : nv::ErrorCode::kUNSPECIFIED_ERROR;
}

Errors::ErrorDesc Errors::getErrorDesc(int32_t index) const noexcept {
  const std::lock_guard lock(mutex_);
  return index >= 0 && index < std::ssize(records_) ? records_[index].description.c_str() : "";
}

bool Errors::hasOverflowed() const noexcept {
  const std::lock_guard lock(mutex_);
  return has_overflowed_;
}

void Errors::clear() noexcept {
  const std::lock_guard lock(mutex_);
  records_.clear();
  has_overflowed_ = false;
}

bool Errors::reportError(nv::ErrorCode code, ErrorDesc description) noexcept {
  const std::lock_guard lock(mutex_);
  has_overflowed_ = records_.size() == kMostRecords;
  if (!has_overflowed_) records_.push_back({code, description});
  return false;  // TensorRT knows best whether it can go on.
}

}  // namespace tenon::tensorrt
