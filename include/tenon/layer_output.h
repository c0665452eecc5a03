#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/enums.h"
#include "tenon/tensor.h"

namespace tenon {

/// A snapshot of what the parser knows about one output of an ONNX node.
struct TENON_API OnnxLayerOutputTensorMetadata {
  std::string line;
  std::string layer_name;
  int output_index = 0;
  std::string tensor_name;
  std::optional<DataType> data_type;  ///< Empty downstream of an unsupported node.
  std::optional<Dims> shape;          ///< -1 where dynamic; empty if the rank is unknown.
  Location location = Location::device;
  uint32_t allowed_formats = 0;  ///< Bit n is TensorFormat n.
  bool is_shape_tensor = false;
  bool is_execution_tensor = false;
  bool is_network_input = false;
  bool is_network_output = false;
  std::vector<std::string> diagnostics;

  /// A dynamic extent or an unknown rank.
  bool has_dynamic_dimension() const;

  static constexpr std::string_view evidence_kind = "copied-readonly-diagnostics";
  static constexpr bool pointer_free_copied_metadata = true;
  static constexpr bool retains_native_tensor = false;
  static constexpr bool is_runtime_execution_proof = false;
  static constexpr bool can_promote_release_proof = false;
  static constexpr bool can_delete_deferred_record = false;

  std::string to_string() const;
  std::string to_json() const;
};

struct UnsupportedNode {
  std::string name;
  std::string op_type;
  std::string reason;
};

}  // namespace tenon
