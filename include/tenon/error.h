#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "tenon/export.h"

namespace tenon {

enum class Status {
  ok = 0,
  invalid_argument = 1,
  buffer_too_small = 2,
  not_found = 3,
  not_supported = 4,
  dependency_missing = 5,
  not_ready = 6,
  runtime_error = 7,
  invalid_state = 8,
  out_of_memory = 9,
  not_implemented = 10,
};

TENON_API std::string_view to_string(Status status);

/// What every failure throws. The message names the node or tensor, what was expected and what was found.
class TENON_API Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace tenon
