#pragma once

#include "tensorrt/common/prepare_model.h"

namespace tenon::tensorrt {

/// Which GPUs a plan is for, where the line gives a choice.
enum class Target { current_gpu, any_gpu };

/// On the calling thread's current GPU, if the line needs one.
std::string build_plan(const PreparedModel& model, const BuildOptions& options, Target target);

}  // namespace tenon::tensorrt
