#pragma once

#include "tensorrt/common/prepare_model.h"

namespace tenon::tensorrt {

/// On the calling thread's current GPU.
std::string build_plan(const PreparedModel& model, const BuildOptions& options);

}  // namespace tenon::tensorrt
