#pragma once

#include <map>

#include "onnx/import.h"
#include "onnx/scope.h"

namespace tenon::onnx {

/// Gives the model's inputs their shapes, from what it declares and from the profiles.
class InputPorts {
 public:
  InputPorts(ir::Builder& builder, const std::vector<ValueInfo>& inputs,
             const std::map<std::string, InputBounds>& bounds);

  Expr add(const ValueInfo& input);

 private:
  std::optional<ir::Range> profile_range(const ValueInfo& input, size_t axis) const;
  Extent extent_of(const ValueInfo& input, size_t axis, const Dimension& dimension);
  Expr with_bounded_values(const ValueInfo& input, const Expr& tensor, const InputBounds& bounds);

  ir::Builder& builder_;
  const std::map<std::string, InputBounds>& bounds_;
  std::map<std::string, ir::Range> named_ranges_;
  std::map<std::string, Extent> named_extents_;
};

void add_output_port(const ValueInfo& output, const Datum& datum);

/// With a fresh symbol for each dynamic extent.
Shape declared_shape(ir::Builder& builder, const std::vector<Dimension>& dimensions);

}  // namespace tenon::onnx
