#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/tensor_view.h"

namespace tenon {

/// A snapshot of one input or output of an engine.
struct TENON_API EngineTensorBinding {
  int index = 0;
  std::string name;
  DataType data_type = DataType::float32;
  IoMode io_mode = IoMode::none;
  Dims engine_shape;  ///< -1 where dynamic.
  Location location = Location::device;
  bool is_shape_inference_io = false;  ///< Its values set a shape.
  int bytes_per_component = -1;        ///< Reported for vectorized formats only, as is the next.
  int components_per_element = -1;
  TensorFormat format = TensorFormat::linear;
  std::string format_description;
  int vectorized_dimension = -1;
  int profile_index = 0;
  /// Empty for outputs, and for a dynamic input that the profile leaves free.
  std::optional<Dims> profile_min_shape;
  std::optional<Dims> profile_opt_shape;
  std::optional<Dims> profile_max_shape;
  std::vector<std::string> diagnostics;

  /// The reported value if positive, else the type's size, rounded up to a byte.
  int effective_bytes_per_component() const;
  /// The reported value if positive, else the format's vector width.
  int effective_components_per_element() const;
  bool uses_data_type_size_fallback() const;
  /// The exact bytes of a buffer for `shape`. A negative extent, a wrong rank or an overflow is an error.
  int64_t estimate_byte_size(const Dims& shape) const;
  /// Between row-major elements and this format, in host memory.
  TensorView pack(const Tensor& dense) const;
  Tensor unpack(const Dims& shape, std::span<const std::byte> packed) const;

  std::string to_string() const;
  std::string to_json() const;
};

}  // namespace tenon
