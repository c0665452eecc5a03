#include "cuda/device.h"
#include "cuda/gpu.h"

extern "C" TENON_API void tenon_open_cuda_device(int ordinal,
                                                 std::shared_ptr<tenon::native::Device>& device) {
  device = tenon::cuda::open_device(ordinal);
}

/// For TensorRT, which makes its own CUDA calls on whatever device is current.
extern "C" TENON_API void tenon_with_cuda_device(int ordinal, const std::function<void()>& work) {
  const tenon::cuda::DeviceScope scope(ordinal);
  work();
}
