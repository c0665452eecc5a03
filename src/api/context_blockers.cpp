#include <algorithm>

#include "api/buffer_checks.h"
#include "api/context_state.h"

namespace tenon::api {

std::vector<Error> ContextState::find_blockers() {
  std::vector<Error> blockers;
  const auto attempt = [&](const auto& check) {
    try {
      check();
    } catch (const Error& error) {
      blockers.push_back(error);
    }
  };
  if (engine->lacks_weights) {
    blockers.emplace_back(Status::not_ready,
                          format("the engine was built with stripped weights; refit all {} of them first",
                                 engine->weight_names.size()));
  }
  const backend::Resolution* resolution = nullptr;
  attempt([&] { resolution = resolve(); });
  ranges_.clear();
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const bool gets_memory_later = !is_input(index) && (slot.allocator || (is_in_run_ && !slot.is_bound));
    if (slot.is_cached && is_input(index) && !slot.has_shape) {
      blockers.emplace_back(
          Status::not_ready,
          format("the cache {} takes its shape {} from other inputs, which do not give all of it",
                 port(index).subject, inputs_[index].dims));
    }
    if (slot.is_cached || gets_memory_later) continue;
    if (slot.is_bound) {
      attempt([&] { check_slot(index, resolution); });
    } else {
      blockers.emplace_back(Status::not_ready, port(index).subject + " is not bound");
    }
  }
  if (resolution != nullptr) {
    for (const Cache& cache : caches_)
      attempt([&] { check_cache(cache, resolution->output_shapes[cache.present - engine->input_count]); });
    attempt([&] { memory.check_activations(resolution->memory_bytes); });
    if (const Buffer* shared = memory.user_memory(); shared != nullptr && resolution->memory_bytes > 0) {
      const auto begin = reinterpret_cast<uintptr_t>(shared->data);
      ranges_.push_back({begin, begin + std::min(resolution->memory_bytes, shared->byte_size), true,
                         "the activation memory"});
    }
  } else if (const Buffer* shared = memory.user_memory(); shared != nullptr && shared->data == nullptr) {
    attempt([&] { memory.check_activations(engine->profile_memory[profile_].value_or(0)); });
  }
  attempt([&] { check_overlaps(); });
  return blockers;
}

/// Checks a bound tensor's size, and notes the addresses that it takes.
void ContextState::check_slot(size_t index, const backend::Resolution* resolution) {
  const IoPort& io = port(index);
  const Buffer& buffer = slots_[index].buffer;
  const Dims& shape = is_input(index)         ? inputs_[index].dims
                      : resolution != nullptr ? resolution->output_shapes[index - engine->input_count]
                                              : io.binding.engine_shape;
  if (!is_known(shape) && resolution == nullptr) return;
  // An output whose size follows the data may take all of its buffer.
  const int64_t bytes = io.fixed_bytes    ? *io.fixed_bytes
                        : is_known(shape) ? io.binding.estimate_byte_size(shape)
                                          : buffer.byte_size;
  check_size(io.subject, buffer, bytes);
  const auto begin = reinterpret_cast<uintptr_t>(buffer.data);
  if (bytes > 0) ranges_.push_back({begin, begin + bytes, !is_input(index), io.subject});
}

void ContextState::check_overlaps() {
  std::ranges::sort(ranges_, {}, &AddressRange::begin);
  // Of the ranges so far, the one that reaches furthest, and the written one that does.
  const AddressRange* furthest = nullptr;
  const AddressRange* furthest_written = nullptr;
  for (const AddressRange& range : ranges_) {
    const AddressRange* rival = range.is_written ? furthest : furthest_written;
    if (rival != nullptr && rival->end > range.begin) {
      fail(Status::invalid_argument,
           "{} overlaps {}; give each its own memory, or use bind_cache() for a key-value cache",
           range.subject, rival->subject);
    }
    if (furthest == nullptr || range.end > furthest->end) furthest = &range;
    if (range.is_written) furthest_written = &range;
  }
}

}  // namespace tenon::api
