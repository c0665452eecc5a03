#include "cuda/kernels/kernels.h"

namespace tenon::cuda {
namespace {

template <class... Ops>
bool is_one_of(const ir::Op& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

// A library seldom beats the Hopper kernel and is slow to plan, so beside it only its first choices are
// timed.
Tactics beside(const Tactics& hopper, Tactics library) {
  if (hopper.empty()) return library;
  std::erase_if(library, [](const Tactic& tactic) { return !tactic.is_fallback; });
  for (Tactic& tactic : library) tactic.is_long_shot = true;
  return library;
}

}  // namespace

Tactics tactics_for(const KernelSpec& spec, Toolbox& toolbox) {
  Tactics tactics;
  const auto offer = [&](const Tactics& more) { tactics.insert(tactics.end(), more.begin(), more.end()); };
  const auto end_with = [&](auto* make) {
    tactics.push_back({"plain", [make, &spec, &toolbox] { return make(spec, toolbox); }});
    return tactics;
  };
  const ir::Op& op = spec.op;
  if (is_one_of<ir::Pointwise>(op)) return end_with(pointwise_kernel);
  if (is_one_of<ir::Iota, ir::FromExtents>(op)) return end_with(sequence_kernel);
  if (is_one_of<ir::Gather>(op)) return end_with(gather_kernel);
  if (is_one_of<ir::Scatter>(op)) return end_with(scatter_kernel);
  if (is_one_of<ir::Pool>(op)) return end_with(pool_kernel);
  if (is_one_of<ir::Attention>(op)) {
    offer(hopper_attention_tactics(spec, toolbox));
    offer(decode_attention_tactics(spec, toolbox));
    offer(tensor_attention_tactics(spec, toolbox));
    return end_with(plain_attention_kernel);
  }
  if (is_one_of<ir::MatMul>(op)) {
    offer(hopper_tactics(spec, toolbox));
    // The library would multiply the rows that are not live too, which timing on full rows does not show.
    if (tactics.empty() || !spec.has_packed_rows) offer(beside(tactics, cublas_tactics(spec, toolbox)));
    offer(skinny_tactics(spec, toolbox));
    return end_with(plain_matmul_kernel);
  }
  if (is_one_of<ir::Conv, ir::ConvTranspose>(op)) {
    offer(hopper_tactics(spec, toolbox));
    offer(few_channel_tactics(spec, toolbox));
    const Tactics depthwise = depthwise_tactics(spec, toolbox);
    offer(depthwise.empty() ? beside(tactics, cudnn_tactics(spec, toolbox)) : depthwise);
    offer(skinny_tactics(spec, toolbox));
    return end_with(direct_conv_kernel);
  }
  return end_with(row_kernel);
}

}  // namespace tenon::cuda
