#pragma once

#include <memory>
#include <string>

#include "tenon/export.h"

namespace tenon {
namespace api {
class TimingCacheState;
}

/// The kernels that builds have compiled and chosen, which later builds need not time again. It holds no
/// weights, so any models may share one. Thread-safe; copies share it.
class TENON_API TimingCache {
 public:
  TimingCache();
  /// The file holds GPU code: trust it as you would a program.
  static TimingCache load(const std::string& path);
  /// Replaces the file in one step, or leaves it as it was.
  void save(const std::string& path) const;
  /// The number of entries, for all devices.
  size_t size() const;

  /// For the library's own use.
  api::TimingCacheState& state() const { return *state_; }

 private:
  std::shared_ptr<api::TimingCacheState> state_;
};

}  // namespace tenon
