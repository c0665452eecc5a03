#include "tenon/error.h"

#include <array>

namespace tenon {

std::string_view to_string(Status status) {
  static constexpr std::array<std::string_view, 11> names = {"ok",
                                                             "invalid_argument",
                                                             "buffer_too_small",
                                                             "not_found",
                                                             "not_supported",
                                                             "dependency_missing",
                                                             "not_ready",
                                                             "runtime_error",
                                                             "invalid_state",
                                                             "out_of_memory",
                                                             "not_implemented"};
  return names.at(static_cast<size_t>(status));
}

}  // namespace tenon
