#pragma once

#include "api/engine_state.h"
#include "tenon/context.h"

namespace tenon::api {

/// The device memory that one context allocates, and its activation memory whoever allocated it.
class ContextMemory {
 public:
  ContextMemory(const EngineState& engine, const RuntimeConfig& config, WorkTracker& work);

  /// Counted against the limit until it is freed.
  native::Memory allocate(int64_t bytes);
  int64_t allocated_bytes() const { return *allocated_; }
  /// Makes `block` hold at least `bytes`, with room to spare if it has grown before. Its content is lost.
  void grow(Buffer& block, int64_t bytes);

  /// Holds what the strategy asks for under this profile, and no more.
  void reserve_for(int profile);
  void set_user_memory(const Buffer& memory);
  /// Throws if activations() cannot succeed.
  void check_activations(int64_t bytes) const;
  void* activations(int64_t bytes, bool is_capturing);
  /// The caller's buffer under `user_managed`, else null.
  const Buffer* user_memory() const { return is_user_managed() ? &activations_ : nullptr; }

 private:
  bool is_user_managed() const { return config_.allocation_strategy == AllocationStrategy::user_managed; }
  bool fits(int64_t more_bytes) const;
  void release_activations(bool may_wait);

  const EngineState& engine_;
  const RuntimeConfig config_;
  WorkTracker& work_;
  std::shared_ptr<int64_t> allocated_ = std::make_shared<int64_t>(0);
  Buffer activations_;
  /// A caller's graph holds the address of activations_, and may be launched as long as the context lives.
  bool is_captured_ = false;
  std::vector<Buffer> retired_;
};

}  // namespace tenon::api
