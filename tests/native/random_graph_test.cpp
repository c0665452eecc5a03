#include <algorithm>
#include <numeric>
#include <random>

#include "base/format.h"
#include "cpu/device.h"
#include "native/harness.h"

// Random graphs of views, concatenations, host steps and kernels with layout needs, against index arithmetic.
namespace tenon::native {
namespace {

using ir::Extent;
using Index = Dims;
using Element = std::function<float(const Index&, ir::SymbolValues)>;

struct Tracked {
  ir::Value* value = nullptr;
  Element at;
};

struct Signed {
  ir::Value* value = nullptr;
  float sign = 1;
};

int64_t flat(const Index& index, const Dims& dims) {
  int64_t position = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) position = position * dims[axis] + index[axis];
  return position;
}

Index unflat(int64_t position, const Dims& dims) {
  Index index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) index[axis] = position % dims[axis];
  return index;
}

Tensor tabulate(const ir::Shape& shape, const Element& at, ir::SymbolValues symbols) {
  Tensor tensor(DataType::float32, ir::evaluate(shape, symbols));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.values<float>()[i] = at(unflat(i, tensor.shape()), symbols);
  return tensor;
}

class Generator {
 public:
  Generator(ir::Graph& graph, unsigned seed) : b_(graph), random_(seed) {
    const Extent n = b_.new_symbol("n");
    const Extent m = b_.new_symbol("m", {1});
    inputs = {numbered(b_.input("x", DataType::float32, {n, 2, m, 3})),
              numbered(b_.input("y", DataType::float32, {m, 4}))};
    pool_ = inputs;
    pool_.push_back(numbered(b_.constant(counting({2, 3, 4}), "w", true)));
    pool_.push_back(numbered(b_.cast(b_.iota(m), DataType::float32)));
    for (int step = 0; step < 10; ++step) {
      const Tracked next = grown(pick(2) == 0 ? pool_.back() : pool_[pick(pool_.size())]);
      if (ir::product(next.value->shape).evaluate(Dims{3, 3}) <= 600) pool_.push_back(next);
    }
    outputs = {pool_.back(), pool_[pick(pool_.size())], pool_[pick(pool_.size())]};
    for (size_t i = 0; i < outputs.size(); ++i) b_.output(format("out{}", i), outputs[i].value);
  }

  std::vector<Tracked> inputs;
  std::vector<Tracked> outputs;

 private:
  int pick(size_t count) { return static_cast<int>(random_() % count); }

  static Tracked numbered(ir::Value* value) {
    return {value, [shape = value->shape](const Index& index, ir::SymbolValues symbols) {
              return static_cast<float>(flat(index, ir::evaluate(shape, symbols)));
            }};
  }

  Tracked grown(const Tracked& x) {
    const int axis = pick(x.value->rank());
    switch (pick(9)) {
      case 0: return permuted(x);
      case 1: return regrouped(x, axis);
      case 2: return sliced(x, axis);
      case 3: return repeated(x, axis);
      case 4: return joined(negated(x), pick(2) == 0 ? x : sliced(x, axis), axis);
      case 5: return x.value->rank() >= 2 ? multiplied(x) : negated(x);
      case 6: return x.value->rank() == 3 || x.value->rank() == 4 ? pooled(x) : permuted(x);
      case 7: return detoured(x);
      default: return negated(x);
    }
  }

  Tracked negated(const Tracked& x) {
    return {b_.apply(ir::ScalarOp::neg, {x.value}),
            [=](const Index& index, auto symbols) { return -x.at(index, symbols); }};
  }

  Tracked permuted(const Tracked& x) {
    ir::Axes order = row_major(x.value->rank());
    std::ranges::shuffle(order, random_);
    return {b_.permute(x.value, order), [=](const Index& index, auto symbols) {
              Index source(index.size());
              for (size_t axis = 0; axis < index.size(); ++axis) source[order[axis]] = index[axis];
              return x.at(source, symbols);
            }};
  }

