#pragma once

#include "session.h"
#include "trtexec/flags.h"

namespace tenon::cli::trtexec {

/// Builds or loads the engine, and saves it if asked.
Engine make_engine(const Flags& flags);
/// Loaded from files, or generated.
NamedTensors make_inputs(const Flags& flags, const Engine& engine);

/// For each of `names` that a key matches, its value. An exact key comes before one with a `*`, and a key
/// that matches nothing is an error. `kind` is as in "an input".
std::map<std::string, std::string> assign(const Flags& flags, const std::string& flag,
                                          const std::vector<std::string>& names, std::string_view kind);
Shapes assign_shapes(const Flags& flags, const std::string& flag, const std::vector<std::string>& inputs);

}  // namespace tenon::cli::trtexec
