#pragma once

#include <deque>
#include <set>

#include "tenon/tenon.h"

/// What the tests and the double of TensorRT share. The test program defines it, and the double finds it
/// there.
namespace tenon::rig {

/// What a plan stands for. The double runs it on Tenon's cpu back end.
struct Blueprint {
  Network network;
  /// `io_formats` goes by the network's names, and the rest by the engine's.
  BuildOptions options;
  /// The network's name for each input and output of the engine.
  std::map<std::string, std::string> ports;
  bool marks_unfused = false;
  bool is_detailed = false;
  NamedTensors refitted;
};

struct TENON_API State {
  std::deque<Blueprint> blueprints;
  /// The settings of the last build, and then of the last enqueue, as words.
  std::set<std::string> build_settings;
  std::set<std::string> enqueue_settings;
  /// Calls that fail the next time, with their name as the error.
  std::set<std::string> failing_calls;
  std::vector<std::string> plugin_libraries;
  int builds = 0;
  int live_objects = 0;
  int gpu_selections = 0;
  bool has_standard_plugins = false;
};

TENON_API State& state();
/// Fails the test unless the documented `rule` holds.
TENON_API bool require(bool holds, const char* rule);
[[noreturn]] TENON_API void unexpected(const char* call);

// The simulated GPU.
TENON_API bool is_on_device(const void* address);
/// Throws unless the range lies in one live allocation.
TENON_API std::span<std::byte> on_host(const void* address, int64_t bytes);
TENON_API bool is_capturing();
TENON_API void submit(std::function<void()> work);
TENON_API void record(void* event);
TENON_API void wait();
TENON_API std::shared_ptr<void> allocate(int64_t bytes);

}  // namespace tenon::rig
