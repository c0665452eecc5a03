#pragma once

#include "native/compiled_plan.h"
#include "tenon/layer.h"

namespace tenon::native {

std::vector<LayerInfo> describe_layers(const CompiledPlan& compiled);

}  // namespace tenon::native
