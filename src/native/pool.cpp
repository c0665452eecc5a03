#include "native/pool.h"

#include <algorithm>
#include <bit>

#include "native/memory_plan.h"

namespace tenon::native {

int64_t Pool::block_size(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 4);
  return step < kBufferAlignment ? aligned_size(std::max<int64_t>(bytes, 1))
                                 : (bytes + step - 1) / step * step;
}

Memory Pool::find(int64_t bytes) const {
  // A much larger block is left for the tensor that it was made for.
  const auto end = blocks_.upper_bound(2 * block_size(bytes));
  for (auto block = blocks_.lower_bound(bytes); block != end; ++block) {
    if (block->second.use_count() == 1) return block->second;
  }
  return nullptr;
}

Memory Pool::add(Memory block, int64_t bytes) {
  // Counted apart from whatever other owners the block has.
  const auto owner = std::make_shared<Memory>(std::move(block));
  return blocks_.emplace(bytes, Memory(owner, owner->get()))->second;
}

void Pool::shrink() {
  std::erase_if(blocks_, [](const auto& block) { return block.second.use_count() == 1; });
}

}  // namespace tenon::native
