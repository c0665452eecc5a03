#include "cuda/device.h"

#include <cublasLt.h>
#include <cudnn.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdlib>

#include "base/format.h"
#include "cuda/sequence.h"
#include "cuda/tuner.h"

namespace tenon::cuda {
namespace {

constexpr int kOldestCapability = 75;

std::string cuda_version(int number) { return format("{}.{}", number / 1000, number % 1000 / 10); }
std::string library_version(size_t number) {
  return format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "reading the device's properties");
  return value;
}

native::DeviceTraits traits_of(const Gpu& gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu.ordinal), "reading the device's properties");
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "reading the driver's version");
  int nvrtc_major = 0;
  int nvrtc_minor = 0;
  nvrtcVersion(&nvrtc_major, &nvrtc_minor);
  native::DeviceTraits traits{.name = properties.name,
                              .versions = {{"driver's CUDA", cuda_version(driver)},
                                           {"CUDA runtime", cuda_version(CUDART_VERSION)},
                                           {"NVRTC", format("{}.{}", nvrtc_major, nvrtc_minor)},
                                           {"cuBLASLt", library_version(cublasLtGetVersion())},
                                           {"cuDNN", library_version(cudnnGetVersion())}},
                              .is_host = false,
                              .packs_weights = false,
                              .has_float16 = true,
                              .has_bfloat16 = gpu.capability >= 80,
                              .has_float8 = gpu.is_hopper(),
                              .buffer_alignment = 16,
                              .max_attention_head = gpu.capability >= 80 ? 256 : 128,
                              .folds_norms = gpu.is_hopper(),
                              .packs_rows = gpu.is_hopper(),
                              .takes_strided_products = gpu.is_hopper()};
  traits.cache_key = format("{} sm_{} x{} {}", traits.name, gpu.capability, gpu.processors, gpu.is_generic);
  for (const auto& [library, version] : traits.versions) traits.cache_key += " " + version;
  return traits;
}

cudaEvent_t event_of(native::Event event) { return static_cast<cudaEvent_t>(event); }

class CudaDevice final : public native::Device {
 public:
  explicit CudaDevice(const Gpu& gpu) : gpu_(gpu), traits_(traits_of(gpu)) {}

  const native::DeviceTraits& traits() const override { return traits_; }

  std::vector<KernelPointer> compile(std::span<const KernelSpec> specs, const native::CompileOptions& options,
                                     native::KernelCache& cache) override {
    const DeviceScope scope(gpu_.ordinal);
    const CaptureExemption exemption;
    Compiler compiler(gpu_, cache);
    Toolbox toolbox{gpu_, compiler, options, cublas_, cudnn_};
    return compile_tuned(specs, toolbox, cache);
  }

  std::unique_ptr<native::Sequence> create_sequence(bool is_reused) override {
    return cuda::create_sequence(gpu_.ordinal, is_reused);
  }

  std::unique_ptr<native::Sequence> create_changing_sequence() override { return create_sequence(true); }

  native::Memory allocate(int64_t bytes) override {
    const DeviceScope scope(gpu_.ordinal);
    return allocate_device_memory(bytes);
  }

  native::Memory allocate_pinned(int64_t bytes) override {
    const DeviceScope scope(gpu_.ordinal);
    const CaptureExemption exemption;
    void* address = nullptr;
    check(cudaHostAlloc(&address, std::max<int64_t>(bytes, 1), cudaHostAllocPortable | cudaHostAllocMapped),
          "allocating pinned memory");
    return {address, [](void* memory) {
              const CaptureExemption freeing;
              cudaFreeHost(memory);
            }};
  }

  bool can_access(const void* address) const override {
    const DeviceScope scope(gpu_.ordinal);
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
    return attributes.devicePointer == address &&
           (attributes.type != cudaMemoryTypeDevice || attributes.device == gpu_.ordinal);
  }

