#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tenon/enums.h"
#include "tenon/error.h"

namespace tenon {

/// May be called from any thread. What it throws is ignored.
using Logger = std::function<void(Severity severity, std::string_view message)>;

struct ErrorRecord {
  Status code = Status::ok;
  std::string description;
};

struct ErrorRecorderSnapshot {
  bool has_recorder = false;
  int64_t error_count = 0;      ///< The records kept.
  bool has_overflowed = false;  ///< Later errors were dropped.
  std::vector<ErrorRecord> records;
};

/// Keeps the first errors thrown by the objects that it is set on. Thread-safe; copies share the records.
class TENON_API ErrorRecorder {
 public:
  explicit ErrorRecorder(int64_t capacity = 256);

  void record(Status code, std::string description) const;
  void clear() const;
  ErrorRecorderSnapshot snapshot() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tenon
