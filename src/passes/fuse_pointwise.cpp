#include "passes/match.h"
#include "passes/program_writer.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// Whether computing it again for every element that it is broadcast to costs less than a kernel.
bool is_cheap(const Node& node) {
  const std::vector<Instruction>& code = node.as<Pointwise>()->program.code;
  const auto is_slow = [](const Instruction& step) {
    return step.op == ScalarOp::div || step.op == ScalarOp::rem || step.op == ScalarOp::pow ||
           step.op >= ScalarOp::sqrt;
  };
  return code.size() <= 6 && std::none_of(code.begin(), code.end(), is_slow);
}

/// Replaces `node` with a Pointwise of the written program, whose outputs are like `outputs`.
Value* replace(Rewriter& rewriter, const ProgramWriter& writer, const std::vector<int>& results,
               const Values& outputs, const Shape& shape, const ViewChain& afterwards = {}) {
  if (!writer.fits(outputs.size())) return nullptr;
  std::vector<std::pair<DataType, Shape>> types;
  for (const Value* output : outputs) types.emplace_back(output->type, shape);
  const Node* fused = rewriter.append(Pointwise{writer.finish(results)}, writer.inputs(), std::move(types));
  for (size_t i = 1; i < outputs.size(); ++i)
    rewriter.also_replace(outputs[i], replay(rewriter, afterwards, fused->output(i)));
  return replay(rewriter, afterwards, fused->output());
}

Values outputs_of(const Node& node) {
  Values outputs;
  for (const auto& output : node.outputs) outputs.push_back(output.get());
  return outputs;
}

/// Where a fused program runs: the views between the two nodes go either before the producer or after the
/// consumer.
enum class Frame : uint8_t { consumer, producer };

/// Fuses the Pointwise at the base of `chain` into `node`. Its outputs are stored too if others read them.
Value* take_in(Rewriter& rewriter, const Node& node, const ViewChain& chain, Frame frame) {
  const Node& producer = *chain.base->producer;
  const Value* link = chain.views.empty() ? chain.base : chain.views.back()->output();
  ProgramWriter writer;
  bool needs_copy = false;
  const auto load = [&](Value* operand, Frame home) {
    if (home == frame || chain.views.empty()) return writer.load(operand);
    Value* moved =
        frame == Frame::consumer ? replay(rewriter, chain, operand) : rewind(rewriter, chain, operand);
    needs_copy |= !is_strided(moved);
    return writer.load(moved);
  };

  std::vector<int> operands;
  for (Value* input : producer.inputs) operands.push_back(load(input, Frame::producer));
  const std::vector<int> produced = writer.write(producer.as<Pointwise>()->program, operands);
  Values offered = outputs_of(producer);
  if (!chain.views.empty()) offered[0] = const_cast<Value*>(link);
  operands.clear();
  for (Value* input : node.inputs) {
    const size_t index = std::find(offered.begin(), offered.end(), input) - offered.begin();
    operands.push_back(index < offered.size() ? produced[index] : load(input, Frame::consumer));
  }
  if (needs_copy) return nullptr;

  std::vector<int> results = writer.write(node.as<Pointwise>()->program, operands);
  Values outputs = outputs_of(node);
  for (size_t i = 0; chain.views.empty() && i < offered.size(); ++i) {
    if (rewriter.uses(offered[i]) == std::count(node.inputs.begin(), node.inputs.end(), offered[i])) continue;
    if (rewriter.earlier_uses(offered[i]) > 0) return nullptr;
    results.push_back(produced[i]);
    outputs.push_back(offered[i]);
  }
  if (frame == Frame::consumer) return replace(rewriter, writer, results, outputs, link->shape);
  return replace(rewriter, writer, results, outputs, chain.base->shape, chain);
}

Value* fuse(Rewriter& rewriter, Node& node, bool takes_shared) {
  if (!node.as<Pointwise>()) return nullptr;
  ProgramWriter writer;
  std::vector<int> operands;
  for (Value* input : node.inputs) operands.push_back(writer.load(input));
  if (writer.inputs() != node.inputs) {
    return replace(rewriter, writer, writer.write(node.as<Pointwise>()->program, operands), outputs_of(node),
                   node.output()->shape);
  }

  for (Value* input : node.inputs) {
    const ViewChain chain = chain_of(input);
    const Node& producer = *chain.base->producer;
    if (!producer.as<Pointwise>() || rewriter.is_weight(chain.base) != rewriter.is_weight(node.output()))
      continue;
    const bool is_alone = producer.outputs.size() == 1 && is_private(rewriter, chain, node);
    const bool is_wanted = chain.has<Broadcast>() ? takes_shared && is_alone && is_cheap(producer)
                                                  : is_alone || (takes_shared && chain.views.empty());
    if (!is_wanted) continue;
    Value* fused = take_in(rewriter, node, chain, Frame::consumer);
    if (!fused && !chain.views.empty() && chain.is_invertible())
      fused = take_in(rewriter, node, chain, Frame::producer);
    if (fused) return fused;
  }
  return nullptr;
}

}  // namespace

Value* fuse_pointwise(Rewriter& rewriter, Node& node) { return fuse(rewriter, node, false); }

Value* fuse_shared_pointwise(Rewriter& rewriter, Node& node) { return fuse(rewriter, node, true); }

}  // namespace tenon::passes
