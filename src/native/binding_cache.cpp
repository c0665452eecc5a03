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
    const auto found = entries_.find(key_);
    latest_[segment] = &*(found == entries_.end() ? add(segment, symbols) : found);
  }
  Entry& entry = latest_[segment]->second;
  entry.last_use = ++clock_;
  return entry.binding;
}

BindingCache::Entries::iterator BindingCache::add(int segment, ir::SymbolValues symbols) {
  const Segment& planned = compiled_.plan.segments[segment];
  Binding* previous = latest_[segment] ? &latest_[segment]->second.binding : nullptr;
  if (!previous || !previous->is_outgrown_by(compiled_.plan, symbols)) {
    Entry entry{Binding(compiled_, planned, symbols, previous)};
    make_room();
    return entries_.emplace(key_, std::move(entry)).first;
  }

  if (!previous->grow(compiled_, planned, symbols)) {
    Binding next(compiled_, planned, symbols, previous);
    const auto added = entries_.emplace(key_, Entry{std::move(next)}).first;
    erase(entries_.find(latest_[segment]->first));
    added->second.binding.is_growing = true;
    return added;
  }
  previous->is_growing = true;
  Entries::node_type node = entries_.extract(latest_[segment]->first);
  node.key().swap(key_);
  return entries_.insert(std::move(node)).position;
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
