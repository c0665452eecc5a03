#include "onnx/ports.h"

#include <algorithm>

#include "onnx/narrow.h"

namespace tenon::onnx {
namespace {

/// Exporters also write "?" and "-1" for extents that have nothing to do with each other.
bool is_shared_name(const std::string& name) { return !name.empty() && name != "?" && name[0] != '-'; }

void check_is_tensor(const ValueInfo& info, std::string_view role) {
  if (!info.other_type.empty()) {
    fail(Status::not_supported, "{} '{}' is {}, but only numeric and boolean tensors can be bound", role,
         info.name, info.other_type);
  }
}

Dims declared_dims(const std::vector<Dimension>& dimensions) {
  Dims dims;
  for (const Dimension& dimension : dimensions) dims.push_back(dimension.extent);
  return dims;
}

}  // namespace

InputPorts::InputPorts(ir::Builder& builder, const std::vector<ValueInfo>& inputs,
                       const std::map<std::string, InputBounds>& bounds)
    : builder_(builder), bounds_(bounds) {
  std::vector<std::string> names;
  for (const ValueInfo& input : inputs) {
    names.push_back(input.name);
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      const std::optional<ir::Range> range = profile_range(input, axis);
      if (!range) continue;
      ir::Range& hull = named_ranges_.try_emplace((*input.shape)[axis].name, *range).first->second;
      hull = {std::min(hull.min, range->min), std::max(hull.max, range->max)};
    }
  }
  for (const auto& [name, unused] : bounds) {
    if (std::ranges::find(names, name) == names.end()) {
      fail(Status::not_found, "a profile names '{}', but the model's inputs are: {}", name, join(names));
    }
  }
}

std::optional<ir::Range> InputPorts::profile_range(const ValueInfo& input, size_t axis) const {
  const auto found = bounds_.find(input.name);
  if (found == bounds_.end() || (!found->second.min_shape && !found->second.max_shape)) return std::nullopt;
  const auto bound = [&](const std::optional<Dims>& shape, int64_t fallback) {
    if (!shape) return fallback;
    if (input.shape && shape->size() != input.shape->size()) {
      fail(Status::invalid_argument, "a profile gives input '{}' the shape {}, but the model declares {}",
           input.name, *shape, declared_dims(*input.shape));
    }
    return axis >= shape->size() || (*shape)[axis] < 0 ? fallback : (*shape)[axis];
  };
  const ir::Range range{bound(found->second.min_shape, 0), bound(found->second.max_shape, ir::Range().max)};
  check(range.min <= range.max, "axis {} of input '{}' has the minimum {} above the maximum {}", axis,
        input.name, range.min, range.max);
  return range;
}

Extent InputPorts::extent_of(const ValueInfo& input, size_t axis, const Dimension& dimension) {
  const std::optional<ir::Range> own = profile_range(input, axis);
  if (dimension.extent >= 0) {
    check(!own || (own->min <= dimension.extent && dimension.extent <= own->max),
          "axis {} of input '{}' is fixed at {} in the model, outside the profile's range", axis, input.name,
          dimension.extent);
    return dimension.extent;
  }
  if (own && own->min == own->max) return own->min;
  if (!is_shared_name(dimension.name)) {
    return builder_.new_symbol(format("{}[{}]", input.name, axis), own.value_or(ir::Range()));
  }
  const auto [entry, is_new] = named_extents_.try_emplace(dimension.name);
  if (is_new) {
    const ir::Range range = named_ranges_[dimension.name];
    entry->second = range.min == range.max ? Extent(range.min) : builder_.new_symbol(dimension.name, range);
  }
  return entry->second;
}

Expr InputPorts::add(const ValueInfo& input) {
  check_is_tensor(input, "input");
  if (!input.type) fail(Status::invalid_argument, "input '{}' has no element type", input.name);
  const auto found = bounds_.find(input.name);
  const InputBounds bounds = found == bounds_.end() ? InputBounds() : found->second;
  const std::optional<Dims>& example = bounds.max_shape ? bounds.max_shape : bounds.min_shape;
  if (!input.shape && !example) {
    fail(Status::invalid_argument, "input '{}' has no rank in the model; give it a shape in a profile",
         input.name);
  }
  const std::vector<Dimension> dimensions =
      input.shape.value_or(std::vector<Dimension>(example.value_or(Dims()).size()));
  Shape shape;
  for (size_t axis = 0; axis < dimensions.size(); ++axis)
    shape.push_back(extent_of(input, axis, dimensions[axis]));

  if (is_narrow(*input.type)) {
    const Expr bytes(builder_, builder_.input(input.name, DataType::uint8, packed_shape(*input.type, shape)));
    builder_.graph().inputs.back().type = *input.type;
    builder_.graph().inputs.back().shape = shape;
    return decode(bytes, *input.type, shape);
  }
  const Expr tensor(builder_, builder_.input(input.name, *input.type, shape));
  return bounds.min_values.empty() && bounds.max_values.empty() ? tensor
                                                                : with_bounded_values(input, tensor, bounds);
}

Expr InputPorts::with_bounded_values(const ValueInfo& input, const Expr& tensor, const InputBounds& bounds) {
  const std::optional<Dims> dims = ir::constant_dims(tensor.shape());
  const size_t count = bounds.min_values.size();
  if (!dims || is_floating(tensor.type()) || tensor.size() != static_cast<int64_t>(count) ||
      bounds.max_values.size() != count) {
    fail(Status::invalid_argument,
         "a profile bounds {} values of input '{}', which must then be integers of that fixed count; it is "
         "{} {}",
         count, input.name, tensor.type(), tensor.shape());
  }
  Extents elements;
  for (size_t i = 0; i < count; ++i) {
    const ir::Range range{bounds.min_values[i], bounds.max_values[i]};
    check(range.min <= range.max, "value {} of input '{}' has the minimum {} above the maximum {}", i,
          input.name, range.min, range.max);
    builder_.graph().inputs.back().value_symbols.push_back(
        static_cast<int>(builder_.graph().symbols->size()));
    const Extent symbol = builder_.new_symbol(format("{}({})", input.name, i), range);
    elements.push_back(range.min == range.max ? Extent(range.min) : symbol);
  }
  return tensor.with(builder_.from_extents(elements, *dims)).cast(tensor.type());
}

void add_output_port(const ValueInfo& output, const Datum& datum) {
  check_is_tensor(output, "output");
  const Expr& tensor = datum.tensor;
  if (!tensor) fail(Status::not_supported, "output '{}' is not a tensor, so it cannot be bound", output.name);
  const DataType type = tensor.onnx_type();
  check(output.type.value_or(type) == type, "output '{}' is declared as {}, but the model computes {}",
        output.name, output.type.value_or(type), type);
  tensor.builder().output(output.name, encode(tensor).value());
  tensor.builder().graph().outputs.back().type = type;
  tensor.builder().graph().outputs.back().shape = tensor.shape();
}

Shape declared_shape(ir::Builder& builder, const std::vector<Dimension>& dimensions) {
  Shape shape;
  for (const Dimension& dimension : dimensions) {
    shape.push_back(dimension.extent >= 0
                        ? Extent(dimension.extent)
                        : builder.new_symbol(dimension.name.empty() ? "?" : dimension.name));
  }
  return shape;
}

}  // namespace tenon::onnx
