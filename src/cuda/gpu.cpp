#include "cuda/gpu.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::cuda {

void check(cudaError_t result, std::string_view doing) {
  if (result == cudaSuccess) return;
  // Clears a recoverable error, which the next check would otherwise report again.
  cudaGetLastError();
  fail(result == cudaErrorMemoryAllocation ? Status::out_of_memory : Status::runtime_error,
       "CUDA failed while {}: {} ({})", doing, cudaGetErrorString(result), cudaGetErrorName(result));
}

DeviceScope::DeviceScope(int ordinal) {
  check(cudaGetDevice(&previous_), "reading the current device");
  has_switched_ = previous_ != ordinal;
  // Also when it is already current: that gives a new thread the context that cuDNN and the driver look for.
  check(cudaSetDevice(ordinal), "selecting the device");
}

DeviceScope::~DeviceScope() {
  if (has_switched_) cudaSetDevice(previous_);
}

native::Memory allocate_device_memory(int64_t bytes) {
  const CaptureExemption exemption;
  void* address = nullptr;
  const cudaError_t result = cudaMalloc(&address, std::max<int64_t>(bytes, 1));
  if (result != cudaSuccess) check(result, format("allocating {} bytes of device memory", bytes));
  return {address, [](void* memory) {
            const CaptureExemption freeing;
            cudaFree(memory);
          }};
}

std::shared_ptr<CUstream_st> create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, cudaStreamDestroy};
}

std::shared_ptr<CUevent_st> create_event(bool is_timed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, is_timed ? cudaEventDefault : cudaEventDisableTiming),
        "creating an event");
  return {event, cudaEventDestroy};
}

}  // namespace tenon::cuda