  Tracked reshaped(const Tracked& x, const ir::Shape& shape) {
    return {b_.reshape(x.value, shape), [=, from = x.value->shape](const Index& index, auto symbols) {
              return x.at(unflat(flat(index, ir::evaluate(shape, symbols)), ir::evaluate(from, symbols)),
                          symbols);
            }};
  }

  /// Splits the axis, merges it with the next or swaps their extents.
  Tracked regrouped(const Tracked& x, int axis) {
    ir::Shape shape = x.value->shape;
    if (shape[axis].divisor() % 2 == 0 && pick(2) == 0) {
      shape[axis] = ir::floor_div(shape[axis], 2);
      shape.insert(shape.begin() + axis + pick(2), 2);
    } else if (axis + 1 == x.value->rank()) {
      shape.insert(shape.begin() + pick(shape.size()), 1);
    } else if (pick(3) == 0) {
      std::swap(shape[axis], shape[axis + 1]);
    } else {
      shape[axis + 1] = shape[axis] * shape[axis + 1];
      shape.erase(shape.begin() + axis);
    }
    return reshaped(x, shape);
  }

  Tracked sliced(const Tracked& x, int axis) {
    const Extent extent = x.value->shape[axis];
    const int64_t step = Dims{1, 2, -1}[pick(3)];
    const Extent start = step < 0 ? extent - 1 : ir::min(extent, pick(2));
    const Extent count = step < 0 ? extent : ir::ceil_div(extent - start, step);
    return {b_.slice(x.value, axis, start, count, step), [=](Index index, auto symbols) {
              index[axis] = start.evaluate(symbols) + index[axis] * step;
              return x.at(index, symbols);
            }};
  }

  /// Broadcasts along a new axis, or along one whose extent is 1 only in some runs.
  Tracked repeated(const Tracked& x, int axis) {
    ir::Shape shape = x.value->shape;
    if (pick(2) == 0) shape.insert(shape.begin() + axis, 1);
    const Tracked source = reshaped(x, shape);
    const Extent extent = shape[axis];
    shape[axis] = ir::select(ir::is_equal(extent, 1), 2, extent);
    return {b_.broadcast(source.value, shape), [=](Index index, auto symbols) {
              if (extent.evaluate(symbols) == 1) index[axis] = 0;
              return source.at(index, symbols);
            }};
  }

  Tracked joined(const Tracked& first, const Tracked& second, int axis) {
    return {b_.concat({first.value, second.value}, axis),
            [=, split = first.value->shape[axis]](Index index, auto symbols) {
              if (index[axis] < split.evaluate(symbols)) return first.at(index, symbols);
              index[axis] -= split.evaluate(symbols);
              return second.at(index, symbols);
            }};
  }

  /// Times its own transpose, or times a matrix of ones.
  Tracked multiplied(const Tracked& x) {
    const int last = x.value->rank() - 1;
    const Extent depth = x.value->shape[last];
    const bool is_square = pick(2) == 0 && products_++ == 0;
    ir::Axes order = row_major(last + 1);
    std::swap(order[last - 1], order[last]);
    ir::Value* right =
        is_square ? b_.permute(x.value, order) : b_.broadcast(b_.scalar(DataType::float32, 1), {depth, 2});
    return {b_.matmul(x.value, right), [=](const Index& index, auto symbols) {
              Index row = index;
              Index column = index;
              column[last - 1] = index[last];
              float sum = 0;
              for (int64_t k = 0; k < depth.evaluate(symbols); ++k) {
                row[last] = column[last] = k;
                sum += x.at(row, symbols) * (is_square ? x.at(column, symbols) : 1);
              }
              return sum;
            }};
  }

  /// A window of one element changes only the layout.
  Tracked pooled(const Tracked& x) {
    const ir::Shape spatial(x.value->shape.begin() + 2, x.value->shape.end());
    const Dims ones(spatial.size(), 1);
    const ir::Shape zeros(spatial.size(), 0);
    return {b_.pool(x.value, {ir::Reduction::max, {ones, ones, ones, zeros, zeros}}, spatial), x.at};
  }