  void copy(void* to, const void* from, int64_t bytes, native::Stream stream) override {
    if (bytes == 0) return;
    const DeviceScope scope(gpu_.ordinal);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(stream)), "copying memory");
  }

  std::shared_ptr<void> create_stream() override {
    const DeviceScope scope(gpu_.ordinal);
    return cuda::create_stream();
  }

  void synchronize(native::Stream stream) override {
    const DeviceScope scope(gpu_.ordinal);
    check(cudaStreamSynchronize(stream_of(stream)), "waiting for a stream");
  }

  bool is_capturing(native::Stream stream) const override {
    const DeviceScope scope(gpu_.ordinal);
    return cuda::is_capturing(stream);
  }

  std::shared_ptr<void> create_event(bool is_timed) override {
    const DeviceScope scope(gpu_.ordinal);
    return cuda::create_event(is_timed);
  }

  void record(native::Event event, native::Stream stream) override {
    const DeviceScope scope(gpu_.ordinal);
    check(cudaEventRecord(event_of(event), stream_of(stream)), "recording an event");
  }

  void wait(native::Stream stream, native::Event event) override {
    const DeviceScope scope(gpu_.ordinal);
    check(cudaStreamWaitEvent(stream_of(stream), event_of(event)), "ordering two streams");
  }

  void synchronize_event(native::Event event) override {
    check(cudaEventSynchronize(event_of(event)), "waiting for an event");
  }

  bool has_fired(native::Event event) const override {
    const cudaError_t result = cudaEventQuery(event_of(event));
    if (result != cudaErrorNotReady) check(result, "asking about an event");
    return result == cudaSuccess;
  }

  double elapsed_ms(native::Event start, native::Event stop) const override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, event_of(start), event_of(stop)), "reading a time");
    return milliseconds;
  }

  void persist_in_cache(native::Stream stream, void* address, int64_t bytes) override {
    const DeviceScope scope(gpu_.ordinal);
    const int64_t most = std::min(attribute(cudaDevAttrMaxPersistingL2CacheSize, gpu_.ordinal),
                                  attribute(cudaDevAttrMaxAccessPolicyWindowSize, gpu_.ordinal));
    if (most == 0 && bytes > 0)
      fail(Status::not_supported, "{} cannot keep memory in its L2 cache", traits_.name);
    const auto kept = static_cast<size_t>(std::min(bytes, most));
    size_t set_aside = 0;
    check(cudaDeviceGetLimit(&set_aside, cudaLimitPersistingL2CacheSize), "reading the persisting L2 limit");
    if (kept > set_aside)
      check(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, kept), "setting L2 cache aside");
    expect_cache_windows();
    cudaStreamAttrValue value{};
    if (kept > 0)
      value.accessPolicyWindow = {address, kept, 1.0F, cudaAccessPropertyPersisting,
                                  cudaAccessPropertyStreaming};
    check(cudaStreamSetAttribute(stream_of(stream), cudaStreamAttributeAccessPolicyWindow, &value),
          "setting an L2 window");
  }

  void push_range(const std::string& name) override { nvtxRangePushA(name.c_str()); }
  void pop_range() override { nvtxRangePop(); }

 private:
  Gpu gpu_;
  native::DeviceTraits traits_;
  std::shared_ptr<Cublas> cublas_ = open_cublas();
  std::shared_ptr<Cudnn> cudnn_ = open_cudnn();
};

}  // namespace

Gpu find_gpu(int ordinal) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0)
    fail(Status::dependency_missing,
         "no NVIDIA driver was found (libcuda.so.1); install release 580 or later");
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    fail(Status::dependency_missing, "CUDA {} cannot start on a driver for CUDA {}: {}",
         cuda_version(CUDART_VERSION), cuda_version(driver), cudaGetErrorString(result));
  }
  if (ordinal < 0 || ordinal >= count)
    fail(Status::invalid_argument, "there is no GPU number {}: this machine has {}, numbered from 0", ordinal,
         count);
  const char* const generic = std::getenv("TENON_CUDA_GENERIC");
  const Gpu gpu{ordinal,
                10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
                    attribute(cudaDevAttrComputeCapabilityMinor, ordinal),
                attribute(cudaDevAttrMultiProcessorCount, ordinal),
                attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal),
                generic != nullptr && generic == std::string_view("1")};
  if (gpu.capability < kOldestCapability) {
    fail(Status::dependency_missing,
         "GPU {} has compute capability {}.{}, and Tenon needs 7.5 (Turing) or later", ordinal,
         gpu.capability / 10, gpu.capability % 10);
  }
  return gpu;
}

std::shared_ptr<native::Device> open_device(int ordinal) {
  return std::make_shared<CudaDevice>(find_gpu(ordinal));
}

}  // namespace tenon::cuda
