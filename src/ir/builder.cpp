#include "ir/builder.h"

#include <algorithm>

#include "base/format.h"
#include "ir/builder_state.h"
#include "ir/fold.h"
#include "ir/ratio.h"

namespace tenon::ir {
namespace {

constexpr const char* kOutgrowsType =
    "the model computes an extent in a 32-bit type, which cannot hold it exactly for inputs this large";

Port* port_of(Graph& graph, const Value* value) {
  const auto port = std::find_if(graph.inputs.begin(), graph.inputs.end(),
                                 [&](const Port& input) { return input.value == value; });
  return port == graph.inputs.end() ? nullptr : &*port;
}

std::optional<std::vector<Extent>> shape_input_elements(Graph& graph, const Value* value) {
  const Port* port = port_of(graph, value);
  if (!port || port->value_symbols.empty()) return std::nullopt;
  std::vector<Extent> elements;
  for (const int id : port->value_symbols) {
    const Symbol& symbol = graph.symbols->at(id);
    elements.push_back(Extent::symbol(id, symbol.name, symbol.bounds));
  }
  return elements;
}

std::optional<SymbolicElements> fold_extents(Graph& graph, const Value* value) {
  return fold_symbolic(value, false, [&](const Value* input) { return shape_input_elements(graph, input); });
}

/// A new symbol for each element of `value`.
std::vector<Extent> element_symbols(Builder& builder, const Value* value, const std::string& name) {
  std::vector<Extent> elements(product(value->shape).bounds().max);
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] =
        builder.new_symbol(value->rank() == 0 ? name : format("{}[{}]", name, i), range_of(value->type));
  }
  return elements;
}

std::vector<int> ids_of(const std::vector<Extent>& symbols) {
  std::vector<int> ids(symbols.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = symbols[i].symbols().at(0);
  return ids;
}

}  // namespace

void check_axis(const Value* x, int axis) {
  if (axis < 0 || axis >= x->rank())
    fail(Status::invalid_argument, "the shape {} has no axis {}", x->shape, axis);
}

void check_same_type(std::string_view operation, const Value* a, const Value* b) {
  if (a->type != b->type) {
    fail(Status::invalid_argument, "{} needs operands of one type, but got {} and {}", operation, a->type,
         b->type);
  }
}

Builder::Builder(Graph& graph) : graph_(graph), state_(std::make_shared<State>()) {}

void Builder::set_origin(std::string name, bool is_pinned_fp32) {
  state_->origin = std::move(name);
  state_->is_pinned_fp32 = is_pinned_fp32;
}

void Builder::trust_shapes() { state_->trusts_shapes = true; }

Extent Builder::new_symbol(std::string name, Range bounds) {
  graph_.symbols->push_back({name, bounds});
  return Extent::symbol(static_cast<int>(graph_.symbols->size()) - 1, std::move(name), bounds);
}

void Builder::require(const Extent& condition, std::string message, std::vector<Shape> shapes) {
  if (state_->trusts_shapes) return;
  if (condition == 0) {
    size_t position = 0;
    for (const Shape& shape : shapes) {
      position = message.find("{}", position);
      if (position == std::string::npos) break;
      const std::string text = to_string(shape);
      message.replace(position, 2, text);
      position += text.size();
    }
    throw Error(Status::invalid_argument, message);
  }
  if (condition.constant() || !state_->required.insert(condition.hash()).second) return;
  graph_.requirements.push_back({condition, state_->origin, std::move(message), std::move(shapes)});
}

Node* Builder::append(Op op, Values inputs, std::vector<std::pair<DataType, Shape>> outputs) {
  Node* node = graph_.nodes.emplace_back(std::make_unique<Node>()).get();
  node->op = std::move(op);
  node->inputs = std::move(inputs);
  node->is_pinned_fp32 = state_->is_pinned_fp32;
  if (!state_->origin.empty()) node->origins = {state_->origin};
  for (auto& [type, shape] : outputs) {
    node->outputs.push_back(std::make_unique<Value>(Value{type, std::move(shape), node}));
  }
  return node;
}

