#pragma once

#include "base/format.h"
#include "tenon/logging.h"

namespace tenon::cli::trtexec {

/// With trtexec's prefix of time and level. Warnings and errors go to standard error, as trtexec's do.
void log(char level, std::string_view message);

template <class... Args>
void inform(detail::Pattern<Args...> pattern, const Args&... args) {
  log('I', tenon::format(pattern, args...));
}

template <class... Args>
void warn(detail::Pattern<Args...> pattern, const Args&... args) {
  log('W', tenon::format(pattern, args...));
}

/// Leaves errors to whoever catches them.
Logger logger(bool is_verbose);

}  // namespace tenon::cli::trtexec
