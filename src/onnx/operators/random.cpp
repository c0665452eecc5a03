#include <mutex>
#include <numbers>
#include <random>

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

constexpr std::string_view kDrawsOnHost =
    "Draws on the host. With `seed`, an engine's sequence of draws is repeatable.";

/// Shared by an engine's contexts.
class Generator {
 public:
  Generator(uint32_t seed, bool restarts) : seed_(seed), restarts_(restarts), engine_(seed) {}

  /// The numbers that NumPy's RandomState, and so ONNX's reference, draws from the same seed.
  Tensor uniform(std::span<const int64_t> shape) {
    Tensor draws(DataType::float64, Dims(shape.begin(), shape.end()));
    const std::lock_guard lock(mutex_);
    if (restarts_) engine_.seed(seed_);
    for (double& draw : draws.values<double>()) {
      const uint64_t high = engine_() >> 5;
      draw = static_cast<double>(high << 26 | engine_() >> 6) * 0x1p-53;
    }
    return draws;
  }

 private:
  uint32_t seed_;
  bool restarts_;
  std::mutex mutex_;
  std::mt19937 engine_;
};

uint32_t seed_of(const Call& call) {
  if (!call.has("seed")) return std::random_device()();
  if (std::holds_alternative<int64_t>(*call.find("seed"))) return static_cast<uint32_t>(call.integer("seed"));
  const double seed = call.real("seed");
  check(std::abs(seed) < 0x1p63, "the seed {} is out of range", seed);
  return static_cast<uint32_t>(static_cast<int64_t>(seed));
}

/// In [0, 1), as float64.
Expr draw(Call& call, const Shape& shape, bool is_same_each_run = false) {
  const auto generator = std::make_shared<Generator>(seed_of(call), is_same_each_run);
  return call
      .on_host({vector_of(call.builder(), {ir::product(shape)})}, {{DataType::float64, {ir::product(shape)}}},
               [generator](std::span<const Tensor> inputs) {
                 return std::vector{generator->uniform(inputs[0].values<int64_t>())};
               })[0]
      .reshape(shape);
}

Shape output_shape(const Call& call) {
  if (call.has(0)) return call.peek(0).shape();
  element_count(call.integers("shape"));  // Throws if it is negative or overflows.
  return ir::shape_of(call.integers("shape"));
}

DataType output_type(const Call& call) {
  return call.type("dtype", call.has(0) ? call.peek(0).type() : DataType::float32);
}

Results uniform(Call& call) {
  const double low = call.real("low", 0);
  return (draw(call, output_shape(call)) * (call.real("high", 1) - low) + low).cast(output_type(call));
}

// The Box-Muller transform.
Results normal(Call& call) {
  const DataType type = output_type(call);
  const Expr pairs = draw(call, joined({2}, output_shape(call)));
  const Expr radius = sqrt(log((1 - pairs.at(0, 0)).cast(ir::register_type(type))) * -2);
  const Expr angle = pairs.at(0, 1).cast(radius.type()) * (2 * std::numbers::pi);
  return (radius * cos(angle) * call.real("scale", 1) + call.real("mean", 0)).cast(type);
}

Results bernoulli(Call& call) {
  return (draw(call, output_shape(call)) < call[0].cast(DataType::float64)).cast(output_type(call));
}

Results multinomial(Call& call) {
  const Expr chances = softmax(call[0].cast(DataType::float64), 1);
  const Expr totals = chances.with(call.builder().scan(chances.value(), {Reduction::sum, 1})).unsqueeze(1);
  const Expr passed = totals <= draw(call, {chances.dim(0), call.positive("sample_size", 1), 1});
  return minimum(passed.cast(call.type("dtype", DataType::int32)).sum({2}).squeeze(2), chances.dim(1) - 1);
}

Results dropout(Call& call) {
  const Expr x = call[0];
  if (!call.has(2) || call.known(2) == std::vector{0.0}) {
    return {x,
            scalar(call.builder(), call.opset() < 10 ? x.type() : DataType::boolean, 1).broadcast(x.shape())};
  }
  const Expr stated = call.has(1) ? call[1].reshape({}).cast(DataType::float64)
                                  : scalar(call.builder(), DataType::float64, 0.5);
  const Expr ratio = where(call[2].reshape({}), stated, 0);
  const Expr keeps = draw(call, x.shape(), call.has("seed")) >= ratio;
  return {where(keeps, x * (1 / (1 - ratio)).cast(x.type()), 0), keeps};
}

constexpr Operator kOperators[] = {
    {"Bernoulli", bernoulli, kDrawsOnHost},
    {"Dropout", dropout,
     "Draws on the host unless `training_mode` is known to be false. With `seed`, each run has the same "
     "mask."},
    {"Multinomial", multinomial, kDrawsOnHost},
    {"RandomNormal", normal, kDrawsOnHost},
    {"RandomNormalLike", normal, kDrawsOnHost},
    {"RandomUniform", uniform, kDrawsOnHost},
    {"RandomUniformLike", uniform, kDrawsOnHost},
};

}  // namespace

OperatorFamily random_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
