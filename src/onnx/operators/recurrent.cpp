#include "onnx/operators/activations.h"
#include "onnx/operators/families.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/slicing.h"

namespace tenon::onnx {
namespace {

enum Input : uint8_t {
  kX,
  kWeights,
  kRecurrence,
  kBias,
  kLengths,
  kInitialHidden,
  kInitialCell,
  kPeepholes,
  kWeightScale
};

bool is_quantized(const Call& call) { return call.node().domain == kMicrosoftDomain; }

/// One direction of kWeights or kRecurrence, as [depth, gates * hidden]. Floating weights have no scale.
Quantized matrix_of(Call& call, Region& region, int input, int direction) {
  const auto own = [&](int index) { return region.adopt(call[index]).at(0, direction); };
  if (!is_quantized(call)) return {own(input).transposed()};
  const int scale = kWeightScale + 2 * (input - kWeights);
  return {own(input), own(scale), own(scale + 1)};
}

Expr project(const Expr& x, const Quantized& matrix) {
  return matrix.scale ? scaled_matmul(quantize_by_range(x), matrix) : matmul(x, matrix.codes);
}

/// One step of one direction. Its tensors belong to the loop's body.
struct Step {
  const Call& call;
  std::span<const Activation> activations;
  Extent hidden_size;
  Expr projected;  ///< The input times its weights, plus their bias: [batch, gates * hidden].
  Quantized recurrence;
  Expr recurrence_bias;
  Expr peepholes;
  Exprs states;

