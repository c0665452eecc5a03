#pragma once

#include <set>

#include "api/timing_cache_state.h"
#include "base/os.h"
#include "onnx/model.h"
#include "tenon/build_options.h"

/// docs/engine-file.md describes the format.
namespace tenon::api {

struct EngineFile {
  onnx::Model model;
  BuildOptions options;   ///< Without the device number and callbacks.
  std::string cache_key;  ///< The release and device that made `cache`.
  native::KernelCache cache;
};

void write_engine_file(const std::string& path, const EngineFile& file,
                       const std::set<std::string>& stripped_weights);
/// The weights stay mapped.
EngineFile read_engine_file(const std::string& path, const os::MappedFile& mapped);
bool is_engine_file(const std::string& path);

void write_timing_file(const std::string& path, const TimingCacheState::Caches& caches);
TimingCacheState::Caches read_timing_file(const std::string& path);

}  // namespace tenon::api
