#include "faults/failing_allocator.h"

#include <cstddef>
#include <new>
#include <utility>

// The linker's names for the C library's own functions.
extern "C" void* __real_aligned_alloc(size_t alignment, size_t size);
extern "C" void __real_free(void* block);

namespace tenon::faults {
namespace {

constexpr int64_t kNever = INT64_MAX;

int64_t until_failure = kNever;
bool fails_from_then_on = false;
int64_t block_count = 0;

void* allocate(size_t alignment, size_t size) {
  const int64_t left = until_failure--;
  if (left == 0 || (left < 0 && fails_from_then_on)) return nullptr;
  void* const block = __real_aligned_alloc(alignment, size);
  block_count += block != nullptr ? 1 : 0;
  return block;
}

void release(void* block) {
  block_count -= block != nullptr ? 1 : 0;
  __real_free(block);
}

}  // namespace

void fail_after(int64_t count, bool is_lasting) {
  until_failure = count;
  fails_from_then_on = is_lasting;
}

bool stop_failing() { return std::exchange(until_failure, kNever) < 0; }

int64_t live_blocks() { return block_count; }

}  // namespace tenon::faults

extern "C" void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  return tenon::faults::allocate(alignment, size);
}
extern "C" void __wrap_free(void* block) { tenon::faults::release(block); }

void* operator new(size_t size) {
  if (void* const block = tenon::faults::allocate(alignof(std::max_align_t), size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { tenon::faults::release(block); }
void operator delete(void* block, size_t /*size*/) noexcept { tenon::faults::release(block); }