  Expr gates(const Expr& all, int first, int count = 1) const {
    return all.slice(-1, first * hidden_size, count * hidden_size);
  }
  Expr recur(const Expr& hidden, int first, int count) const {
    const Expr product =
        project(hidden, {gates(recurrence.codes, first, count), recurrence.scale, recurrence.zero_point});
    return recurrence_bias ? product + gates(recurrence_bias, first, count) : product;
  }
  Expr activate(int index, const Expr& x) const {
    return activations[index](call.has("clip") ? clamp(x, -call.real("clip"), call.real("clip")) : x);
  }
};

struct Cell {
  int state_count;
  std::vector<std::string> default_activations;
  Exprs (*next_states)(const Step&);
};

Exprs plain_step(const Step& step) {
  return {step.activate(0, step.projected + step.recur(step.states[0], 0, 1))};
}

Exprs gru_step(const Step& step) {
  const Expr& hidden = step.states[0];
  const bool resets_late = step.call.flag("linear_before_reset");
  const Expr recurred = step.recur(hidden, 0, resets_late ? 3 : 2);
  const auto gate = [&](int index) {
    return step.activate(0, step.gates(step.projected, index) + step.gates(recurred, index));
  };
  const Expr update = gate(0);
  const Expr memory = resets_late ? gate(1) * step.gates(recurred, 2) : step.recur(gate(1) * hidden, 2, 1);
  return {(1 - update) * step.activate(1, step.gates(step.projected, 2) + memory) + update * hidden};
}

// ONNX orders the gates as input, output, forget, candidate.
Exprs lstm_step(const Step& step) {
  const Expr sums = step.recur(step.states[0], 0, 4) + step.projected;
  const auto gate = [&](int index, const Expr& cell) {
    const Expr sum = step.gates(sums, index);
    return step.activate(0, step.peepholes ? sum + step.gates(step.peepholes, index) * cell : sum);
  };
  const Expr& previous = step.states[1];
  const Expr input = gate(0, previous);
  const Expr forget = step.call.flag("input_forget") ? 1 - input : gate(2, previous);
  const Expr cell = forget * previous + input * step.activate(1, step.gates(sums, 3));
  return {gate(1, cell) * step.activations[2](cell), cell};
}

/// For every direction in turn. Each takes as many of the listed parameters as it has.
std::vector<Activation> read_activations(const Call& call, const Cell& cell, int directions) {
  std::vector<std::string> names = call.texts("activations");
  if (names.empty()) names = cell.default_activations;
  const std::vector<float> alphas = call.reals("activation_alpha");
  const std::vector<float> betas = call.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (size_t i = 0; i < cell.default_activations.size() * directions; ++i) {
    Activation& activation = activations.emplace_back(activation_named(names[i % names.size()]));
    if (activation.parameter_count > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameter_count > 1 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

/// Gives the last states, then the hidden state of each step as [time, batch, hidden].
Exprs run_direction(Call& call, const Cell& cell, std::span<const Activation> activations, int direction,
                    bool goes_back) {
  const bool is_batch_first = call.flag("layout");
  const Expr x = is_batch_first ? call[kX].permute({1, 0, 2}) : call[kX];
  const Expr lengths = call.has(kLengths) ? call[kLengths].cast(DataType::int64).reshape({x.dim(1)}) : Expr();
  const auto in_order = [&](const Expr& steps) {
    if (!goes_back) return steps;
    return lengths ? reverse_prefixes(steps, 0, lengths.along(1, 3)) : steps.reversed(0);
  };
  const Extent hidden_size = call.peek(kRecurrence).dim(is_quantized(call) ? 1 : 2);
  const Extent width = call.peek(kRecurrence).dim(is_quantized(call) ? 2 : 1);
  Expr projected = project(x, matrix_of(call, call.region(), kWeights, direction));
  if (call.has(kBias)) projected = projected + call[kBias].at(0, direction).slice(0, 0, width);
  projected = in_order(projected);

  Exprs initial;
  for (int input = kInitialHidden; input < kInitialHidden + cell.state_count; ++input) {
    const Expr state = call.has(input) ? call[input].at(is_batch_first ? 1 : 0, direction) : x.like(0);
    initial.push_back(call.has(input) ? state.reshape({x.dim(1), hidden_size})
                                      : state.broadcast({x.dim(1), hidden_size}));
  }
  const auto body = [&](Region& region, const Expr& time, const Expr& /*condition*/, const Exprs& states) {
    const auto weights = [&](int input) {
      return call.has(input) ? region.adopt(call[input]).at(0, direction) : Expr();
    };
    const Expr bias = call.has(kBias) ? weights(kBias).slice(0, width, width) : Expr();
    Exprs next = cell.next_states({call, activations, hidden_size, region.adopt(projected).take(0, time),
                                   matrix_of(call, region, kRecurrence, direction), bias, weights(kPeepholes),
                                   states});
    if (!lengths) return Iteration{{}, next, {next[0]}};
    const Expr is_live = time < region.adopt(lengths).unsqueeze(1);
    const Expr row = where(is_live, next[0], 0);
    for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_live, next[i], states[i]);
    return Iteration{{}, next, {row}};
  };
  Exprs results =
      add_loop(call.region(), scalar(call.builder(), DataType::int64, x.dim(0)), {}, initial, body);
  results.back() = in_order(results.back());
  return results;
}

Results recurrent(Call& call, const Cell& cell) {
  for (const int input : {kX, kWeights, kRecurrence}) {
    check(call.peek(input).rank() == 3, "input {} must have rank 3, but its shape is {}", input,
          call.peek(input).shape());
  }
  const std::string_view way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const std::vector<Activation> activations = read_activations(call, cell, directions);
  std::vector<Exprs> outputs(cell.state_count + 1);
  for (int direction = 0; direction < directions; ++direction) {
    const auto own = std::span(activations).subspan(direction * cell.default_activations.size());
    const Exprs results = run_direction(call, cell, own, direction, way == "reverse" || direction == 1);
    for (size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
  }
  const bool is_batch_first = call.flag("layout");
  const Expr steps = stack(outputs.back(), 1);
  Results results = {is_batch_first ? steps.move_axis(2, 0) : steps};
  for (int i = 0; i < cell.state_count; ++i) results.emplace_back(stack(outputs[i], is_batch_first ? 1 : 0));
  return results;
}

Results lstm(Call& call) { return recurrent(call, {2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }

constexpr Operator kOperators[] = {
    {"GRU",
     [](Call& call) {
       return recurrent(call, {1, {"Sigmoid", "Tanh"}, gru_step});
     }},
    {"LSTM", lstm},
    {"RNN",
     [](Call& call) {
       return recurrent(call, {1, {"Tanh"}, plain_step});
     }},
};

}  // namespace

OperatorFamily recurrent_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
