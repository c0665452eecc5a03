#include "console.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "base/os.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr int kRed = 31;
constexpr int kYellow = 33;
constexpr size_t kBarWidth = 24;
bool is_progress_showing = false;

void clear_progress() {
  if (std::exchange(is_progress_showing, false)) std::cerr << kClearLine;
}

void write_line(std::ostream& stream, std::string line) {
  clear_progress();
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' && letter != '\n'; }, '?');
  stream << line << '\n' << std::flush;
}

void write_labelled(std::string_view label, int colour, std::string line) {
  const char* refusal = std::getenv("NO_COLOR");
  const bool is_coloured = os::is_terminal() && (refusal == nullptr || *refusal == 0);
  clear_progress();
  std::cerr << (is_coloured ? format("\x1b[1;{}m{}:\x1b[0m ", colour, label) : format("{}: ", label));
  write_line(std::cerr, std::move(line));
}

}  // namespace

void print_error(std::string_view label, std::string line) { write_labelled(label, kRed, std::move(line)); }
void print_warning(std::string line) { write_labelled("warning", kYellow, std::move(line)); }

void print_result(std::string line) {
  write_line(std::cout, std::move(line));
  if (!std::cout) fail(Status::runtime_error, "cannot write to standard output");
}

void print_message(std::string line) { write_line(std::cerr, std::move(line)); }

Logger console_logger(bool is_quiet) {
  return [is_quiet](Severity severity, std::string_view message) {
    if (severity == Severity::warning) print_warning(std::string(message));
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
      const std::string bar(kBarWidth * std::min(done, total) / std::max<size_t>(total, 1), '#');
      std::cerr << kClearLine << format("[{:<{}}] {}", bar, kBarWidth, line) << std::flush;
      is_progress_showing = true;
    } else {
      print_message(line);
    }
    next_s = now_s + (is_progress_showing ? 0.1 : 3);
  };
}

}  // namespace tenon::cli
