#pragma once

#include "onnx/model.h"
#include "tenon/build_options.h"

namespace tenon::api {

/// Refuses profiles that name no input of the model, disagree with its shapes, or are out of order.
void check_profiles(const std::vector<Profile>& profiles, const onnx::Graph& graph);

/// Refuses a shape of another rank than `declared`, or with another extent where that has a fixed one.
void check_shape(std::string_view subject, const Dims& shape, const Dims& declared);

/// Refuses extents, or the values of a shape input, outside a profile's range. `part` is "axis" or "element".
void check_range(std::string_view subject, std::string_view part, const Dims& given, const ShapeRange& range,
                 int profile);

/// The name that the model gives an input's axis; empty if none.
std::string_view axis_name(const onnx::Graph& graph, size_t input, size_t axis);

}  // namespace tenon::api
