#pragma once

#include "api/reflection.h"

// Out of line, since the JSON library is slow to compile.
namespace tenon::c {

template <class T>
std::string json_text(const T& value);
std::string description_of(const Device& device);
std::string description_of(const Engine& engine);
std::string description_of(const Network& network);

/// Null gives the defaults. An unknown field or a wrong type is an error that names it.
template <class T>
T from_json(const char* text);

}  // namespace tenon::c
