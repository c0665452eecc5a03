#include "cuda/device.h"

extern "C" TENON_API void tenon_open_cuda_device(int ordinal,
                                                 std::shared_ptr<tenon::native::Device>& device) {
  device = tenon::cuda::open_device(ordinal);
}