  Tracked detoured(const Tracked& x) {
    const Signed result = detour(b_, {x.value}, x.value, 2);
    return {result.value,
            [=](const Index& index, auto symbols) { return result.sign * x.at(index, symbols); }};
  }

  /// Plus or minus `x`, by way of nested host steps. `other` has its shape.
  Signed detour(ir::Builder& b, Signed x, ir::Value* other, int depth) {
    const std::vector<std::pair<DataType, ir::Shape>> result = {{x.value->type, x.value->shape}};
    const ir::Value like = *x.value;
    const auto inside = [&](ir::Builder& inner, ir::Value* value, ir::Value* captured) {
      Signed walked{value};
      for (int steps = pick(3); steps > 0; --steps) walked = detour(inner, walked, captured, depth - 1);
      return walked;
    };
    switch (pick(depth > 0 ? 6 : 3)) {
      case 0: return {b.apply(ir::ScalarOp::neg, {x.value}), -x.sign};
      case 1:
        return {b.apply(ir::ScalarOp::sub, {b.apply(ir::ScalarOp::add, {x.value, other}), other}), x.sign};
      case 2: {
        const ir::HostCall identity{"identity", [](auto inputs) { return Tensors{inputs[0]}; }};
        return {b.append(identity, {x.value}, result)->output(), x.sign};
      }
      case 3: {
        const int trips = pick(4);
        const auto body =
            subgraph(b, {{DataType::int64}, {DataType::boolean}, like, like}, [&](auto& inner, auto& in) {
              const Signed next = inside(inner, in[2], in[3]);
              if (trips % 2 == 1) x.sign *= next.sign;
              return ir::Values{in[1], next.value};
            });
        const ir::Values operands = {b.scalar(DataType::int64, trips), b.constant(flag(true)), x.value,
                                     other};
        return {b.append(ir::Loop{body, 1}, operands, result)->output(), x.sign};
      }
      default: {
        const bool condition = pick(2) == 0;
        const auto branch = [&](bool side) {
          return subgraph(b, {like, like}, [&](auto& inner, auto& in) {
            const Signed taken = inside(inner, in[0], in[1]);
            if (side == condition) x.sign *= taken.sign;
            return ir::Values{taken.value};
          });
        };
        const ir::If op{branch(true), branch(false)};
        return {b.append(op, {b.constant(flag(condition)), x.value, other}, result)->output(), x.sign};
      }
    }
  }

  ir::Builder b_;
  std::mt19937 random_;
  std::vector<Tracked> pool_;
  int products_ = 0;
};

void check_graph(const std::shared_ptr<Device>& device, unsigned seed) {
  PreparedModel model;
  const Generator generator(model.imported.graph, seed);
  SCOPED_TRACE(format("seed {}\n{}", seed, model.imported.graph));
  KernelCache cache;
  Engine engine(device, std::move(model), {.profiles = {{}}}, cache);
  Runner runner(*device, engine);
  for (const Dims& symbols : {Dims{2, 3}, Dims{1, 1}, Dims{0, 2}, Dims{3, 2}, Dims{2, 3}}) {
    SCOPED_TRACE(to_string(symbols));
    Tensors inputs;
    for (const Tracked& input : generator.inputs)
      inputs.push_back(tabulate(input.value->shape, input.at, symbols));
    const Tensors outputs = runner.run(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      expect_close(outputs[i], tabulate(generator.outputs[i].value->shape, generator.outputs[i].at, symbols),
                   1e-5);
    }
  }
  runner.context->trim();
  EXPECT_EQ(runner.temporary_bytes(), 0);
}

TEST(RandomGraphs, AgreeWithIndexArithmetic) {
  const auto deferred = std::make_shared<DeferredDevice>();
  const std::shared_ptr<Device> host = cpu::open_device(1);
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    deferred->traits().takes_strided_products = seed % 4 != 1;
    check_graph(seed % 4 == 0 ? host : deferred, seed);
  }
}

}  // namespace
}  // namespace tenon::native
