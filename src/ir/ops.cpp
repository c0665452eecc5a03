#include "ir/ops.h"

#include "base/format.h"

namespace tenon::ir {
namespace {

template <class... Kinds>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

std::string_view word_if(bool condition, std::string_view word) { return condition ? word : ""; }

std::string tail_text(const Program& tail) { return tail.empty() ? "" : format(" then {}", tail); }

std::string attributes(const Window& window) {
  return format("window {} strides {} dilations {} pads {} {}", tenon::to_string(window.size),
                tenon::to_string(window.strides), tenon::to_string(window.dilations), window.pads_before,
                window.pads_after);
}

std::string attributes(const Epilogue& epilogue) {
  return format("{}{}{}{}{}", word_if(epilogue.has_bias, " +bias"),
                word_if(epilogue.has_residual, " +residual"),
                word_if(epilogue.moments.has_value(), " reading moments"),
                word_if(epilogue.stores_moments, " storing moments"), tail_text(epilogue.tail));
}

template <class Kind>
std::string attributes(const Kind& op) {
  if constexpr (requires { op.groups; }) {
    return format("{} groups {}{}", attributes(op.window), op.groups, attributes(op.epilogue));
  } else {
    return "";
  }
}

std::string attributes(const Constant& op) { return op.weight_name; }
std::string attributes(const FromExtents& op) { return join(op.elements, ","); }
std::string attributes(const Permute& op) { return join(op.order, ","); }
std::string attributes(const Slice& op) { return format("from {} by {}", op.starts, op.steps); }
std::string attributes(const Pointwise& op) { return to_string(op.program); }
std::string attributes(const Concat& op) { return format("axis {}", op.axis); }
std::string attributes(const Gather& op) { return join(op.sources, ","); }
std::string attributes(const Scatter& op) {
  return format("{} {}", op.combine ? to_string(*op.combine) : "store", join(op.sources, ","));
}
std::string attributes(const Reduce& op) { return format("{} over {}", op.kind, join(op.axes, ",")); }
std::string attributes(const ArgReduce& op) {
  return format("{} {} over {}", op.last ? "last" : "first", op.largest ? "max" : "min", op.axis);
}
std::string attributes(const Scan& op) { return format("{} over {}", op.kind, op.axis); }
std::string attributes(const Softmax& op) {
  return format("{}over {}", word_if(op.logarithm, "log "), op.axis);
}
std::string attributes(const Norm& op) {
  return format("{} over last {} epsilon {}{}", op.centered ? "centered" : "rms", op.axis_count, op.epsilon,
                tail_text(op.tail));
}
std::string attributes(const MatMul& op) { return attributes(op.epilogue); }
std::string attributes(const Pool& op) {
  return format("{} {}{}", op.kind, attributes(op.window), word_if(op.counts_padding, " counting padding"));
}
std::string attributes(const Attention& op) {
  return format("scale {}{}{}", op.scale, op.causal_offset ? format(" causal {}", *op.causal_offset) : "",
                word_if(op.zeroes_masked_rows, " zeroing masked rows"));
}
std::string attributes(const Custom& op) { return op.name; }
std::string attributes(const ReadExtents& op) { return join(op.symbols, ","); }
std::string attributes(const HostCall& op) { return op.name; }
std::string attributes(const Loop& op) { return format("{} carried", op.carried_count); }

}  // namespace

std::string_view kind_name(const Op& op) {
  static constexpr std::string_view kNames[] = {"input",     "constant",   "iota",      "from_extents",
                                                "reshape",   "permute",    "broadcast", "slice",
                                                "pointwise", "concat",     "gather",    "scatter",
                                                "reduce",    "arg_reduce", "scan",      "softmax",
                                                "norm",      "matmul",     "conv",      "conv_transpose",
                                                "pool",      "attention",  "custom",    "read_extents",
                                                "host_call", "if",         "loop"};
  static_assert(std::size(kNames) == std::variant_size_v<Op>);
  return kNames[op.index()];
}

bool is_view(const Op& op) { return is_one_of<Reshape, Permute, Broadcast, Slice>(op); }

bool is_host_step(const Op& op) { return is_one_of<ReadExtents, HostCall, If, Loop>(op); }

bool is_opaque(const Op& op) { return is_host_step(op) || is_one_of<Custom>(op); }

Epilogue* epilogue_of(Op& op) {
  if (auto* product = std::get_if<MatMul>(&op)) return &product->epilogue;
  if (auto* product = std::get_if<Conv>(&op)) return &product->epilogue;
  if (auto* product = std::get_if<ConvTranspose>(&op)) return &product->epilogue;
  return nullptr;
}

const Epilogue* epilogue_of(const Op& op) { return epilogue_of(const_cast<Op&>(op)); }

std::vector<Graph*> subgraphs_of(const Op& op) {
  if (const auto* choice = std::get_if<If>(&op))
    return {choice->then_branch.get(), choice->else_branch.get()};
  if (const auto* loop = std::get_if<Loop>(&op)) return {loop->body.get()};
  return {};
}

std::string_view to_string(Reduction kind) {
  static constexpr std::string_view kNames[] = {"sum", "mean", "product", "min", "max"};
  return kNames[static_cast<size_t>(kind)];
}

std::string describe(const Op& op) {
  std::string text = std::visit([](const auto& kind) { return attributes(kind); }, op);
  if (text.starts_with(' ')) text.erase(0, 1);
  return text.empty() ? std::string(kind_name(op)) : format("{}<{}>", kind_name(op), text);
}

}  // namespace tenon::ir
