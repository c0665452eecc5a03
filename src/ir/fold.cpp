#include "ir/fold.h"

#include <algorithm>
#include <numeric>

#include "ir/number.h"

namespace tenon::ir {
namespace {

Dims strides_of(const Dims& dims) { return evaluate(dense_strides(shape_of(dims)), {}); }

/// offset + coordinates . strides, for all coordinates of `dims` in row-major order.
std::vector<int64_t> strided_indices(const Dims& dims, const Dims& strides, int64_t offset = 0) {
  if (element_count(dims) == 0) return {};
  std::vector<int64_t> indices{offset};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    std::vector<int64_t> next;
    for (const int64_t base : indices) {
      for (int64_t i = 0; i < dims[axis]; ++i) next.push_back(base + i * strides[axis]);
    }
    indices = std::move(next);
  }
  return indices;
}

std::optional<std::vector<int64_t>> view_indices(const Node& node, const Dims& input, const Dims& output) {
  if (node.as<Reshape>()) return strided_indices(output, strides_of(output));
  if (node.as<Broadcast>()) return reduction_targets(output, input);
  const Dims dense = strides_of(input);
  Dims strides(output.size());
  int64_t offset = 0;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (const auto* permute = node.as<Permute>()) {
      strides[axis] = dense[permute->order[axis]];
      continue;
    }
    const auto start = node.as<Slice>()->starts[axis].constant();
    const auto step = node.as<Slice>()->steps[axis].constant();
    if (!start || !step) return std::nullopt;
    const Range last = (Extent(*step) * (output[axis] - 1) + *start).bounds();
    if (std::min(*start, last.min) < 0 || std::max(*start, last.max) >= input[axis]) return std::nullopt;
    strides[axis] = output[axis] > 1 ? dense[axis] * *step : 0;
    offset += dense[axis] * *start;
  }
  return strided_indices(output, strides, offset);
}

std::optional<std::vector<int64_t>> gather_indices(const Node& node, const Dims& data, const Dims& output) {
  const Axes& sources = node.as<Gather>()->sources;
  const Dims dense = strides_of(data);
  Dims strides(output.size());
  for (size_t axis = 0; axis < data.size(); ++axis) {
    if (sources[axis] >= 0) strides[sources[axis]] += dense[axis];
  }
  std::vector<int64_t> result = strided_indices(output, strides);
  size_t next_input = 1;
  for (size_t axis = 0; axis < data.size(); ++axis) {
    if (sources[axis] >= 0) continue;
    const std::optional<Tensor> indices = known_tensor(node.inputs[next_input++]);
    if (!indices) return std::nullopt;
    for (int64_t i = 0; i < indices->size(); ++i) {
      const int64_t index = load(*indices, i).integer;
      // A bad index is left to be the run's fault.
      if (index < -data[axis] || index >= data[axis]) return std::nullopt;
      result[i] += (index < 0 ? index + data[axis] : index) * dense[axis];
    }
  }
  return result;
}

std::optional<std::vector<ElementSource>> concat_sources(const Node& node, const Dims& output) {
  const int axis = node.as<Concat>()->axis;
  const Dims strides = strides_of(output);
  std::vector<ElementSource> sources(element_count(output));
  int64_t offset = 0;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const auto dims = constant_dims(node.inputs[input]->shape);
    if (!dims) return std::nullopt;
    int64_t index = 0;
    for (const int64_t target : strided_indices(*dims, strides, offset)) sources[target] = {input, index++};
    offset += (*dims)[axis] * strides[axis];
  }
  return sources;
}

void run_program(const Program& program, const std::vector<Tensor>& inputs, Tensor& output) {
  std::vector<Number> registers(program.code.size());
  for (int64_t element = 0; element < output.size(); ++element) {
    for (size_t i = 0; i < program.code.size(); ++i) {
      const Instruction& step = program.code[i];
      std::array<Number, 3> operands;
      DataType type = step.type;
      for (int k = 0; k < arity(step.op); ++k) {
        operands.at(k) = registers[step.arguments.at(k)];
        type = register_type(program.code[step.arguments.at(k)].type);
      }
      switch (step.op) {
        case ScalarOp::operand: registers[i] = load(inputs[step.arguments[0]], element); break;
        case ScalarOp::literal: registers[i] = {step.real, step.integer}; break;
        case ScalarOp::cast: registers[i] = convert(operands[0], type, step.type); break;
        default: registers[i] = compute(step.op, type, operands);
      }
    }
    store(output, element, registers[program.results[0]]);
  }
}

