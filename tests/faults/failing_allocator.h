#pragma once

#include <cstdint>

/// Replaces `operator new`, and the `aligned_alloc` that gives tensors and device memory. For one thread.
namespace tenon::faults {

/// Lets `count` allocations succeed. Then the next fails, and all after it too if `is_lasting`.
void fail_after(int64_t count, bool is_lasting);
/// Whether any allocation has failed since.
bool stop_failing();
int64_t live_blocks();

}  // namespace tenon::faults
