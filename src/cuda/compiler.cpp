#include "cuda/compiler.h"

#include <nvrtc.h>

#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/format.h"
#include "base/os.h"

namespace tenon::cuda {
namespace {

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(Status::runtime_error, "NVRTC failed: {}", nvrtcGetErrorString(result));
}

const std::string& common_source() {
  static const std::string source =
      std::string(embedded_source("scalar_math")).append(embedded_source("prelude"));
  return source;
}

std::string compile_source(const Function& function, const Gpu& gpu) {
  const std::string source =
      format("#define KERNEL_NAME {}\n{}{}", function.name, common_source(), function.source);
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const std::string architecture =
      format("--gpu-architecture=sm_{}{}", gpu.capability, gpu.is_hopper() ? "a" : "");
  const char* options[] = {architecture.c_str(), "--std=c++20", "--device-as-default-execution-space",
                           "--disable-warnings", "--minimal"};
  size_t size = 0;
  if (nvrtcCompileProgram(program, std::size(options), options) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    fail(Status::runtime_error, "NVRTC could not compile the kernel {} for sm_{}:\n{}", function.name,
         gpu.capability, log.c_str());
  }
  check(nvrtcGetCUBINSize(program, &size));
  std::string binary(size, '\0');
  check(nvrtcGetCUBIN(program, binary.data()));
  return binary;
}

// A process that builds several engines meets the same kernels again.
std::string compile_once(const Function& function, const Gpu& gpu) {
  constexpr size_t kMaxKept = 1024;
  static std::mutex mutex;
  static std::map<std::string, std::string> kept;
  const std::string key =
      digest(format("{} {} {} {}", gpu.capability, gpu.is_hopper(), function.name, function.source));
  std::unique_lock lock(mutex);
  if (const auto found = kept.find(key); found != kept.end()) return found->second;
  lock.unlock();
  std::string binary = compile_source(function, gpu);
  lock.lock();
  if (kept.size() == kMaxKept) kept.clear();
  return kept[key] = std::move(binary);
}

void load_binary(Function& function, const Gpu& gpu) {
  cudaLibrary_t library = nullptr;
  cuda::check(cudaLibraryLoadData(&library, function.binary.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
              "loading a kernel");
  function.library = {library, cudaLibraryUnload};
  cuda::check(cudaLibraryGetKernel(&function.kernel, library, function.name.c_str()), "finding a kernel");
  cudaFuncAttributes attributes{};
  cuda::check(cudaFuncGetAttributes(&attributes, function.kernel), "reading a kernel's attributes");
  const auto set = [&](cudaFuncAttribute attribute, int64_t value) {
    cuda::check(cudaKernelSetAttributeForDevice(function.kernel, attribute, value, gpu.ordinal),
                "configuring a kernel");
  };
  set(cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.shared_bytes_per_block - attributes.sharedSizeBytes);
  // Kernels can overlap on a multiprocessor only if they agree on how much of its cache is shared memory.
  if (gpu.is_hopper()) set(cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
}

}  // namespace

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::shared_ptr<const Function> Compiler::request(const std::string& name, std::string source) {
  static const std::string common = digest(common_source());
  const std::string key = "code/" + digest(common + name + source);
  std::shared_ptr<Function>& function = functions_[key];
  if (!function) {
    function = std::make_shared<Function>(Function{name, std::move(source)});
    if (const auto saved = cache_.find(key); saved != cache_.end()) function->binary = saved->second;
  }
  return function;
}

void Compiler::compile(const native::CompileOptions& options) {
  std::vector<Function*> pending;
  for (const auto& [key, function] : functions_) {
    if (function->binary.empty()) pending.push_back(function.get());
  }
  std::atomic<size_t> next = 0;
  const auto work = [&](bool reports) {
    try {
      for (size_t i = next++; i < pending.size(); i = next++) {
        if (reports && options.progress) options.progress("compiling kernels", i, pending.size());
        pending[i]->binary = compile_once(*pending[i], gpu_);
      }
    } catch (...) {
      next = pending.size();
      throw;
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min<size_t>(os::usable_cpu_count(), pending.size())) {
    workers.push_back(std::async(std::launch::async, work, false));
  }
  work(true);
  for (std::future<void>& worker : workers) worker.get();
}

void Compiler::load(const native::CompileOptions& options) {
  compile(options);
  for (const auto& [key, function] : functions_) {
    if (function->kernel == nullptr) load_binary(*function, gpu_);
  }
}

void Compiler::save_used() const {
  for (const auto& [key, function] : functions_) {
    if (function.use_count() > 1) cache_.try_emplace(key, function->binary);
  }
}

}  // namespace tenon::cuda
