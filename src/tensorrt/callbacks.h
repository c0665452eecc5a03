#pragma once

#include <exception>
#include <mutex>

#include "backend/backend.h"
#include "tensorrt/line.h"

namespace tenon::tensorrt {

/// What TensorRT calls during one context's enqueues, passed on to the API. No exception crosses TensorRT:
/// the first is kept for finish().
class EnqueueCallbacks final : public line::OutputAllocator,
                               public line::GpuAllocator,
                               public line::DebugListener,
                               public nv::IProfiler {
 public:
  /// Memory that is aligned as TensorRT asks, which may be more strictly than the API's is.
  struct Block {
    native::Memory memory;
    void* address = nullptr;
    uint64_t bytes = 0;
  };
  /// An output whose size follows the data. TensorRT wants memory for it before it knows the shape.
  struct Output {
    Block block;
    std::optional<Dims> shape;
  };

  explicit EnqueueCallbacks(native::Device& gpu) : gpu_(gpu) {}

  void begin(backend::Callbacks& api);
  /// Throws what a callback threw.
  void finish();
  void trim() { outputs_.clear(); }

  const Output& output(const std::string& name) { return outputs_[name]; }
  const std::vector<LayerTime>& layer_times() const { return layer_times_; }

  void* output_memory(const char* name, uint64_t bytes, uint64_t alignment) noexcept override;
  void notifyShape(const char* name, const nv::Dims& dims) noexcept override;
  void* allocate(uint64_t bytes, uint64_t alignment, nv::AllocatorFlags flags) noexcept override;
  bool deallocate(void* memory) noexcept override;
  bool processDebugTensor(const void* address, nv::TensorLocation location, nv::DataType type,
                          const nv::Dims& shape, const char* name, cudaStream_t stream) override;
  void reportLayerTime(const char* name, float milliseconds) noexcept override;

 private:
  /// Whether `work` ran to its end.
  template <class Work>
  bool attempt(const Work& work) noexcept;
  Block allocate_block(uint64_t bytes, uint64_t alignment);

  native::Device& gpu_;
  /// TensorRT may call an allocator from several threads.
  std::mutex mutex_;
  backend::Callbacks* api_ = nullptr;
  std::exception_ptr failure_;
  std::map<std::string, Output, std::less<>> outputs_;
  std::map<void*, native::Memory> temporaries_;
  std::vector<LayerTime> layer_times_;
};

}  // namespace tenon::tensorrt
