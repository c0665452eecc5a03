#include "tenon/timing_cache.h"

#include "api/engine_file.h"
#include "api/timing_cache_state.h"

namespace tenon {
namespace api {

native::KernelCache TimingCacheState::find(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = caches_.find(key);
  return found != caches_.end() ? found->second : native::KernelCache();
}

void TimingCacheState::add(const std::string& key, const native::KernelCache& cache) {
  const std::lock_guard lock(mutex_);
  caches_[key].insert(cache.begin(), cache.end());
}

TimingCacheState::Caches TimingCacheState::all() const {
  const std::lock_guard lock(mutex_);
  return caches_;
}

}  // namespace api

TimingCache::TimingCache() : state_(std::make_shared<api::TimingCacheState>()) {}

TimingCache TimingCache::load(const std::string& path) {
  TimingCache loaded;
  for (const auto& [key, cache] : api::read_timing_file(path)) loaded.state_->add(key, cache);
  return loaded;
}

void TimingCache::save(const std::string& path) const { api::write_timing_file(path, state_->all()); }

size_t TimingCache::size() const {
  size_t count = 0;
  for (const auto& [key, cache] : state_->all()) count += cache.size();
  return count;
}

}  // namespace tenon
