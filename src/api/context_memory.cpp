#include "api/context_memory.h"

#include <algorithm>

#include "api/buffer_checks.h"

namespace tenon::api {
namespace {

[[noreturn]] void fail_over_limit(int64_t bytes, int64_t held, int64_t limit) {
  fail(Status::out_of_memory,
       "the call needs {} bytes of device memory besides the {} in use, which passes the context's limit of "
       "{}; use "
       "smaller shapes, call trim() or raise memory_limit",
       bytes, held, limit);
}

}  // namespace

ContextMemory::ContextMemory(const EngineState& engine, const RuntimeConfig& config, WorkTracker& work)
    : engine_(engine), config_(config), work_(work) {
  to_string(config.allocation_strategy);  // Refuses a number that is no strategy.
  if (config.memory_limit && *config.memory_limit < 0) {
    fail(Status::invalid_argument, "a memory limit cannot be {} bytes", *config.memory_limit);
  }
}

bool ContextMemory::fits(int64_t more_bytes) const {
  return more_bytes <= config_.memory_limit.value_or(INT64_MAX) - *allocated_;
}

native::Memory ContextMemory::allocate(int64_t bytes) {
  if (!fits(bytes)) fail_over_limit(bytes, *allocated_, config_.memory_limit.value_or(INT64_MAX));
  native::Memory memory = engine_.native_device().allocate(std::max<int64_t>(bytes, 1));
  *allocated_ += bytes;
  return {memory.get(), [memory, bytes, allocated = allocated_](void*) { *allocated -= bytes; }};
}

void ContextMemory::grow(Buffer& block, int64_t bytes) {
  if (bytes <= block.byte_size) return;
  // Shapes that grow by one each step must not allocate each step. Under a limit, spare room could fail a
  // later call.
  const int64_t size = config_.memory_limit ? bytes : std::max(bytes, block.byte_size + block.byte_size / 4);
  if (block.owner) work_.wait();
  block = {};
  const native::Memory memory = allocate(size);
  block = {memory.get(), size, engine_.device.location(), memory};
}

void ContextMemory::release_activations(bool may_wait) {
  if (is_captured_ || !may_wait) {
    retired_.push_back(activations_);
  } else {
    work_.wait();
  }
  activations_ = {};
  is_captured_ = false;
}

void ContextMemory::reserve_for(int profile) {
  if (is_user_managed()) return;
  int64_t bytes = engine_.profile_memory[profile].value_or(0);
  if (config_.allocation_strategy == AllocationStrategy::static_) {
    for (const std::optional<int64_t>& other : engine_.profile_memory)
      bytes = std::max(bytes, other.value_or(0));
  }
  if (bytes == activations_.byte_size || is_captured_) return;
  release_activations(true);
  // A limit below the profile's needs still allows its smaller shapes.
  if (fits(bytes)) grow(activations_, bytes);
}

void ContextMemory::set_user_memory(const Buffer& memory) {
  if (!is_user_managed()) {
    fail(Status::invalid_state,
         "the context allocates its own memory ({}); create it with the user_managed strategy",
         config_.allocation_strategy);
  }
  if (memory.data != activations_.data) release_activations(true);
  check_usable("activations", memory, engine_.device, kBlockAlignment);
  activations_ = memory;
}

void ContextMemory::check_activations(int64_t bytes) const {
  if (bytes <= activations_.byte_size) return;
  if (is_user_managed()) {
    if (activations_.data != nullptr) check_size("activations", activations_, bytes);
    fail(Status::not_ready,
         "the context's memory is user-managed and not set; give set_device_memory() {} bytes", bytes);
  }
  const int64_t freed = is_captured_ ? 0 : activations_.byte_size;
  if (!fits(bytes - freed))
    fail_over_limit(bytes, *allocated_ - freed, config_.memory_limit.value_or(INT64_MAX));
}

void* ContextMemory::activations(int64_t bytes, bool is_capturing) {
  if (bytes > activations_.byte_size) {
    if (is_captured_ || is_capturing) release_activations(false);
    grow(activations_, bytes);
  }
  is_captured_ |= is_capturing;
  return activations_.data;
}

}  // namespace tenon::api
