#include "api/generate_inputs.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "api/profiles.h"
#include "api/values.h"

namespace tenon::api {
namespace {

/// How many rows the smallest table has that `input` indexes; 1 for a table of unknown size.
std::optional<int64_t> smallest_table(const onnx::Graph& graph, const std::string& input) {
  static const std::set<std::string_view> kKeepValues = {
      "Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"};
  std::set<std::string_view> carriers = {input};
  std::optional<int64_t> smallest;
  for (const onnx::Node& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    if (kKeepValues.contains(node.op_type) && carriers.contains(node.inputs[0]))
      carriers.insert(node.outputs[0]);
    const bool is_indexing = node.op_type.starts_with("Gather") || node.op_type.starts_with("Scatter");
    if (!is_indexing || node.inputs.size() < 2 || !carriers.contains(node.inputs[1])) continue;
    int64_t rows = 1;
    const auto table = std::ranges::find(graph.initializers, node.inputs[0], &onnx::Initializer::name);
    const auto axis = node.attributes.find("axis");
    const int64_t* number = axis != node.attributes.end() ? std::get_if<int64_t>(&axis->second) : nullptr;
    if (node.op_type == "Gather" && table != graph.initializers.end() &&
        (number == nullptr || *number == 0)) {
      rows = table->value.shape().at(0);
    }
    smallest = std::min(smallest.value_or(rows), rows);
  }
  return smallest;
}

Tensor generate(const EngineState& engine, const IoPort& port, const Dims& shape, int profile,
                std::mt19937& random) {
  const DataType type = port.binding.data_type;
  const std::string& name = port.binding.name;
  if (bit_width(type) < 8 || (is_floating(type) && bit_width(type) == 8)) {
    Tensor zeros(type, shape);
    std::memset(zeros.data(), 0, zeros.byte_size());
    return zeros;
  }
  std::vector<double> values(element_count(shape), 1);
  const auto fill = [&](auto distribution) {
    std::ranges::generate(values, [&] { return distribution(random); });
  };
  const bool is_mask = type == DataType::boolean || name.find("mask") != std::string::npos;
  if (port.binding.is_shape_inference_io) {
    const ShapeRange* range = port.value_ranges[profile];
    if (range == nullptr || range->opt.size() != values.size()) {
      fail(Status::invalid_argument,
           "the values of {} set a shape, so they cannot be made up; give the inputs, or a profile with "
           "their range",
           port.subject);
    }
    values.assign(range->opt.begin(), range->opt.end());
  } else if (is_floating(type)) {
    if (!is_mask) fill(std::uniform_real_distribution<double>(-1, 1));
  } else if (const std::optional<int64_t> rows = smallest_table(engine.model->graph, name)) {
    const int64_t representable = bit_width(type) < 32 ? 1 << (bit_width(type) - 1) : INT32_MAX;
    if (!is_mask || *rows < 2)
      fill(std::uniform_int_distribution<int64_t>(0, std::clamp<int64_t>(*rows, 1, representable) - 1));
  } else if (!is_mask && bit_width(type) == 8) {
    fill(std::uniform_int_distribution<int>(0, 127));
  }
  return from_doubles(type, shape, values);
}

}  // namespace

NamedTensors generate_inputs(const EngineState& engine, const std::map<std::string, Dims>& shapes,
                             int profile) {
  engine.check_profile(profile);
  const onnx::Graph& graph = engine.model->graph;
  std::map<std::string_view, int64_t> named_extents;
  for (const auto& [name, shape] : shapes) {
    const size_t index = engine.index_of(name);
    if (index >= engine.input_count)
      fail(Status::invalid_argument, "'{}' is an output, so its shape cannot be chosen", name);
    check_shape(engine.ports[index].subject, shape, engine.ports[index].binding.engine_shape);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      named_extents[axis_name(graph, index, axis)] = shape[axis];
  }
  named_extents.erase("");

  std::mt19937 random(0);
  NamedTensors inputs;
  for (size_t index = 0; index < engine.input_count; ++index) {
    const IoPort& port = engine.ports[index];
    const auto given = shapes.find(port.binding.name);
    Dims shape = given != shapes.end() ? given->second : port.binding.engine_shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      if (const auto named = named_extents.find(axis_name(graph, index, axis));
          named != named_extents.end()) {
        shape[axis] = named->second;
      } else if (const ShapeRange* range = port.shape_ranges[profile]) {
        shape[axis] = range->opt[axis];
      } else {
        fail(Status::invalid_argument,
             "{} has the dynamic shape {} and no profile; give its shape (--shapes NAME:2x3)", port.subject,
             port.binding.engine_shape);
      }
    }
    inputs[port.binding.name] = generate(engine, port, shape, profile, random);
  }
  return inputs;
}

}  // namespace tenon::api
