#pragma once

#include <string>

#include "tenon/build_options.h"

namespace tenon::conformance {

enum class Outcome {
  passed,
  skipped,  ///< An input or output is not a tensor of real numbers or booleans.
  refused,  ///< Tenon said that it does not support the model.
  error,    ///< Any other exception.
  wrong,
  crashed,
  hung,
};

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason;
};

struct Settings {
  BuildOptions build;
  /// ONNX's bound on each element, rather than one relative to the output's largest magnitude.
  bool onnx_tolerance = false;
  /// If positive, the data sets are a decoder's steps, and each `past_key_values.X` is bound to `present.X`.
  int64_t cache_capacity = 0;
};

/// Runs all data sets of a folder in ONNX's test layout on one engine: with no profile and with one that
/// spans them (on TensorRT, only that), each as built and after a save and a load.
Verdict check(const std::string& folder, const Settings& settings, const std::string& engine_path);

/// The ranges of the inputs in a folder's data sets.
Profile spanning_profile(const std::string& folder);

/// How `found` departs from `expected`; empty if it does not.
std::string difference(const Tensor& found, const Tensor& expected, const Settings& settings);

}  // namespace tenon::conformance
