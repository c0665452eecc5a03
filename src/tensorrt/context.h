#pragma once

#include "backend/backend.h"

namespace tenon::tensorrt {

class Engine;

/// The most elements that TensorRT allows an input whose values set a shape.
inline constexpr int kMostShapeValues = 64;

std::unique_ptr<backend::Context> create_context(Engine& engine);

}  // namespace tenon::tensorrt
