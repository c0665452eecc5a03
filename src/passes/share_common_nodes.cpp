#include <string>
#include <type_traits>

#include "passes/rules.h"

namespace tenon::passes {
namespace {

constexpr int64_t kLargestSharedConstant = 512;

/// Bytes that are equal for nodes that compute the same.
class Key {
 public:
  std::string bytes;

  template <class... Fields>
  bool add(const Fields&... fields) {
    (add_field(fields), ...);
    return true;
  }

  /// Adds the attributes, or gives false for a kind of node that is never shared.
  template <class Kind>
  bool operator()(const Kind& /*op*/) {
    return std::is_empty_v<Kind> && !std::is_same_v<Kind, Input>;
  }
  bool operator()(const Constant& op) {
    const bool is_small = op.value.byte_size() <= kLargestSharedConstant;
    return !op.is_refittable && is_small && add(op.value.bytes());
  }
  bool operator()(const FromExtents& op) { return add(op.elements); }
  bool operator()(const Permute& op) { return add(op.order); }
  bool operator()(const Slice& op) { return add(op.starts, op.steps); }
  bool operator()(const Pointwise& op) { return add(op.program); }
  bool operator()(const Concat& op) { return add(op.axis); }
  bool operator()(const Gather& op) { return add(op.sources); }
  bool operator()(const Reduce& op) { return add(op.kind, op.axes); }
  bool operator()(const ArgReduce& op) { return add(op.axis, op.largest, op.last); }
  bool operator()(const Scan& op) { return add(op.kind, op.axis); }
  bool operator()(const Softmax& op) { return add(op.axis, op.logarithm); }
  bool operator()(const Norm& op) { return add(op.axis_count, op.epsilon, op.centered, op.tail); }
  bool operator()(const MatMul& op) {
    return add(op.epilogue.has_bias, op.epilogue.has_residual, op.epilogue.tail);
  }

 private:
  void add_field(const Extent& extent) { add(extent.hash()); }
  void add_field(const Program& program) { add(program.code, program.results); }
  void add_field(const Instruction& step) {
    add(step.op, step.type, step.arguments, step.real, step.integer);
  }
  void add_field(Value* value) { add(reinterpret_cast<uintptr_t>(value)); }

  template <class T>
  void add_field(const T& field) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&field), sizeof(field));
    } else {
      add(field.size());
      for (const auto& element : field) add_field(element);
    }
  }
};

}  // namespace

Rule share_common_nodes() {
  const auto seen = std::make_shared<std::unordered_map<std::string, Node*>>();
  return [seen](Rewriter& /*rewriter*/, Node& node) -> Value* {
    Key key;
    if (node.outputs.size() != 1 || !std::visit(key, node.op)) return nullptr;
    key.add(node.op.index(), node.inputs, node.row_ends, node.output()->type, node.output()->shape);
    Node& first = *seen->emplace(std::move(key.bytes), &node).first->second;
    if (&first == &node) return nullptr;
    first.is_pinned_fp32 |= node.is_pinned_fp32;
    if (!node.inputs.empty() && !is_view(node.op)) {
      first.origins.insert(first.origins.end(), node.origins.begin(), node.origins.end());
    }
    return first.output();
  };
}

}  // namespace tenon::passes
