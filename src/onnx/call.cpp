#include "onnx/call.h"

#include <algorithm>

#include "onnx/importer.h"
#include "onnx/limits.h"

namespace tenon::onnx {
namespace {

Extent only_element(const Extents& values, int input) {
  check(values.size() == 1, "input {} must hold one number, but it holds {}", input, values.size());
  return values[0];
}

}  // namespace

const Attribute* resolve_attribute(const Attribute& attribute, const Frame& frame) {
  const auto* reference = std::get_if<AttributeReference>(&attribute);
  if (reference == nullptr) return &attribute;
  const auto found = frame.attributes.find(reference->name);
  return found == frame.attributes.end() ? nullptr : &found->second;
}

Call::Call(Importer& importer, Scope& scope, const Node& node, std::vector<Datum> inputs)
    : importer_(importer), scope_(scope), node_(node), inputs_(std::move(inputs)) {}

const ImportOptions& Call::options() const { return importer_.options(); }

int64_t Call::opset() const {
  const auto found = scope_.frame.opsets->find(node_.domain);
  return found == scope_.frame.opsets->end() ? kNewestOpset : found->second;
}

bool Call::has(int input) const {
  return input < input_count() && (inputs_[input].tensor || inputs_[input].is_sequence());
}

Expr Call::peek(int input) const {
  check(has(input), "input {} is required, but missing", input);
  check(!inputs_[input].is_sequence(), "input {} must be a tensor, but it is a sequence", input);
  return region().adopt(inputs_[input].tensor);
}

Datum Call::datum(int input) {
  if (!has(input)) return {};
  Datum given = inputs_[input];
  sources_.push_back(given.use);
  given.tensor = region().adopt(given.tensor);
  if (given.packed) given.packed = Datum(given.packed->in(region())).packed;
  return given;
}

Expr Call::operator[](int input) {
  datum(input);
  return peek(input);
}

Exprs Call::tensors(int first) {
  Exprs all;
  for (int input = first; input < input_count(); ++input) all.push_back((*this)[input]);
  return all;
}

Exprs Call::sequence(int input) {
  const Datum given = datum(input);
  if (given.packed) fail(Status::not_supported, "the length of input {} must be known when building", input);
  check(given.sequence != nullptr, "input {} must be a sequence", input);
  Exprs elements;
  for (const Expr& element : *given.sequence) elements.push_back(region().adopt(element));
  return elements;
}

Extents Call::extents(const Expr& derived, const std::vector<int>& inputs) {
  const int input = inputs[0];
  check(!is_floating(derived.type()), "input {} must hold integers, but it is {}", input, derived.type());
  const std::optional<int64_t> count = derived.size().constant();
  if (!count || *count > kMaxUnrolled) {
    fail(Status::not_supported,
         "input {} sets a shape, so it must be short and of fixed length; its shape is {}", input,
         derived.shape());
  }
  const auto& nodes = builder().graph().nodes;
  const size_t nodes_before = nodes.size();
  Extents values = *count == 0 ? Extents() : builder().extents_of(derived.value());
  const bool is_read_back = std::any_of(nodes.begin() + static_cast<ptrdiff_t>(nodes_before), nodes.end(),
                                        [](const auto& node) { return ir::is_host_step(node->op); });
  for (const int source : inputs) {
    if (has(source)) importer_.uses().mark_shape(inputs_[source].use, is_read_back);
  }
  return values;
}

Extent Call::count(const Expr& derived, int input, int64_t most) {
  const std::optional<Extents> known = builder().known_extents(derived.value());
  importer_.uses().mark_shape(inputs_[input].use, !known);
  if (known) return known->front();
  const int id = static_cast<int>(builder().graph().symbols->size());
  builder().append(ir::ReadExtents{{id}}, {derived.value()}, {});
  return builder().new_symbol(node_.name, {0, most});
}

Extent Call::extent(int input) { return only_element(extents(input), input); }

Extents Call::sizes(int input) {
  Extents values = extents(input);
  for (const Extent& value : values) {
    builder().require(ir::is_less(-1, value), format("input {} holds {{}}, but must not be negative", input),
                      {values});
  }
  for (Extent& value : values) value = ir::max(value, 0);
  return values;
}

Extent Call::size(int input) { return only_element(sizes(input), input); }

std::optional<Extents> Call::list(std::string_view attribute, int input) {
  if (has(attribute)) return ir::shape_of(integers(attribute));
  return has(input) ? std::optional(extents(input)) : std::nullopt;
}

std::optional<std::vector<double>> Call::known(int input) {
  const std::optional<Tensor> tensor = builder().known_tensor(peek(input).cast(DataType::float64).value());
  if (!tensor) return std::nullopt;
  mark_structure(inputs_[input]);
  return std::vector(tensor->values<double>().begin(), tensor->values<double>().end());
}

bool Call::is_fixed(int input) const {
  const std::optional<Extents> values = builder().known_extents(peek(input).value());
  return values && ir::constant_dims(*values);
}

int64_t Call::fixed(int input) {
  if (const std::optional<int64_t> value = extent(input).constant()) return *value;
  fail(Status::not_supported, "input {} ('{}') must be known when building", input, node_.inputs[input]);
}

void Call::mark_structure(const Datum& datum) { importer_.uses().mark_shape(datum.use, false); }

const Attribute* Call::find(std::string_view attribute) const {
  const auto found = node_.attributes.find(attribute);
  return found == node_.attributes.end() ? nullptr : resolve_attribute(found->second, scope_.frame);
}

template <class T>
T Call::attribute(std::string_view name, std::string_view kind, const std::optional<T>& fallback) const {
  const Attribute* value = find(name);
  if (value == nullptr) {
    if (fallback) return *fallback;
    fail(Status::invalid_argument, "attribute '{}' is required, but missing", name);
  }
  if (const T* typed = std::get_if<T>(value)) return *typed;
  fail(std::holds_alternative<std::monostate>(*value) ? Status::not_supported : Status::invalid_argument,
       "attribute '{}' must be {}", name, kind);
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return attribute(name, "an integer", fallback);
}

int64_t Call::positive(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = integer(name, fallback);
  check(value > 0 && value <= INT32_MAX, "attribute '{}' must be positive and under 2^31, but it is {}", name,
        value);
  return value;
}

int Call::axis(int rank, std::optional<int64_t> fallback) const {
  return resolve_axis(integer("axis", fallback), rank);
}

double Call::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : attribute<float>(name, "a float", {});
}

