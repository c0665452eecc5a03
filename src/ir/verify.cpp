#include <algorithm>
#include <unordered_set>

#include "base/format.h"
#include "ir/graph.h"
#include "ir/number.h"

namespace tenon::ir {
namespace {

/// Checks one node against its primitive's contract.
class Verifier {
 public:
  explicit Verifier(const Node& node) : node_(node) {}

  void expect(bool condition, std::string_view what) const {
    if (condition) return;
    fail(Status::runtime_error, "the {} made from [{}] breaks a rule of the IR: {}", describe(node_.op),
         join(node_.origins), what);
  }

  template <class Kind>
  void operator()(const Kind& op) const {
    if constexpr (requires { op.groups; }) {
      expect(input(0).rank() == output().rank() && input(1).rank() == output().rank(), "ranks agree");
      check_product(op.epilogue, output().shape.at(1));
    }
  }

  void operator()(const Constant& op) const {
    expect(op.value.type() == output().type && shape_of(op.value.shape()) == output().shape,
           "it matches its tensor");
  }

  void operator()(const Reshape& /*op*/) const {
    const auto from = product(input(0).shape).constant();
    const auto to = product(output().shape).constant();
    expect(!from || !to || from == to, "the size is kept");
  }

  void operator()(const Permute& op) const {
    Shape shape;
    for (const int axis : op.order) shape.push_back(input(0).shape.at(axis));
    expect(shape == output().shape, "extents follow the order");
  }

  void operator()(const Broadcast& /*op*/) const {
    expect(input(0).rank() == output().rank(), "the rank is kept");
  }

  void operator()(const Slice& op) const {
    const size_t rank = input(0).shape.size();
    expect(output().shape.size() == rank && op.starts.size() == rank && op.steps.size() == rank,
           "ranks agree");
  }

  void operator()(const Pointwise& op) const {
    check_program(op.program, operand_types(0, node_.inputs.size()), node_.outputs.size());
  }

  void operator()(const Concat& op) const {
    Extent total;
    for (const Value* part : node_.inputs) {
      Shape shape = output().shape;
      shape.at(op.axis) = part->shape.at(op.axis);
      expect(part->shape == shape && part->type == output().type, "parts match the output");
      total = total + shape[op.axis];
    }
    expect(total == output().shape.at(op.axis), "parts fill the output");
  }

  void operator()(const Gather& op) const { check_indices(op.sources, 1, output().shape); }

  void operator()(const Scatter& op) const {
    expect(input(0).type == output().type && input(1).type == output().type, "types agree");
    check_indices(op.sources, 2, input(1).shape);
  }

  void operator()(const Reduce& op) const {
    Shape shape = input(0).shape;
    for (const int axis : op.axes) shape.at(axis) = 1;
    expect(shape == output().shape, "reduced axes have extent 1");
  }

  void operator()(const Norm& op) const {
    expect(input(0).shape == output().shape, "the shape is kept");
    check_tail(op.tail, register_type(input(0).type), 1);
  }

  void operator()(const MatMul& op) const {
    const Shape& left = input(0).shape;
    const Shape& right = input(1).shape;
    expect(left.size() >= 2 && (right.size() == 2 || right.size() == left.size()), "ranks agree");
    Shape shape = left;
    shape.back() = right.back();
    expect(shape == output().shape && left.back() == right[right.size() - 2] &&
               std::equal(right.begin(), right.end() - 2, left.begin()),
           "extents agree");
    check_product(op.epilogue, right.back());
  }

  void operator()(const Attention& /*op*/) const {
    for (const Value* operand : node_.inputs) expect(operand->rank() == 4, "operands have rank 4");
    expect(input(0).type == input(1).type && input(0).type == input(2).type, "Q, K and V share a type");
    if (node_.inputs.size() < 4) return;
    Shape scores = input(0).shape;
    scores[3] = input(1).shape[2];
    expect(input(3).shape == scores && input(3).type == register_type(input(0).type),
           "the mask suits the scores");
  }

 private:
  const Value& input(size_t index) const {
    expect(index < node_.inputs.size(), "it has all its inputs");
    return *node_.inputs[index];
  }

  const Value& output() const { return *node_.outputs.at(0); }

  void check_indices(const Axes& sources, size_t first, const Shape& shape) const {
    expect(std::ssize(sources) == input(0).rank() &&
               first + std::count(sources.begin(), sources.end(), -1) == node_.inputs.size(),
           "every axis has a source");
    for (size_t i = first; i < node_.inputs.size(); ++i)
      expect(input(i).shape == shape, "indices have one shape");
  }

