#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "native/kernel.h"

namespace tenon::native {

struct DeviceTraits {
  std::string name;  ///< As in "NVIDIA H100 80GB HBM3".
  /// Names the hardware and library versions that a kernel cache is good for.
  std::string cache_key;
  /// Library and driver versions, for `doctor`.
  std::vector<std::pair<std::string, std::string>> versions;
  bool is_host = true;        ///< Its memory is the host's, and its work is done when a call returns.
  bool packs_weights = true;  ///< Weights of products may have any strides; see KernelSpec.
  bool has_float16 = false;   ///< Products run in the type, and are not just rounded to it.
  bool has_bfloat16 = false;
  bool has_float8 = false;       ///< Its products take float8 factors, which fp16 and bf16 engines then give.
  int64_t buffer_alignment = 1;  ///< What a caller's buffer must be aligned to, beyond its element size.
  int64_t max_attention_head = 256;
  /// Its products take and give row moments, so norms between them need no kernel.
  bool folds_norms = false;
  bool packs_rows = false;              ///< Its Attention follows KernelSpec::has_packed_rows.
  bool takes_strided_products = false;  ///< See KernelSpec.
};

/// Chosen tactics and compiled code: the disposable part of an engine file.
using KernelCache = std::map<std::string, std::string>;

struct CompileOptions {
  bool allows_tf32 = false;
  /// Values of all symbols to choose tactics for: each profile's opt shape first, then a few others that span
  /// the profiles. Never empty.
  std::vector<std::vector<int64_t>> tuning_points;
  /// Called on the compiling thread. It may throw to cancel.
  std::function<void(std::string_view phase, size_t done, size_t total)> progress;
};

struct Call {
  Launch* launch = nullptr;
  Arguments arguments;
};

/// Runs the calls of one segment at one set of extents: on CUDA, as a graph.
class Sequence {
 public:
  virtual ~Sequence() = default;
  /// Always gets the same launches. `has_new_arguments` is set the first time and whenever an address
  /// changed. Inside a caller's stream capture, the calls join that capture.
  virtual void run(std::span<const Call> calls, bool has_new_arguments, Stream stream) = 0;
};

/// Freed with its last owner. Freeing waits for work in flight.
using Memory = std::shared_ptr<void>;
/// A cudaEvent_t on CUDA.
using Event = void*;

/// What the native engine needs from a processor. Thread-safe, and no call leaves the caller's current CUDA
/// device changed.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceTraits& traits() const = 0;

  /// One kernel per spec. What `cache` holds is reused, and what it lacks is added.
  virtual std::vector<std::shared_ptr<const Kernel>> compile(std::span<const KernelSpec> specs,
                                                             const CompileOptions& options,
                                                             KernelCache& cache) = 0;
  /// Also the only way to run launches: a single one is a sequence with `is_reused` false.
  virtual std::unique_ptr<Sequence> create_sequence(bool is_reused) = 0;

  /// For a decoder's steps, each at a new length: from run to run, a few of its launches are others of the
  /// same kernels. It may keep those that it has seen alive. Null where that is no faster than launching.
  virtual std::unique_ptr<Sequence> create_changing_sequence() { return nullptr; }
  /// What `work` launches uses at most this many host threads; 0 is no limit.
  virtual void with_thread_limit(int /*threads*/, const std::function<void()>& work) { work(); }

  /// Aligned to 256 bytes. Failure is `out_of_memory`, and recoverable.
  virtual Memory allocate(int64_t bytes) = 0;
  /// Host memory that kernels can write and copies need not stage.
  virtual Memory allocate_pinned(int64_t bytes) = 0;
  /// Whether kernels can use this address.
  virtual bool can_access(const void* address) const = 0;
  /// Between host and device memory in any direction, in stream order.
  virtual void copy(void* to, const void* from, int64_t bytes, Stream stream) = 0;

  virtual std::shared_ptr<void> create_stream() = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual bool is_capturing(Stream stream) const = 0;

  virtual std::shared_ptr<void> create_event(bool is_timed) = 0;
  virtual void record(Event event, Stream stream) = 0;
  /// Makes later work on the stream wait for the event.
  virtual void wait(Stream stream, Event event) = 0;
  virtual void synchronize_event(Event event) = 0;
  virtual bool has_fired(Event event) const = 0;
  virtual double elapsed_ms(Event start, Event stop) const = 0;

  /// Asks later work on the stream to keep this range in L2; 0 bytes ends that. `not_supported` on the CPU.
  virtual void persist_in_cache(Stream stream, void* address, int64_t bytes) = 0;
  /// NVTX ranges.
  virtual void push_range(const std::string& name) = 0;
  virtual void pop_range() = 0;
};

/// The CUDA module exports a function of this type under this name. It throws `dependency_missing` without a
/// driver or a usable GPU, and `invalid_argument` for a device number that does not exist.
using OpenDevice = void(int ordinal, std::shared_ptr<Device>& device);
inline constexpr const char* kOpenCudaDevice = "tenon_open_cuda_device";

}  // namespace tenon::native
