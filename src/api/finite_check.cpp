#include "api/finite_check.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "api/buffer_checks.h"
#include "api/values.h"
#include "tenon/engine.h"

namespace tenon::api {
namespace {

/// A row is summed by one block of a GPU, so a large weight needs many.
Dims as_matrix(int64_t count) {
  constexpr int64_t kLeastRow = 4096;
  constexpr int64_t kMostRows = 1024;
  int64_t rows = std::clamp<int64_t>(count / kLeastRow, 1, kMostRows);
  while (count % rows != 0) --rows;
  return {rows, count / rows};
}

}  // namespace

FiniteCheck::Summer& FiniteCheck::summer_for(const Matrices& matrices) {
  if (summer_ && summer_->matrices == matrices) return *summer_;
  Network network;
  network.add_weight("columns", Tensor::of<int64_t>({1}, {1}));
  std::vector<int64_t> offsets = {0};
  for (size_t index = 0; const auto& [type, shape] : matrices) {
    const std::string weight = std::to_string(index++);
    network.add_input(weight, type, shape).add_node({"ReduceSum", {weight, "columns"}, {weight + " sums"}});
    network.mark_output(weight + " sums");
    offsets.push_back(offsets.back() + round_up(byte_size(type, shape[0]), kBlockAlignment));
  }
  // TensorRT shares the cuda back end's memory, whose builds `timings_` makes quick.
  const Backend backend = device_.backend() == Backend::tensorrt ? Backend::cuda : device_.backend();
  Context context =
      build(network, {.backend = backend, .device = device_.number()}, timings_).create_context();
  const Buffer sums = device_.allocate(offsets.back());
  for (size_t index = 0; index < matrices.size(); ++index) {
    const Buffer place{static_cast<std::byte*>(sums.data) + offsets[index],
                       offsets[index + 1] - offsets[index]};
    context.bind(std::to_string(index) + " sums", {matrices[index].first, {}, place});
  }
  if (!stream_.is_owned()) stream_ = device_.create_stream();
  return summer_.emplace(Summer{matrices, std::move(context), sums, std::move(offsets)});
}

void FiniteCheck::clear_by_sums(std::vector<const backend::NamedWeight*>& suspects) {
  const int64_t alignment = device_.runtime().device().traits().buffer_alignment;
  const auto summed = std::ranges::partition(suspects, [&](const backend::NamedWeight* weight) {
    const TensorView& view = weight->values;
    return view.buffer.location == Location::host || bit_width(view.type) < 16 ||
           !is_aligned(view.buffer.data, alignment);
  });
  if (summed.empty()) return;
  Matrices matrices;
  for (const backend::NamedWeight* weight : summed)
    matrices.emplace_back(weight->values.type, as_matrix(element_count(weight->values.shape)));

  const std::lock_guard lock(mutex_);
  Summer& summer = summer_for(matrices);
  for (size_t index = 0; index < summed.size(); ++index) {
    // Borrowed, so that the context does not keep the caller's memory alive.
    const Buffer& buffer = summed[index]->values.buffer;
    summer.context.bind(std::to_string(index),
                        {matrices[index].first, matrices[index].second, {buffer.data, buffer.byte_size}});
  }
  summer.context.enqueue(stream_);
  Tensor sums = device_.download({DataType::uint8, {summer.sums.byte_size}, summer.sums}, stream_);
  for (size_t index = 0; const auto& [type, shape] : matrices) {
    if (is_finite(Tensor(type, {shape[0]}, &sums.values<uint8_t>()[summer.offsets[index]], nullptr)))
      summed[index] = nullptr;
    ++index;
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