void run_reduction(Reduction kind, const Tensor& input, Tensor& output) {
  const DataType type = register_type(input.type());
  std::vector<std::optional<Number>> totals(output.size());
  int64_t index = 0;
  for (const int64_t target : reduction_targets(input.shape(), output.shape())) {
    const Number next = load(input, index++);
    std::optional<Number>& total = totals[target];
    total = total ? compute(combining_op(kind), type, std::array{*total, next}) : next;
  }
  const Number count = convert({.integer = input.size() / output.size()}, DataType::int64, type);
  for (int64_t i = 0; i < output.size(); ++i) {
    const Number total = totals[i].value_or(Number{});
    store(output, i,
          kind == Reduction::mean ? compute(ScalarOp::div, type, std::array{total, count}) : total);
  }
}

/// Whether known_tensor() may succeed; it costs nothing.
bool may_be_known(const Value* value) {
  const Node& node = *value->producer;
  if (const auto* constant = node.as<Constant>()) return !constant->is_refittable;
  return node.as<Iota>() || (node.as<Broadcast>() && may_be_known(node.inputs[0]));
}

}  // namespace

std::optional<Dims> small_dims(const Shape& shape, int64_t limit) {
  std::optional<Dims> dims = constant_dims(shape);
  if (!dims) return std::nullopt;
  Extent size = 1;
  for (const int64_t extent : *dims) size = size * (extent < 0 ? limit + 1 : std::max<int64_t>(extent, 1));
  return size.bounds().max <= limit ? dims : std::nullopt;
}

std::vector<int64_t> reduction_targets(const Dims& input, const Dims& output) {
  Dims strides = strides_of(output);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (output[axis] == 1) strides[axis] = 0;
  }
  return strided_indices(input, strides);
}

ScalarOp combining_op(Reduction kind) {
  static constexpr std::array kOps{ScalarOp::add, ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
  return kOps.at(static_cast<size_t>(kind));
}

std::optional<std::vector<ElementSource>> element_sources(const Node& node) {
  if (!is_view(node.op) && !node.as<Concat>() && !node.as<Gather>()) return std::nullopt;
  const auto output = small_dims(node.output()->shape, kMaxFoldedElements);
  const auto input = constant_dims(node.inputs[0]->shape);
  if (!output || !input) return std::nullopt;
  if (element_count(*output) == 0) return std::vector<ElementSource>{};
  if (node.as<Concat>()) return concat_sources(node, *output);
  const auto indices =
      node.as<Gather>() ? gather_indices(node, *input, *output) : view_indices(node, *input, *output);
  if (!indices) return std::nullopt;
  std::vector<ElementSource> sources;
  for (const int64_t index : *indices) sources.push_back({0, index});
  return sources;
}

std::optional<Tensor> known_tensor(const Value* value) {
  if (!may_be_known(value)) return std::nullopt;
  if (const auto* constant = value->producer->as<Constant>()) return constant->value;
  return fold_constant(*value->producer);
}

std::optional<Tensor> fold_constant(const Node& node) {
  if (node.outputs.size() != 1 || !std::all_of(node.inputs.begin(), node.inputs.end(), may_be_known)) {
    return std::nullopt;
  }
  const auto dims = small_dims(node.output()->shape, kMaxFoldedElements);
  if (!dims) return std::nullopt;
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs) {
    std::optional<Tensor> tensor = known_tensor(input);
    if (!tensor) return std::nullopt;
    inputs.push_back(std::move(*tensor));
  }

  Tensor output(node.output()->type, *dims);
  if (node.as<Iota>()) {
    std::iota(output.values<int64_t>().begin(), output.values<int64_t>().end(), 0);
  } else if (const auto* pointwise = node.as<Pointwise>()) {
    run_program(pointwise->program, inputs, output);
  } else if (const auto* reduce = node.as<Reduce>()) {
    const bool could_wrap = reduce->kind == Reduction::mean && !is_floating(output.type());
    if (inputs[0].size() == 0 || inputs[0].size() > kMaxFoldedElements || could_wrap) return std::nullopt;
    run_reduction(reduce->kind, inputs[0], output);
  } else if (const auto sources = element_sources(node)) {
    int64_t index = 0;
    for (const ElementSource& source : *sources)
      store(output, index++, load(inputs[source.input], source.index));
  } else {
    return std::nullopt;
  }
  return output;
}

}  // namespace tenon::ir
