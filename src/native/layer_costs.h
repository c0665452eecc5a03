#pragma once

#include "native/plan.h"
#include "tenon/layer.h"

namespace tenon::native {

/// One per layer of the plan, at these extents.
std::vector<LayerCost> layer_costs(const Plan& plan, ir::SymbolValues symbols);

}  // namespace tenon::native
