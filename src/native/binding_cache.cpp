#include "native/binding_cache.h"

#include <algorithm>

namespace tenon::native {

BindingCache::BindingCache(const CompiledPlan& compiled)
    : compiled_(compiled), latest_(compiled.plan.segments.size()) {}

Binding& BindingCache::get(int segment, ir::SymbolValues symbols) {
  const Segment& planned = compiled_.plan.segments[segment];
  key_.clear();
  for (const int symbol : planned.symbols) key_.push_back(symbols[symbol]);
  key_.push_back(segment);
  if (!latest_[segment] || latest_[segment]->first != key_) {
    auto found = entries_.find(key_);
    if (found == entries_.end()) {
      const Binding* previous = latest_[segment] ? &latest_[segment]->second.binding : nullptr;
      Entry entry{Binding(compiled_, planned, symbols, previous)};
      make_room();
      found = entries_.emplace(key_, std::move(entry)).first;
    }
    latest_[segment] = &*found;
  }
  Entry& entry = latest_[segment]->second;
  entry.last_use = ++clock_;
  return entry.binding;
}

BindingCache::Needs BindingCache::needs(ir::SymbolValues symbols) {
  Needs most;
  for (const int segment : compiled_.plan.main.segments) {
    if (compiled_.plan.segments[segment].is_data_dependent) continue;
    const Binding& binding = get(segment, symbols);
    most = {std::max(most.arena_bytes, binding.arena_bytes()),
            std::max(most.live_bytes, binding.live_bytes())};
  }
  return most;
}

void BindingCache::make_room() {
  constexpr size_t kMostShapes = 64;
  constexpr int64_t kMostRetainedBytes = 64 << 20;
  while (true) {
    size_t count = 0;
    int64_t retained_bytes = 0;
    auto oldest = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->second.binding.is_captured) continue;
      ++count;
      retained_bytes += entry->second.binding.retained_bytes();
      if (oldest == entries_.end() || entry->second.last_use < oldest->second.last_use) oldest = entry;
    }
    if (count < kMostShapes + 4 * (latest_.size() - 1) && retained_bytes < kMostRetainedBytes) return;
    erase(oldest);
  }
}

void BindingCache::erase(Entries::iterator entry) {
  Entries::value_type*& latest = latest_[entry->first.back()];
  if (latest == &*entry) latest = nullptr;
  entries_.erase(entry);
}

void BindingCache::clear(const Binding* spared) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (!entry->second.binding.is_captured && &entry->second.binding != spared) erase(entry);
  }
}

void BindingCache::forget_preludes() {
  for (auto& [key, entry] : entries_) entry.binding.prelude_generation = 0;
}

}  // namespace tenon::native
