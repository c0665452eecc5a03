#pragma once

#include "arguments.h"
#include "tenon/engine.h"

namespace tenon::cli {

using Shapes = std::map<std::string, Dims>;

/// As in "a:1x3x224x224,'b:0':1x8,c:scalar".
Shapes parse_shapes(const std::string& text);
/// Splits NAME=VALUE at the first sign.
std::pair<std::string, std::string> parse_assignment(const std::string& flag, const std::string& text);

BuildOptions build_options(const Arguments& arguments);
/// Refuses build options, which could not take effect.
Engine load_engine(const Arguments& arguments);
/// Refuses an engine, with a better message than the parser's.
Network load_network(const Arguments& arguments);
/// Loads an engine, or builds a model.
Engine open_engine(const Arguments& arguments);

}  // namespace tenon::cli
