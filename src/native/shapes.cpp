#include "native/shapes.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::native {
namespace {

/// Which input gave the symbol its value, as the end of a message.
std::string definition_of(const Plan& plan, const ir::Extent& extent) {
  const std::optional<int> symbol = extent.symbol_id();
  for (size_t i = 0; symbol && i < plan.inputs.size(); ++i) {
    const std::vector<int>& defined = plan.inputs[i].shape.defined_symbols;
    if (const auto axis = std::ranges::find(defined, *symbol); axis != defined.end()) {
      return format(", since the model calls it '{}' like axis {} of '{}'", extent, axis - defined.begin(),
                    plan.graph->inputs[i].name);
    }
  }
  return {};
}

}  // namespace

void assign(const Plan& plan, int symbol, int64_t value, const std::string& source, Symbols& symbols) {
  const auto& [name, bounds] = (*plan.graph->symbols)[symbol];
  if (value < bounds.min) {
    fail(Status::invalid_argument, "'{}' gives {} for '{}', which must be at least {}", source, value, name,
         bounds.min);
  }
  if (value > bounds.max) {
    fail(Status::invalid_argument, "'{}' gives {} for '{}', which must be at most {}", source, value, name,
         bounds.max);
  }
  symbols[symbol] = value;
}

void adopt(const Plan& plan, const ArrivingShape& expected, const Dims& dims, const std::string& source,
           Symbols& symbols) {
  if (dims.size() != expected.shape.size()) {
    fail(Status::invalid_argument, "'{}' has a tensor of shape {} where {} is due", source, dims,
         expected.shape);
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (const int symbol = expected.defined_symbols[axis]; symbol >= 0)
      assign(plan, symbol, dims[axis], source, symbols);
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (const int64_t due = expected.shape[axis].evaluate(symbols); due != dims[axis]) {
      fail(Status::invalid_argument, "'{}' has the shape {}, but axis {} must be {}{}", source, dims, axis,
           due, definition_of(plan, expected.shape[axis]));
    }
  }
}

void adopt_input(const Plan& plan, size_t index, const backend::InputShape& input, Symbols& symbols) {
  const ir::Port& port = plan.graph->inputs[index];
  adopt(plan, plan.inputs[index].shape, input.dims, port.name, symbols);
  if (input.values.size() < port.value_symbols.size()) {
    fail(Status::invalid_argument, "'{}' sets a shape with {} values, but {} were given", port.name,
         port.value_symbols.size(), input.values.size());
  }
  for (size_t i = 0; i < port.value_symbols.size(); ++i) {
    assign(plan, port.value_symbols[i], input.values[i], port.name, symbols);
  }
}

void check_requirements(std::span<const ir::Requirement* const> requirements, ir::SymbolValues symbols) {
  for (const ir::Requirement* requirement : requirements) {
    if (requirement->condition.evaluate(symbols) != 0) continue;
    std::string message = requirement->message;
    for (const ir::Shape& shape : requirement->shapes) {
      const size_t place = message.find("{}");
      if (place != std::string::npos) message.replace(place, 2, to_string(ir::evaluate(shape, symbols)));
    }
    if (requirement->origin.empty()) throw Error(Status::invalid_argument, message);
    fail(Status::invalid_argument, "node '{}': {}", requirement->origin, message);
  }
}

bool follows_data(const Plan& plan, const ir::Extent& extent) {
  return std::ranges::any_of(extent.symbols(), [&](int symbol) { return plan.is_data_dependent[symbol]; });
}

}  // namespace tenon::native
