#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tenon {

/// " (did you mean 'NAME'?)" for the name that `typed` most likely misspells; empty if none is near.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

}  // namespace tenon