Value* Builder::emit(Op op, Values inputs, DataType type, Shape shape) {
  Node* node = append(std::move(op), std::move(inputs), {{type, std::move(shape)}});
  // A broadcast stays a view, so that a scalar is still seen to be one.
  if (node->as<Broadcast>()) return node->output();
  if (std::optional<Tensor> tensor = fold_constant(*node)) {
    graph_.nodes.pop_back();
    return constant(std::move(*tensor));
  }
  const auto dims = small_dims(node->output()->shape, kMaxSymbolicElements);
  std::optional<SymbolicElements> folded = dims ? fold_extents(graph_, node->output()) : std::nullopt;
  if (!dims || !folded) return node->output();
  graph_.nodes.pop_back();
  require(folded->condition, kOutgrowsType);
  Value* extents = from_extents(std::move(folded->elements), *dims);
  if (type == DataType::int64 || extents->producer->as<Constant>()) return cast(extents, type);
  Program narrowing{{{ScalarOp::operand, DataType::int64}, {ScalarOp::cast, type}}, {1}};
  return append(Pointwise{std::move(narrowing)}, {extents}, {{type, extents->shape}})->output();
}

Value* Builder::input(std::string name, DataType type, Shape shape) {
  Value* value = append(Input{}, {}, {{type, shape}})->output();
  graph_.inputs.push_back({std::move(name), type, std::move(shape), value});
  return value;
}

void Builder::output(std::string name, Value* value) {
  graph_.outputs.push_back({std::move(name), value->type, value->shape, value});
}

Value* Builder::constant(Tensor value, std::string weight_name, bool is_refittable) {
  std::pair output{value.type(), shape_of(value.shape())};
  return append(Constant{std::move(value), std::move(weight_name), is_refittable}, {}, {std::move(output)})
      ->output();
}

Value* Builder::scalar(DataType type, double value) {
  Tensor tensor(type, {});
  store(tensor, 0, convert({.real = value}, DataType::float64, type));
  return constant(std::move(tensor));
}

Value* Builder::iota(const Extent& length) {
  return append(Iota{}, {}, {{DataType::int64, {length}}})->output();
}

Value* Builder::from_extents(std::vector<Extent> elements, const Dims& shape) {
  require(is_equal(std::ssize(elements), element_count(shape)), "{} elements cannot have the shape {}",
          {{std::ssize(elements)}, shape_of(shape)});
  if (const auto values = constant_dims(elements)) return constant(Tensor::of(shape, *values));
  return append(FromExtents{std::move(elements)}, {}, {{DataType::int64, shape_of(shape)}})->output();
}

std::optional<std::vector<Extent>> Builder::known_extents(const Value* value) const {
  std::optional<SymbolicElements> folded = fold_extents(graph_, value);
  return folded ? std::optional(std::move(folded->elements)) : std::nullopt;
}

std::optional<Tensor> Builder::known_tensor(const Value* value) const { return ir::known_tensor(value); }

std::vector<Extent> Builder::extents_of(Value* value) {
  if (is_floating(value->type) || !small_dims(value->shape, kMaxFoldedElements)) {
    fail(Status::not_supported,
         "values that set a shape must be a few integers, of a known number; found {} {}", value->type,
         value->shape);
  }
  if (product(value->shape) == 0) return {};
  if (const auto found = state_->read_back.find(value); found != state_->read_back.end())
    return found->second;

  const size_t symbol_count = graph_.symbols->size();
  std::vector<Port*> promoted;
  auto folded = fold_symbolic(value, true, [&](const Value* input) {
    Port* port = port_of(graph_, input);
    if (port && port->value_symbols.empty() && !graph_.is_subgraph && port->type == input->type &&
        !is_floating(input->type) && small_dims(input->shape, kMaxSymbolicElements)) {
      port->value_symbols = ids_of(element_symbols(*this, input, port->name));
      promoted.push_back(port);
    }
    return shape_input_elements(graph_, input);
  });
  if (folded) {
    require(folded->condition, kOutgrowsType);
    return std::move(folded->elements);
  }
  for (Port* port : promoted) port->value_symbols.clear();
  graph_.symbols->resize(symbol_count);

  std::vector<Extent> elements =
      element_symbols(*this, value, value->names.empty() ? state_->origin : value->names[0]);
  append(ReadExtents{ids_of(elements)}, {cast(value, DataType::int64)}, {});
  return state_->read_back[value] = std::move(elements);
}

}  // namespace tenon::ir
