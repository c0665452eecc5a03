#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/logging.h"
#include "tenon/tensor_view.h"

namespace tenon {
namespace api {
struct RefitterState;
}
class Network;

/// The scalars that a refitter's snapshot and its summary share.
struct RefitterSettings {
  std::string line;
  int max_threads = 1;
  /// Empty on a back end that cannot report it.
  std::optional<bool> weights_validation = true;
  bool has_logger = false;
  bool has_error_recorder = false;
};

struct TENON_API RefitterDiagnosticSummary : RefitterSettings {
  int64_t error_count = 0;
  int64_t all_named_weight_count = 0;
  int64_t missing_named_weight_count = 0;
  int64_t dynamic_range_tensor_count = 0;
  int64_t diagnostic_count = 0;

  std::string to_string() const;
  std::string to_json() const;
};

struct TENON_API RefitterDiagnosticSnapshot : RefitterSettings {
  ErrorRecorderSnapshot error_recorder;
  std::vector<std::string> all_named_weights;
  std::vector<std::string> missing_named_weights;
  std::vector<std::string> dynamic_range_tensor_names;
  std::vector<std::string> diagnostics;

  int64_t all_named_weight_count() const { return std::ssize(all_named_weights); }
  int64_t missing_named_weight_count() const { return std::ssize(missing_named_weights); }
  int64_t dynamic_range_tensor_count() const { return std::ssize(dynamic_range_tensor_names); }

  RefitterDiagnosticSummary to_summary() const;
  std::string to_string() const;
  std::string to_json() const;
};

/// Stages new weights for an engine, then applies all of them or none. Copies share it.
class TENON_API Refitter {
 public:
  /// Stages one weight by its ONNX name. Its memory is read by refit(), and is free again after that.
  void set_weights(const std::string& name, const TensorView& values);
  void set_weights(const std::string& name, const Tensor& values);
  /// Stages every weight of another export of the same graph, matched by position.
  void set_weights(const Network& network);
  /// Stages every weight in an ONNX, .npz or .safetensors file.
  void load_weights(const std::string& path);
  /// Stages the quantization scale that maps this range onto the tensor's integers.
  void set_dynamic_range(const std::string& tensor_name, float min, float max);

  /// Waits for work in flight, then gives the engine and all its contexts the staged weights. If anything is
  /// wrong with them, the engine stays as it was. Either way nothing stays staged, unless weights were only
  /// missing.
  void refit();
  /// The engine's present values.
  Tensor weights(const std::string& name) const;

  void set_max_threads(int count);
  /// Whether NaN and infinity are refused, as they are by default.
  void set_weights_validation(bool is_on);
  void set_logger(Logger logger);
  void set_error_recorder(std::optional<ErrorRecorder> recorder);

  RefitterDiagnosticSnapshot diagnostic_snapshot() const;

 private:
  friend class Engine;
  explicit Refitter(std::shared_ptr<api::RefitterState> state) : state_(std::move(state)) {}

  std::shared_ptr<api::RefitterState> state_;
};

}  // namespace tenon
