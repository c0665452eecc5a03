#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "base/format.h"
#include "onnx/model.h"

namespace tenon::onnx {

inline ValueInfo input(std::string name, const Dims& dims, const std::vector<std::string>& axis_names = {}) {
  std::vector<Dimension> shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    shape.push_back({dims[axis], axis < axis_names.size() ? axis_names[axis] : ""});
  }
  return {std::move(name), DataType::float32, shape};
}

/// Named after its first output.
inline Node node(std::string op_type, std::vector<std::string> inputs,
                 const std::vector<std::string>& outputs, Attributes attributes = {}) {
  return {"make_" + outputs[0], std::move(op_type), "", "", std::move(inputs), outputs,
          std::move(attributes)};
}

/// Its output is "y".
inline Model model_of(std::vector<ValueInfo> inputs, std::vector<Node> nodes) {
  return {.opsets = {{"", 21}},
          .graph = {.nodes = std::move(nodes), .inputs = std::move(inputs), .outputs = {{"y"}}}};
}

inline void expect_error(const std::function<void()>& action, Status status,
                         const std::vector<std::string_view>& parts) {
  try {
    action();
    ADD_FAILURE() << "no error with: " << join(parts);
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    for (const std::string_view part : parts) {
      EXPECT_NE(std::string_view(error.what()).find(part), std::string::npos)
          << part << " is not in: " << error.what();
    }
  }
}

}  // namespace tenon::onnx
