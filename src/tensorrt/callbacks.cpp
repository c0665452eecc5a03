#include "tensorrt/callbacks.h"

#include <algorithm>
#include <utility>

#include "base/format.h"

namespace tenon::tensorrt {

template <class Work>
bool EnqueueCallbacks::attempt(const Work& work) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    work();
    return true;
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
    return false;
  }
}

void EnqueueCallbacks::begin(backend::Callbacks& api) {
  api_ = &api;
  layer_times_.clear();
  for (auto& [name, output] : outputs_) output.shape.reset();
}

void EnqueueCallbacks::finish() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

EnqueueCallbacks::Block EnqueueCallbacks::allocate_block(uint64_t bytes, uint64_t alignment) {
  constexpr uint64_t kApiAlignment = 256;
  alignment = std::max(alignment, kApiAlignment);
  size_t space = bytes + alignment - kApiAlignment;
  Block block{api_->allocate_temporary(static_cast<int64_t>(space)), nullptr, bytes};
  void* start = block.memory.get();
  block.address = std::align(alignment, bytes, start, space);
  return block;
}

void* EnqueueCallbacks::output_memory(const char* name, uint64_t bytes, uint64_t alignment) noexcept {
  void* address = nullptr;
  attempt([&] {
    Block& block = outputs_[name].block;
    if (block.bytes < bytes) {
      block = {};
      block = allocate_block(bytes, alignment);
    }
    address = block.address;
  });
  return address;
}

void EnqueueCallbacks::notifyShape(const char* name, const nv::Dims& dims) noexcept {
  attempt([&] { outputs_[name].shape = line::from_nv(dims); });
}

void* EnqueueCallbacks::allocate(uint64_t bytes, uint64_t alignment, nv::AllocatorFlags /*flags*/) noexcept {
  void* address = nullptr;
  attempt([&] {
    if (bytes == 0) return;
    const Block block = allocate_block(bytes, alignment);
    temporaries_[block.address] = block.memory;
    address = block.address;
  });
  return address;
}

bool EnqueueCallbacks::deallocate(void* memory) noexcept {
  // Freeing waits for the work that still uses it.
  return attempt([&] { temporaries_.erase(memory); });
}

bool EnqueueCallbacks::processDebugTensor(const void* address, nv::TensorLocation location, nv::DataType type,
                                          const nv::Dims& shape, const char* name, cudaStream_t stream) {
  return attempt([&] {
    if (!api_->listens_to(name)) return;
    const Dims dims = line::from_nv(shape).value_or(Dims());
    api_->on_tensor(name, static_cast<DataType>(type), dims, [&] {
      Tensor values(static_cast<DataType>(type), dims);
      gpu_.synchronize(stream);
      if (location == nv::TensorLocation::kHOST)
        return Tensor(values.type(), dims, const_cast<void*>(address), nullptr).clone();
      gpu_.copy(values.data(), address, values.byte_size(), stream);
      gpu_.synchronize(stream);
      return values;
    });
  });
}

void EnqueueCallbacks::reportLayerTime(const char* name, float milliseconds) noexcept {
  attempt([&] { layer_times_.push_back({name, milliseconds}); });
}

}  // namespace tenon::tensorrt
