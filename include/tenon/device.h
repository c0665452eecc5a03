#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tenon/tensor_view.h"

struct CUstream_st;
struct CUevent_st;

namespace tenon {
namespace backend {
class Runtime;
}

/// A queue of device work: owned if a Device made it, else a borrowed cudaStream_t or the default stream.
class Stream {
 public:
  Stream(CUstream_st* borrowed = nullptr) : handle_(std::shared_ptr<void>(), borrowed) {}
  explicit Stream(std::shared_ptr<void> owned) : handle_(std::move(owned)) {}

  CUstream_st* handle() const { return static_cast<CUstream_st*>(handle_.get()); }
  bool is_owned() const { return handle_.use_count() > 0; }

 private:
  std::shared_ptr<void> handle_;
};

/// A point in a stream: owned if a Device made it, else a borrowed cudaEvent_t or none.
class Event {
 public:
  Event(CUevent_st* borrowed = nullptr) : handle_(std::shared_ptr<void>(), borrowed) {}
  explicit Event(std::shared_ptr<void> owned) : handle_(std::move(owned)) {}

  CUevent_st* handle() const { return static_cast<CUevent_st*>(handle_.get()); }

 private:
  std::shared_ptr<void> handle_;
};

/// Memory, streams and events of one back end's processor. On the CPU all work is done when its call returns,
/// so the same code runs on both.
class TENON_API Device {
 public:
  /// An unavailable back end is `dependency_missing`. With no back end, chooses as a build does.
  explicit Device(std::optional<Backend> backend = {}, int number = 0, int threads = 0);

  Backend backend() const { return backend_; }
  int number() const { return number_; }
  /// As in "NVIDIA H100 80GB HBM3".
  const std::string& name() const;
  /// The libraries and driver in use, each with its version.
  const std::vector<std::pair<std::string, std::string>>& versions() const;
  /// Where allocate() puts memory: `host` on the CPU.
  Location location() const;

  Buffer allocate(int64_t bytes) const;
  /// Host memory that copies to and from the device need not stage.
  Buffer allocate_pinned(int64_t bytes) const;
  /// Copies all of `from`, in stream order.
  void copy(const Buffer& to, const Buffer& from, const Stream& stream = {}) const;
  /// A copy in this device's memory, complete on return.
  TensorView upload(const Tensor& tensor) const;
  /// A copy in host memory, made after the work in `stream` and complete on return.
  Tensor download(const TensorView& view, const Stream& stream = {}) const;

  Stream create_stream() const;
  void synchronize(const Stream& stream) const;

  Event create_event(bool is_timed = false) const;
  void record(const Event& event, const Stream& stream) const;
  /// Makes later work in the stream wait for the event.
  void wait(const Stream& stream, const Event& event) const;
  void synchronize(const Event& event) const;
  bool has_fired(const Event& event) const;
  double elapsed_ms(const Event& start, const Event& stop) const;

  /// For the library's own use.
  backend::Runtime& runtime() const { return *runtime_; }

 private:
  Backend backend_;
  int number_;
  std::shared_ptr<backend::Runtime> runtime_;
};

/// As in "0.1.0".
TENON_API std::string_view version();

}  // namespace tenon
