// Errors, ownership and reports: what all of the C API shares.
#include "c/handles.h"

#include <array>
#include <cstdio>

using namespace tenon;
using namespace tenon::c;

namespace {

// Of fixed size, so that running out of memory can be reported.
thread_local std::array<char, 8192> last_error;

}  // namespace

namespace tenon::c {

tenon_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return tenon_set_last_error(static_cast<tenon_status>(error.status()), error.what());
  } catch (const std::bad_alloc&) {
    return tenon_set_last_error(TENON_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return tenon_set_last_error(TENON_RUNTIME_ERROR, error.what());
  } catch (...) {
    return tenon_set_last_error(TENON_RUNTIME_ERROR, "an exception of unknown type");
  }
}

void check(tenon_status status) {
  if (status == TENON_OK) return;
  const bool is_known = status > TENON_OK && status <= TENON_NOT_IMPLEMENTED;
  throw Error(is_known ? static_cast<Status>(status) : Status::runtime_error, last_error.data());
}

std::shared_ptr<void> hold(tenon_user user) {
  return {user.data, [release = user.release](void* data) {
            if (release != nullptr) release(data);
          }};
}

std::optional<Backend> backend_named(const char* name) {
  return name != nullptr ? std::optional(from_string<Backend>(name)) : std::nullopt;
}

}  // namespace tenon::c

void tenon_release(void* handle) { delete static_cast<Handle*>(handle); }

const char* tenon_last_error() { return last_error.data(); }

tenon_status tenon_set_last_error(tenon_status status, const char* message) {
  if (message != last_error.data())
    std::snprintf(last_error.data(), last_error.size(), "%s", message != nullptr ? message : "");
  return status;
}

const char* tenon_version() {
  static const std::string copy(version());
  return copy.c_str();
}

const char* tenon_report_json(const tenon_report* report) {
  return report != nullptr ? report->value.json.c_str() : "null";
}

const char* tenon_report_text(const tenon_report* report) {
  return report != nullptr ? report->value.text.c_str() : "";
}

const tenon_report* tenon_report_summary(const tenon_report* report) {
  return report != nullptr ? report->value.summary.get() : nullptr;
}
