#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/enums.h"
#include "tenon/logging.h"
#include "tenon/tensor.h"

namespace tenon {

/// Inclusive bounds, and the point between them that kernels are chosen for.
struct ShapeRange {
  Dims min;
  Dims opt;
  Dims max;
};

/// What inputs may be. An input that a profile leaves out may have any size.
struct Profile {
  std::map<std::string, ShapeRange> shapes;
  /// For inputs whose values set a shape: bounds on each element.
  std::map<std::string, ShapeRange> values;
};

/// How an input or output is held in the caller's buffer.
struct IoFormat {
  std::optional<DataType> type;  ///< The model's, if empty.
  TensorFormat format = TensorFormat::linear;
};

using Metadata = std::map<std::string, std::string>;

/// Called on the building thread. It may throw to cancel the build.
using Progress = std::function<void(std::string_view phase, size_t done, size_t total)>;

struct BuildOptions {
  /// If empty, `cuda` when a GPU is usable and else `cpu`. Engine::backend() tells which.
  std::optional<Backend> backend;
  int device = 0;
  Precision precision = Precision::fp32;
  std::vector<Profile> profiles;
  /// ONNX nodes that stay in float32 whatever the precision.
  std::vector<std::string> pin_fp32;
  /// CPU threads; 0 means all that this process may use.
  int threads = 0;
  bool refittable = false;
  /// Implies `refittable`. The engine holds no refittable weight, and runs once a refit has given all of
  /// them.
  bool strip_weights = false;
  /// ONNX tensors that a debug listener can receive.
  std::vector<std::string> mark_debug;
  std::map<std::string, IoFormat> io_formats;
  /// The graph's name, if empty.
  std::string name;
  /// Added to the model's own metadata.
  Metadata metadata;
  /// For `tensorrt`: plugin libraries, which stay loaded. An engine file does not record them.
  std::vector<std::string> plugins;
  /// For `tensorrt`: a timing cache in TensorRT's own format, read if it exists and written after the build.
  std::string tensorrt_timing_cache;
  Progress progress;
  /// These two pass on to the engine, and from there to its contexts and refitters.
  Logger logger;
  std::optional<ErrorRecorder> error_recorder;
};

}  // namespace tenon
