#include "api/finite_check.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "api/buffer_checks.h"
#include "api/values.h"
#include "tenon/engine.h"

namespace tenon::api {

Context& FiniteCheck::summing_context(DataType type) {
  if (const auto found = contexts_.find(type); found != contexts_.end()) return found->second;
  Network network;
  network.add_input("weight", type, {-1}).add_node({"ReduceSum", {"weight"}, {"sum"}}).mark_output("sum");
  const Engine engine = build(network, {.backend = device_.backend(), .device = device_.number()});
  return contexts_.emplace(type, engine.create_context()).first->second;
}

void FiniteCheck::clear_by_sums(std::vector<const backend::NamedWeight*>& suspects) {
  const int64_t alignment = device_.runtime().device().traits().buffer_alignment;
  const auto summed = std::ranges::partition(suspects, [&](const backend::NamedWeight* weight) {
    const TensorView& view = weight->values;
    return view.buffer.location == Location::host || bit_width(view.type) < 16 ||
           !is_aligned(view.buffer.data, alignment);
  });
  if (summed.empty()) return;
  const int64_t bytes = std::ssize(summed) * kBlockAlignment;
  if (sums_.byte_size < bytes) sums_ = device_.allocate(bytes);
  if (!stream_.is_owned()) stream_ = device_.create_stream();
  const auto slot = [](void* block, size_t index) {
    return static_cast<std::byte*>(block) + index * kBlockAlignment;
  };
  for (size_t index = 0; index < summed.size(); ++index) {
    const TensorView& view = summed[index]->values;
    Context& context = summing_context(view.type);
    context.bind("weight",
                 {view.type, {element_count(view.shape)}, {view.buffer.data, view.buffer.byte_size}});
    context.bind("sum", {view.type, {1}, {slot(sums_.data, index), kBlockAlignment}});
    context.enqueue(stream_);
  }
  Tensor sums = device_.download({DataType::uint8, {bytes}, sums_}, stream_);
  for (size_t index = 0; index < summed.size(); ++index) {
    if (is_finite(Tensor(summed[index]->values.type, {1}, slot(sums.data(), index), nullptr)))
      summed[index] = nullptr;
  }
  std::erase(suspects, nullptr);
}

std::vector<std::string> FiniteCheck::find_non_finite(std::span<const backend::NamedWeight> weights,
                                                      int max_threads) {
  std::vector<const backend::NamedWeight*> suspects;
  for (const backend::NamedWeight& weight : weights) {
    if (is_floating(weight.values.type)) suspects.push_back(&weight);
  }
  clear_by_sums(suspects);

  std::vector<Tensor> values;
  int64_t total = 0;
  for (const backend::NamedWeight* weight : suspects) {
    const TensorView& view = weight->values;
    values.push_back(view.buffer.location == Location::host
                         ? Tensor(view.type, view.shape, view.buffer.data, nullptr)
                         : device_.download(view));
    total += values.back().size();
  }
  std::atomic<size_t> next = 0;
  const auto scan = [&] {
    for (size_t index = next++; index < values.size(); index = next++) {
      if (is_finite(values[index])) suspects[index] = nullptr;
    }
  };
  {
    constexpr int64_t kElementsPerThread = 1 << 20;
    std::vector<std::jthread> others(std::min<int64_t>(max_threads - 1, total / kElementsPerThread));
    for (std::jthread& thread : others) thread = std::jthread(scan);
    scan();
  }
  std::vector<std::string> names;
  for (const backend::NamedWeight* weight : suspects) {
    if (weight != nullptr) names.push_back(weight->name);
  }
  return names;
}

}  // namespace tenon::api
