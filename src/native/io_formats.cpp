#include "native/io_formats.h"

#include <algorithm>

#include "base/format.h"
#include "ir/builder.h"
#include "native/layout.h"

namespace tenon::native {
namespace {

/// A format as a padding, a reshape and a permutation of the logical tensor.
struct Arrangement {
  int channel_axis = 0;
  ir::Shape padded;
  ir::Shape split;
  ir::Axes order;
};

Arrangement arrangement_of(const ir::Port& port, TensorFormat format) {
  const FormatLayout layout = layout_of(format);
  const int rank = static_cast<int>(port.shape.size());
  const int axis = rank - layout.spatial_rank - 1;
  if (axis < 0) {
    fail(Status::invalid_argument, "'{}' has rank {}, but the format {} needs at least {}", port.name, rank,
         format, layout.spatial_rank + 1);
  }
  const ir::Extent vectors = ir::ceil_div(port.shape[axis], layout.vector_width);
  Arrangement result{axis, port.shape};
  result.padded[axis] = vectors * layout.vector_width;
  result.split = result.padded;
  int moved = axis;
  if (!layout.is_channels_last) {
    result.split[axis] = vectors;
    result.split.insert(result.split.begin() + ++moved, layout.vector_width);
  }
  result.order = row_major(static_cast<int>(result.split.size()));
  std::rotate(result.order.begin() + moved, result.order.begin() + moved + 1, result.order.end());
  return result;
}

bool is_computable(DataType type) { return bit_width(type) >= (is_floating(type) ? 16 : 8); }

/// Whether the format asks for anything that the port is not already.
bool changes(const ir::Port& port, const IoFormat& format) {
  const DataType type = format.type.value_or(port.type);
  if (type == port.type && format.format == TensorFormat::linear) return false;
  if (!is_computable(type) || !is_computable(port.type)) {
    fail(Status::not_supported, "'{}' cannot be converted from {} to {} {}; keep the model's type and format",
         port.name, port.type, type, format.format);
  }
  const bool is_index = type == DataType::int32 || type == DataType::int64;
  if (!port.value_symbols.empty() && (!is_index || format.format != TensorFormat::linear)) {
    fail(Status::not_supported, "'{}' sets a shape, so it must be linear int32 or int64", port.name);
  }
  return true;
}

void wrap_input(ir::Graph& graph, ir::Port& port, const IoFormat& format) {
  ir::Graph front;
  front.symbols = graph.symbols;
  ir::Builder builder(front);
  builder.trust_shapes();
  builder.set_origin(tenon::format("{} (input format)", port.name));
  ir::Value* const model_value = port.value;
  port.type = format.type.value_or(port.type);

  ir::Value* value = nullptr;
  if (format.format == TensorFormat::linear) {
    value = port.value = builder.append(ir::Input{}, {}, {{port.type, port.shape}})->output();
  } else {
    const Arrangement arranged = arrangement_of(port, format.format);
    ir::Shape stored;
    ir::Axes inverse(arranged.order.size());
    for (const int axis : arranged.order) {
      inverse[axis] = static_cast<int>(stored.size());
      stored.push_back(arranged.split[axis]);
    }
    port.value = builder.append(ir::Input{}, {}, {{port.type, stored}})->output();
    value = builder.reshape(builder.permute(port.value, inverse), arranged.padded);
    value = builder.slice(value, arranged.channel_axis, 0, port.shape[arranged.channel_axis]);
  }
  // The old input becomes a view that changes nothing, so that its readers need not be found.
  model_value->producer->op = ir::Reshape{};
  model_value->producer->inputs = {builder.cast(value, model_value->type)};
  graph.nodes.insert(graph.nodes.begin(), std::make_move_iterator(front.nodes.begin()),
                     std::make_move_iterator(front.nodes.end()));
}

void wrap_output(ir::Graph& graph, ir::Port& port, const IoFormat& format) {
  ir::Builder builder(graph);
  builder.trust_shapes();
  builder.set_origin(tenon::format("{} (output format)", port.name));
  port.type = format.type.value_or(port.type);
  port.value = builder.cast(port.value, port.type);
  if (format.format == TensorFormat::linear) return;

  const Arrangement arranged = arrangement_of(port, format.format);
  ir::Shape padding = port.shape;
  padding[arranged.channel_axis] = arranged.padded[arranged.channel_axis] - port.shape[arranged.channel_axis];
  if (padding[arranged.channel_axis] != 0) {
    ir::Value* zeros = builder.broadcast(builder.scalar(port.type, 0), padding);
    port.value = builder.concat({port.value, zeros}, arranged.channel_axis);
  }
  port.value = builder.permute(builder.reshape(port.value, arranged.split), arranged.order);
}

}  // namespace

void apply_io_formats(ir::Graph& graph, const std::map<std::string, IoFormat>& formats) {
  for (const auto& [name, format] : formats) {
    const auto input = std::ranges::find(graph.inputs, name, &ir::Port::name);
    const auto output = std::ranges::find(graph.outputs, name, &ir::Port::name);
    if (input == graph.inputs.end() && output == graph.outputs.end()) {
      std::vector<std::string> names;
      for (const auto* ports : {&graph.inputs, &graph.outputs}) {
        for (const ir::Port& port : *ports) names.push_back(port.name);
      }
      fail(Status::not_found, "an I/O format is given for '{}', but the model's inputs and outputs are {}",
           name, join(names));
    }
    if (output != graph.outputs.end() && changes(*output, format)) wrap_output(graph, *output, format);
    if (input != graph.inputs.end() && changes(*input, format)) wrap_input(graph, *input, format);
  }
}

}  // namespace tenon::native
