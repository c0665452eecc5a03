#pragma once

#include <mutex>

#include "backend/backend.h"
#include "tenon/context.h"
#include "tenon/timing_cache.h"

namespace tenon::api {

/// Looks for NaN and infinity in weights, without moving those in device memory to the host. Thread-safe.
class FiniteCheck {
 public:
  explicit FiniteCheck(const Device& device) : device_(device) {}

  std::vector<std::string> find_non_finite(std::span<const backend::NamedWeight> weights, int max_threads);

 private:
  /// The type of each weight, and the matrix that it is seen as.
  using Matrices = std::vector<std::pair<DataType, Dims>>;

  /// Sums the rows of all of them in one enqueue.
  struct Summer {
    Matrices matrices;
    Context context;
    Buffer sums;
    std::vector<int64_t> offsets;
  };

  /// Takes out the weights whose sums are finite, which proves that their elements are.
  void clear_by_sums(std::vector<const backend::NamedWeight*>& suspects);
  Summer& summer_for(const Matrices& matrices);

  const Device& device_;
  std::mutex mutex_;
  TimingCache timings_;
  /// Kept, since one refit is usually like the last.
  std::optional<Summer> summer_;
  Stream stream_;
};

}  // namespace tenon::api
