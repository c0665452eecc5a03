#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

Expr likelihood_loss(Call& call, const Expr& log_probabilities) {
  const Expr x = log_probabilities.widened();
  const Expr target = call[1].cast(DataType::int64);
  const Expr is_ignored = call.has("ignore_index") ? equal(target, call.integer("ignore_index"))
                                                   : scalar(call.builder(), DataType::boolean, 0);
  const Expr classes = where(is_ignored, 0, target);
  const Expr weights = where(is_ignored, 0, call.has(2) ? call[2].widened().take(0, classes) : x.like(1))
                           .broadcast(target.shape());
  Expr loss = where(is_ignored, 0, -x.take_along(1, classes.unsqueeze(1)).squeeze(1) * weights);
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = loss.flat().sum({0}).reshape({});
  if (reduction == "mean") loss = loss / weights.flat().sum({0}).reshape({});
  return loss.cast(log_probabilities.type());
}

Results cross_entropy(Call& call) {
  const Expr log_probabilities = softmax(call[0], 1, true);
  return {likelihood_loss(call, log_probabilities), log_probabilities};
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", [](Call& call) -> Results { return likelihood_loss(call, call[0]); }},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
};

}  // namespace

OperatorFamily losses_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
