#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "tensorrt/line.h"

namespace tenon::tensorrt {

/// The one logger that TensorRT allows a process. It passes messages to the thread's Errors::Scope.
nv::ILogger& process_logger();

/// TensorRT's calls fail with `false` or null, and give their reasons to a recorder or the logger. This
/// collects both and throws them. It must outlive the objects that it is set on.
class Errors final : public nv::IErrorRecorder {
 public:
  /// Forgets earlier errors. While it lives, what TensorRT logs on this thread goes to `errors` and `logger`.
  class Scope {
   public:
    explicit Scope(Errors& errors, const Logger* logger = nullptr);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    void log(nv::ILogger::Severity severity, const char* message) const noexcept;

   private:
    Errors& errors_;
    const Logger* logger_;
    const Scope* outer_;
  };

  /// `doing` completes "TensorRT failed to ...". A failed allocation is `out_of_memory` whatever `status` is.
  [[noreturn]] void raise(std::string_view doing, Status status = Status::runtime_error) const;
  void check(bool has_succeeded, std::string_view doing, Status status = Status::runtime_error) const {
    if (!has_succeeded) raise(doing, status);
  }
  template <class Object>
  std::unique_ptr<Object> own(Object* object, std::string_view doing,
                              Status status = Status::runtime_error) const {
    check(object != nullptr, doing, status);
    return std::unique_ptr<Object>(object);
  }

  int32_t getNbErrors() const noexcept override;
  nv::ErrorCode getErrorCode(int32_t index) const noexcept override;
  ErrorDesc getErrorDesc(int32_t index) const noexcept override;
  bool hasOverflowed() const noexcept override;
  void clear() noexcept override;
  bool reportError(nv::ErrorCode code, ErrorDesc description) noexcept override;
  RefCount incRefCount() noexcept override { return ++references_; }
  RefCount decRefCount() noexcept override { return --references_; }

 private:
  struct Record {
    nv::ErrorCode code;
    std::string description;
  };

  mutable std::mutex mutex_;
  std::deque<Record> records_;  ///< A deque, so that adding one moves no description.
  bool has_overflowed_ = false;
  std::atomic<RefCount> references_ = 0;
};

}  // namespace tenon::tensorrt
