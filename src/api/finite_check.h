#pragma once

#include "backend/backend.h"
#include "tenon/context.h"

namespace tenon::api {

/// Looks for NaN and infinity in weights, without moving those in device memory to the host.
class FiniteCheck {
 public:
  explicit FiniteCheck(const Device& device) : device_(device) {}

  std::vector<std::string> find_non_finite(std::span<const backend::NamedWeight> weights, int max_threads);

 private:
  /// Takes out the weights whose sums are finite, which proves that their elements are.
  void clear_by_sums(std::vector<const backend::NamedWeight*>& suspects);
  Context& summing_context(DataType type);

  const Device& device_;
  std::map<DataType, Context> contexts_;
  Stream stream_;
  Buffer sums_;
};

}  // namespace tenon::api
