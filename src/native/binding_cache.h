#pragma once

#include <map>
#include <vector>

#include "native/binding.h"

namespace tenon::native {

/// A context's bindings. The least recently used go first, and captured ones never.
class BindingCache {
 public:
  struct Needs {
    int64_t arena_bytes = 0;
    int64_t live_bytes = 0;
  };

  explicit BindingCache(const CompiledPlan& compiled);

  /// The result lives until the next call.
  Binding& get(int segment, ir::SymbolValues symbols);
  /// Binds the segments of the main graph whose extents follow from the inputs', and gives what they need.
  Needs needs(ir::SymbolValues symbols);
  /// Drops all but `spared` and the captured ones.
  void clear(const Binding* spared = nullptr);
  /// Makes every prelude run again.
  void forget_preludes();

 private:
  struct Entry {
    Binding binding;
    uint64_t last_use = 0;
  };
  /// By the values of the segment's symbols, and then its index.
  using Entries = std::map<std::vector<int64_t>, Entry>;

  /// Under `key_`.
  Entries::iterator add(int segment, ir::SymbolValues symbols);
  void make_room();
  void erase(Entries::iterator entry);

  const CompiledPlan& compiled_;
  Entries entries_;
  std::vector<Entries::value_type*> latest_;  ///< Per segment.
  std::vector<int64_t> key_;
  uint64_t clock_ = 0;
};

}  // namespace tenon::native
