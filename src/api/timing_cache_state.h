#pragma once

#include <mutex>

#include "native/device.h"

namespace tenon::api {

/// A kernel cache for each release and device, by EngineState's cache key.
class TimingCacheState {
 public:
  using Caches = std::map<std::string, native::KernelCache>;

  native::KernelCache find(const std::string& key) const;
  void add(const std::string& key, const native::KernelCache& cache);
  Caches all() const;

 private:
  mutable std::mutex mutex_;
  Caches caches_;
};

}  // namespace tenon::api
