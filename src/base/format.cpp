#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include "base/format.h"

namespace tenon::detail {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace tenon::detail
