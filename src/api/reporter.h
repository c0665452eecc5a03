#pragma once

#include <new>
#include <optional>

#include "base/format.h"
#include "tenon/logging.h"

namespace tenon::api {

/// Where an object's messages and errors go, besides being thrown.
struct Reporter {
  Logger logger;
  std::optional<ErrorRecorder> recorder;

  void log(Severity severity, std::string_view message) const noexcept;

  /// Runs a public call, and reports its failure on the way out.
  template <class Call>
  decltype(auto) guard(Call&& call) const {
    try {
      return call();
    } catch (const Error& error) {
      report(error);
      throw;
    } catch (const std::bad_alloc&) {
      const Error error(Status::out_of_memory, "the host is out of memory");
      report(error);
      throw Error(error);
    }
  }

 private:
  void report(const Error& error) const;
};

/// The first of the names, quoted, and how many more there are.
std::string list_names(const std::vector<std::string>& names);
/// `kind` is as in "an input of the model".
[[noreturn]] void fail_unknown_name(std::string_view name, std::string_view kind,
                                    const std::vector<std::string>& valid);

template <class Range>
std::vector<std::string> names_of(const Range& items) {
  std::vector<std::string> names;
  names.reserve(std::size(items));
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace tenon::api
