#pragma once

#include <chrono>

#include "base/format.h"
#include "tenon/build_options.h"

namespace tenon::cli {

/// Both add a newline, and replace control characters, which a model's names could drive the terminal with.
void print_result(std::string line);
void print_message(std::string line);

/// Their labels are coloured on a terminal.
void print_error(std::string_view label, std::string line);
void print_warning(std::string line);

/// A result, on standard output.
template <class... Args>
void print(detail::Pattern<Args...> pattern, const Args&... args) {
  print_result(tenon::format(pattern, args...));
}

/// A message, on standard error.
template <class... Args>
void tell(detail::Pattern<Args...> pattern, const Args&... args) {
  print_message(tenon::format(pattern, args...));
}

/// Leaves errors to whoever catches them.
Logger console_logger(bool is_quiet);
/// Silent until the work has taken a second.
Progress console_progress(bool is_quiet);

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tenon::cli
