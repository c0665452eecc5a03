#pragma once

#include "backend/load.h"
#include "onnx/model.h"

/// What the core and a TensorRT module know of each other.
namespace tenon::backend {

/// An engine that came without a model, and what stands in for the model and the build's options.
struct LoadedPlan {
  std::unique_ptr<Engine> engine;
  /// Its name, inputs and outputs, and its refittable weights as flat, stripped initializers.
  onnx::Model outline;
  std::vector<Profile> profiles;
  bool is_refittable = false;
  bool lacks_weights = false;
};

/// One line of TensorRT, whose library is loaded. Thread-safe, and never destroyed.
class TensorRt {
 public:
  /// The library's, as in "10.16.0".
  virtual std::string version() const = 0;
  virtual bool builds_without_gpu() const = 0;
  virtual ParseReport parse(const onnx::Model& model) const = 0;
  /// On the calling thread's current GPU.
  virtual std::string build_plan(const onnx::Model& model, const BuildOptions& options) const = 0;
  /// Of `options`, only the plugins, the marked tensors and the logger count.
  virtual LoadedPlan load_plan(std::string_view plan, const BuildOptions& options, Gpu gpu) const = 0;
  virtual std::shared_ptr<Runtime> create_runtime(Gpu gpu) const = 0;

 protected:
  ~TensorRt() = default;
};

/// A module exports a function of this type under this name. It throws `dependency_missing` if its line's
/// library is absent or does not match the headers that it was compiled with.
using OpenTensorRt = const TensorRt*();
inline constexpr const char* kOpenTensorRt = "tenon_open_tensorrt";

/// The first line with both a module and a library, or the one that TENON_TENSORRT_LINE names. A process
/// keeps the line that it first opened.
const TensorRt& tensorrt();

/// Needs no GPU if the line does not, unless the plan is refittable.
std::string build_plan(const onnx::Model& model, const BuildOptions& options);

}  // namespace tenon::backend
