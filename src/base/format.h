#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "tenon/error.h"
#include "tenon/tensor.h"

namespace tenon {
namespace detail {

// Out of line, so that fmt's implementation is compiled once and linked statically.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) displayed(const T& value) {
  if constexpr (!std::is_arithmetic_v<T> && requires { to_string(value); }) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <class... Args>
using Pattern = fmt::format_string<decltype(displayed(std::declval<const Args&>()))...>;

}  // namespace detail

/// fmt::format that also takes anything with a to_string(): types, shapes, enumerations.
template <class... Args>
std::string format(detail::Pattern<Args...> pattern, const Args&... args) {
  const auto with_shown = [&](const auto&... shown) {
    return detail::format_arguments(pattern, fmt::make_format_args(shown...));
  };
  return with_shown(detail::displayed(args)...);
}

template <class... Args>
[[noreturn]] void fail(Status status, detail::Pattern<Args...> pattern, const Args&... args) {
  throw Error(status, tenon::format(pattern, args...));
}

/// The items' text with `separator` between them.
template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += tenon::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

}  // namespace tenon
