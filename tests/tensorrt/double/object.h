#pragma once

// The double has to implement what is deprecated too.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <algorithm>
#include <cstring>
#include <new>

#include "tensorrt/line.h"
#include "tensorrt/rig.h"
// After the headers that it follows from.
#include "stubs.h"

#define LEVEL TENON_TENSORRT_LEVEL

/// A double of TensorRT. It fails the test when a rule in the headers is broken, and aborts on any call that
/// it does not implement.
namespace tenon::rig {

namespace nv = nvinfer1;
namespace api = nvinfer1::apiv;

/// Must be destroyed before its parent.
class Alive {
 public:
  explicit Alive(const Alive* parent = nullptr) : parent_(parent) {
    ++state().live_objects;
    if (parent != nullptr) {
      ++parent->children_;
      report_to(parent->recorder_);
    }
  }
  Alive(const Alive&) = delete;
  ~Alive() {
    require(children_ == 0, "an object outlives those that it made");
    --state().live_objects;
    if (parent_ != nullptr) --parent_->children_;
    report_to(nullptr);
  }

  /// Gives false, as a failing call does.
  bool refuse(const char* reason, nv::ErrorCode code = nv::ErrorCode::kINVALID_ARGUMENT) const {
    if (require(recorder_ != nullptr, "errors are recorded")) recorder_->reportError(code, reason);
    return false;
  }
  /// Whether the test wants this call to fail now.
  bool is_failing(const char* call, nv::ErrorCode code = nv::ErrorCode::kFAILED_EXECUTION) const {
    return state().failing_calls.erase(call) > 0 && !refuse(call, code);
  }

 protected:
  void report_to(nv::IErrorRecorder* recorder) {
    if (recorder_ != nullptr) recorder_->decRefCount();
    recorder_ = recorder;
    if (recorder_ != nullptr) recorder_->incRefCount();
  }

 private:
  const Alive* parent_;
  mutable int children_ = 0;
  nv::IErrorRecorder* recorder_ = nullptr;
};

/// Both halves of one of TensorRT's objects: the class that users hold, and the one that it forwards to.
template <class Public, class Stub>
struct Object : Public, Stub, Alive {
  explicit Object(const Alive* parent = nullptr) : Alive(parent) { this->mImpl = this; }
};

inline void require_gpu() { require(state().gpu_selections > 0, "the engine's GPU is current"); }

inline nv::Dims dims_of(const Dims& shape) {
  nv::Dims dims{static_cast<int32_t>(shape.size()), {}};
  std::ranges::copy(shape, dims.d);
  return dims;
}

inline Dims shape_of(const nv::Dims& dims) { return {dims.d, dims.d + dims.nbDims}; }

template <class Range>
auto& bound_of(Range& range, nv::OptProfileSelector bound) {
  return bound == nv::OptProfileSelector::kMIN   ? range.min
         : bound == nv::OptProfileSelector::kOPT ? range.opt
                                                 : range.max;
}

inline Engine build_on_cpu(const Network& network, BuildOptions options = {}) {
  options.backend = Backend::cpu;
  options.threads = 1;
  return build(network, options);
}

class HostMemory final : public Object<nv::IHostMemory, api::StubVHostMemory> {
 public:
  explicit HostMemory(std::string bytes) : bytes_(std::move(bytes)) {}
  void* data() const noexcept override { return const_cast<char*>(bytes_.data()); }
  size_t size() const noexcept override { return bytes_.size(); }

 private:
  std::string bytes_;
};

/// Laid out like the header of a real plan, and followed by the blueprint's number.
struct Plan {
  char magic[16] = "ftrt";
  uint64_t size = sizeof(Plan);
  uint8_t release[8] = {NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR, NV_TENSORRT_PATCH};
  uint64_t number = 0;
};

inline nv::IHostMemory* plan_of(Blueprint blueprint) {
  const Plan plan{.number = state().blueprints.size()};
  state().blueprints.push_back(std::move(blueprint));
  return new HostMemory({reinterpret_cast<const char*>(&plan), sizeof plan});
}

}  // namespace tenon::rig
