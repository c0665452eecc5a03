#pragma once

#include <optional>
#include <span>

#include "backend/backend.h"
#include "native/plan.h"

// From the shapes of tensors to the values of symbols, and the checks on the way.
namespace tenon::native {

using Symbols = std::vector<int64_t>;

/// Gives a symbol a value, which must be within its bounds. `source` is named if it is not.
void assign(const Plan& plan, int symbol, int64_t value, const std::string& source, Symbols& symbols);
/// Defines the symbols that the shape defines, and checks its other extents.
void adopt(const Plan& plan, const ArrivingShape& expected, const Dims& dims, const std::string& source,
           Symbols& symbols);
void adopt_input(const Plan& plan, size_t index, const backend::InputShape& input, Symbols& symbols);

/// Throws for the first that does not hold, with its node and the shapes of this run.
void check_requirements(std::span<const ir::Requirement* const> requirements, ir::SymbolValues symbols);
bool follows_data(const Plan& plan, const ir::Extent& extent);

}  // namespace tenon::native