  void check_product(const Epilogue& epilogue, const Extent& channels) const {
    const bool is_int8 = sum_type(input(0).type) == DataType::int32 && bit_width(input(1).type) == 8;
    expect(is_int8 || input(0).type == input(1).type, "factors share a type");
    if (epilogue.has_bias)
      expect(input(epilogue.bias_input()).shape == Shape{channels}, "the bias is a vector");
    if (epilogue.has_residual) {
      const Value& residual = input(epilogue.residual_input());
      expect(residual.shape == output().shape && residual.type == output().type,
             "the residual is like the output");
    }
    expect(node_.outputs.size() == (epilogue.stores_moments ? 2 : 1), "only moments are a second output");
    if (epilogue.stores_moments) check_moments(*node_.output(1), channels);
    if (epilogue.moments) check_moments(*node_.inputs.back(), epilogue.moments->count);
    check_tail(epilogue.tail, sum_type(input(0).type), epilogue.first_extra_input(),
               epilogue.moments.has_value());
  }

  void check_moments(const Value& moments, const Extent& columns) const {
    Shape shape = output().shape;
    shape.back() = floor_div(columns, kMomentColumns) * 2;
    expect(node_.as<MatMul>() && moments.type == DataType::float32 && moments.shape == shape,
           "moments follow the rows");
  }

  void check_tail(const Program& tail, DataType type, size_t first_input, bool has_moments = false) const {
    expect(!tail.empty() || first_input == node_.inputs.size(), "only a tail has extras");
    std::vector<DataType> operands = operand_types(first_input, node_.inputs.size() - (has_moments ? 1 : 0));
    operands.insert(operands.begin(), type);
    operands.insert(operands.end(), has_moments ? 2 : 0, DataType::float32);
    check_program(tail.empty() ? copy_program(type) : tail, operands, 1);
  }

  std::vector<DataType> operand_types(size_t first, size_t end) const {
    std::vector<DataType> types;
    for (size_t i = first; i < end; ++i) {
      expect(input(i).shape == output().shape, "operands have the output's shape");
      types.push_back(register_type(input(i).type));
    }
    return types;
  }

  void check_program(const Program& program, const std::vector<DataType>& operands,
                     size_t result_count) const {
    std::vector<DataType> registers;
    for (const Instruction& step : program.code) {
      for (int i = 0; i < arity(step.op); ++i) {
        expect(static_cast<size_t>(step.arguments.at(i)) < registers.size(),
               "instructions read earlier ones");
      }
      if (step.op == ScalarOp::operand) {
        const size_t index = step.arguments[0];
        expect(index < operands.size() && operands[index] == step.type, "a load has its operand's type");
      } else if (step.op > ScalarOp::cast) {
        const DataType type = registers[step.arguments.at(arity(step.op) - 1)];
        const DataType first = step.op == ScalarOp::select ? DataType::boolean : type;
        expect(accepts(step.op, type) && registers[step.arguments[0]] == first &&
                   result_type(step.op, type) == step.type,
               "an operation's types agree");
      }
      registers.push_back(register_type(step.type));
    }
    expect(program.results.size() == result_count, "each output has a result");
    for (size_t i = 0; i < program.results.size(); ++i) {
      const DataType type = registers.at(program.results[i]);
      const Value& stored = *node_.output(i);
      expect(stored.shape == output().shape &&
                 (type == stored.type || (is_floating(type) && is_floating(stored.type))),
             "a result suits its output");
    }
  }

  const Node& node_;
};

}  // namespace

void verify(const Graph& graph) {
  std::unordered_set<const Value*> defined;
  for (const auto& node : graph.nodes) {
    const Verifier verifier(*node);
    for (const Value* input : node->inputs) verifier.expect(defined.contains(input), "it follows its inputs");
    verifier.expect(!node->row_ends || defined.contains(node->row_ends), "it follows its packing");
    for (const auto& output : node->outputs) {
      verifier.expect(output->producer == node.get(), "it produces its outputs");
      defined.insert(output.get());
    }
    if (is_view(node->op))
      verifier.expect(node->inputs.at(0)->type == node->output()->type, "the type is kept");
    std::visit(verifier, node->op);
    for (const Graph* subgraph : subgraphs_of(node->op)) verify(*subgraph);
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      if (!defined.contains(port.value))
        fail(Status::runtime_error, "no node produces the tensor '{}'", port.name);
    }
  }
}

}  // namespace tenon::ir
