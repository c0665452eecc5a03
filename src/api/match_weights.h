#pragma once

#include <set>

#include "onnx/model.h"

namespace tenon::api {

/// The values that `other` has where `model` has its `refittable` weights, by `model`'s names. Names, node
/// order and Identity nodes do not count; any other difference between the graphs is `invalid_argument`.
NamedTensors match_weights(const onnx::Model& model, const std::set<std::string>& refittable,
                           const onnx::Model& other);

}  // namespace tenon::api
