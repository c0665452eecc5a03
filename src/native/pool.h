#pragma once

#include <cstdint>
#include <map>

#include "native/device.h"

namespace tenon::native {

/// Blocks for what a context cannot plan ahead. A block is free again when its lease is dropped: all users
/// are in one stream order, so no wait is needed.
class Pool {
 public:
  /// A lease on a free block that is large enough, or null.
  Memory find(int64_t bytes) const;
  /// The size to allocate for add(), rounded so that a growing tensor does not need a new block every time.
  static int64_t block_size(int64_t bytes);
  Memory add(Memory block, int64_t bytes);
  /// Frees the blocks without a lease. No work may be in flight.
  void shrink();

 private:
  std::multimap<int64_t, Memory> blocks_;
};

}  // namespace tenon::native
