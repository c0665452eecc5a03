#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <string_view>

#include "native/device.h"

namespace tenon::cuda {

/// What kernels are generated for. It needs no driver, so code can be compiled for a GPU that is absent.
struct Gpu {
  int ordinal = 0;
  int capability = 90;  ///< 10 * major + minor.
  int processors = 132;
  int64_t shared_bytes_per_block = 227 << 10;

  /// Keeps to what Ampere and Ada have, so that their path can be tested and timed on a newer GPU.
  bool is_generic = false;

  bool is_hopper() const { return capability == 90 && !is_generic; }
  /// Whether a warp's tensor-core instructions take this floating type.
  bool multiplies_tiles(DataType type) const {
    return type == DataType::float16 || (type != DataType::float64 && capability >= 80);
  }
  /// Whether a kernel can start before its predecessor ends.
  bool overlaps_kernels() const { return capability >= 90 && !is_generic; }
};

inline int64_t ceil_div(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
inline int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

/// Throws unless `result` is success. `doing` completes "CUDA failed while ...".
void check(cudaError_t result, std::string_view doing);

inline cudaStream_t stream_of(native::Stream stream) { return static_cast<cudaStream_t>(stream); }

/// Makes a device current on this thread, and puts the caller's back afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_ = 0;
  bool has_switched_ = false;
};

/// Allows calls such as cudaMalloc on this thread while some stream is being captured.
class CaptureExemption {
 public:
  CaptureExemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~CaptureExemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  CaptureExemption(const CaptureExemption&) = delete;
  CaptureExemption& operator=(const CaptureExemption&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Resources of the current device.
native::Memory allocate_device_memory(int64_t bytes);
std::shared_ptr<CUstream_st> create_stream();
std::shared_ptr<CUevent_st> create_event(bool is_timed);

}  // namespace tenon::cuda
