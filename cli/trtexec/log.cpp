#include "trtexec/log.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "console.h"

namespace tenon::cli::trtexec {

void log(char level, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", std::localtime(&now));
  std::string line = format("[{}] [{}] {}", stamp.data(), level, message);
  // A name in the model must not be able to start a line that scripts look for.
  std::ranges::replace(line, '\n', ' ');
  (level == 'W' || level == 'E' ? print_message : print_result)(std::move(line));
}

Logger logger(bool is_verbose) {
  return [is_verbose](Severity severity, std::string_view message) {
    if (severity == Severity::warning) log('W', message);
    if (severity == Severity::info) log('I', message);
    if (severity == Severity::verbose && is_verbose) log('V', message);
  };
}

}  // namespace tenon::cli::trtexec
