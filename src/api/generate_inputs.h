#pragma once

#include "api/engine_state.h"

namespace tenon::api {

/// See Engine::generate_inputs().
NamedTensors generate_inputs(const EngineState& engine, const std::map<std::string, Dims>& shapes,
                             int profile);

}  // namespace tenon::api
