#pragma once

#include "api/engine_file.h"

namespace tenon::api {

/// The section of an engine file that holds all but the model.
std::string encode_settings(const EngineFile& file);
void decode_settings(std::string_view section, EngineFile& file);

std::string encode_timings(const TimingCacheState::Caches& caches);
TimingCacheState::Caches decode_timings(std::string_view section);

}  // namespace tenon::api
