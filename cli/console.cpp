#include "console.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "base/os.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
bool is_progress_showing = false;

void write_line(std::ostream& stream, std::string line) {
  if (std::exchange(is_progress_showing, false)) std::cerr << kClearLine;
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' && letter != '\n'; }, '?');
  stream << line << std::endl;
}

}  // namespace

void print_result(std::string line) {
  write_line(std::cout, std::move(line));
  if (!std::cout) fail(Status::runtime_error, "cannot write to standard output");
}

void print_message(std::string line) { write_line(std::cerr, std::move(line)); }

Logger console_logger(bool is_quiet) {
  return [is_quiet](Severity severity, std::string_view message) {
    if (severity == Severity::warning) tell("warning: {}", message);
    if (severity == Severity::info && !is_quiet) tell("{}", message);
  };
}

Progress console_progress(bool is_quiet) {
  if (is_quiet) return nullptr;
  return [watch = Stopwatch(), next_s = 1.0](std::string_view phase, size_t done, size_t total) mutable {
    const double now_s = watch.seconds();
    if (now_s < next_s) return;
    const std::string line = format("{}: {}/{} ({:.0f} s)", phase, done, total, now_s);
    if (os::is_terminal()) {
      std::cerr << kClearLine << line << std::flush;
      is_progress_showing = true;
    } else {
      print_message(line);
    }
    next_s = now_s + (is_progress_showing ? 0.1 : 3);
  };
}

}  // namespace tenon::cli