Dims Call::integers(std::string_view name, const std::optional<Dims>& fallback) const {
  return attribute(name, "a list of integers", fallback);
}

std::vector<float> Call::reals(std::string_view name) const {
  return attribute<std::vector<float>>(name, "a list of floats", std::vector<float>());
}

std::string Call::text(std::string_view name) const { return attribute<std::string>(name, "a string", {}); }

std::vector<std::string> Call::texts(std::string_view name) const {
  return attribute<std::vector<std::string>>(name, "a list of strings", std::vector<std::string>());
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return *choices.begin();
  const std::string given = text(name);
  if (const auto* found = std::ranges::find(choices, given); found != choices.end()) return *found;
  fail(Status::not_supported, "attribute '{}' is '{}', but it must be one of {}", name, given, join(choices));
}

Tensor Call::tensor(std::string_view name) const {
  return attribute<Tensor>(name, "a numeric or boolean tensor", {});
}

DataType Call::type(std::string_view name, std::optional<DataType> fallback) const {
  if (fallback && integer(name, 0) == 0) return *fallback;
  if (const std::optional<DataType> named = data_type_from_onnx(integer(name))) return *named;
  fail(Status::not_supported, "attribute '{}' names ONNX element type {}, which is not supported", name,
       integer(name));
}

const Graph& Call::graph(std::string_view name) const {
  return *attribute<std::shared_ptr<const Graph>>(name, "a graph", {});
}

std::optional<int> Call::declared_rank(int output) const {
  const ValueInfo* info = wants(output) ? importer_.declared(scope_.graph, node_.outputs[output]) : nullptr;
  return info != nullptr && info->shape ? std::optional(static_cast<int>(info->shape->size())) : std::nullopt;
}

std::vector<Datum> Call::run(const Graph& graph, Region& region, std::vector<Datum> arguments) {
  for (Datum& argument : arguments) {
    if (argument.use < 0) argument.use = importer_.uses().add(sources_);
  }
  std::vector<Datum> results = importer_.import_subgraph(graph, scope_, region, std::move(arguments));
  importer_.set_origin(scope_, node_);
  for (Datum& result : results) {
    sources_.push_back(result.use);
    result.tensor = region.adopt(result.tensor);
  }
  return results;
}

Exprs Call::on_host(const Exprs& inputs, std::vector<std::pair<DataType, Shape>> outputs,
                    std::function<std::vector<Tensor>(std::span<const Tensor>)> function) const {
  return append(ir::HostCall{node_.op_type, std::move(function)}, inputs, std::move(outputs));
}

Exprs Call::append(ir::Op op, const Exprs& inputs, std::vector<std::pair<DataType, Shape>> outputs) const {
  const ir::Node* step = builder().append(std::move(op), values_of(inputs), std::move(outputs));
  Exprs results;
  for (const auto& output : step->outputs) results.emplace_back(builder(), output.get());
  return results;
}

void Call::require_shape(const Expr& tensor, const Shape& expected, std::string_view what) const {
  Extent is_same = tensor.shape().size() == expected.size() ? 1 : 0;
  for (int axis = 0; is_same != 0 && axis < tensor.rank(); ++axis) {
    is_same = ir::min(is_same, ir::is_equal(tensor.dim(axis), expected[axis]));
  }
  builder().require(is_same, format("{} must have shape {{}}, not {{}}", what), {expected, tensor.shape()});
}

}  // namespace tenon::onnx
