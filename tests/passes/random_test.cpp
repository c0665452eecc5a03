#include <algorithm>
#include <numeric>

#include "passes/rewrite_check.h"

// Random graphs of what the rules rewrite, which must give what they gave before.
namespace tenon::passes {
namespace {

class Generator {
 public:
  Generator(Net& b, unsigned seed)
      : b_(b), random_(seed), pool_{b.floats({b.n, 4, b.s, 8}), b.floats({b.s, 2, 8})} {}

  Value* build() {
    for (int step = 0; step < 14; ++step) {
      Value* next = grown(pick(3) > 0 ? pool_.back() : any());
      if (next->rank() >= 2 && next->rank() <= 5 && ir::product(next->shape).evaluate(Dims{2, 5}) <= 2000)
        pool_.push_back(next);
    }
    b_.output("side", any());
    return pool_.back();
  }

 private:
  int pick(size_t count) { return static_cast<int>(random_() % count); }
  Value* any() { return pool_[pick(pool_.size())]; }

  /// Something that broadcasts to `x`.
  Value* partner(Value* x) {
    if (Value* other = any(); other->shape == x->shape) return other;
    Shape shape = x->shape;
    const bool is_weight = pick(2) == 0;
    for (ir::Extent& extent : shape) {
      if (pick(2) == 0 || (is_weight && !extent.constant())) extent = 1;
    }
    if (pick(5) == 0) return b_.number(pick(3));
    return is_weight ? b_.weight(ir::evaluate(shape, {})) : b_.floats(shape);
  }

  Value* viewed(Value* x, int axis) {
    Shape shape = x->shape;
    const ir::Extent extent = shape[axis];
    const bool is_even = extent.divisor() % 2 == 0;
    const ir::Extent half = floor_div(extent, 2);
    ir::Axes order(x->rank());
    std::iota(order.begin(), order.end(), 0);
    switch (pick(6)) {
      case 0: std::swap(order[axis], order[pick(order.size())]); return b_.permute(x, order);
      case 1:
        return is_even ? b_.slice(x, axis, pick(2), half, 1 + pick(2))
                       : b_.slice(x, axis, extent - 1, extent, -1);
      case 2:
        shape[axis] = is_even ? half : extent;
        shape.insert(shape.begin() + axis + pick(2), is_even ? 2 : 1);
        return b_.reshape(x, shape);
      case 3:
        shape.insert(shape.begin() + axis, 1);
        x = b_.reshape(x, shape);
        shape[axis] = 2;
        return b_.broadcast(x, shape);
      default:
        if (axis == 0) return x;
        shape[axis - 1] = shape[axis - 1] * extent;
        shape.erase(shape.begin() + axis);
        return b_.reshape(x, shape);
    }
  }

  Value* gathered(Value* x, int axis) {
    Shape along(x->rank(), 1);
    const ir::Extent& extent = along[axis] = x->shape[axis];
    Value* index = b_.iota(extent);
    if (pick(2) == 0) index = b_.sub(b_.from_extents({pick(2) * extent - 1}, {}), index);
    ir::Axes sources(x->rank());
    std::iota(sources.begin(), sources.end(), 0);
    sources[axis] = -1;
    return b_.gather(x, {b_.reshape(index, along)}, sources, x->shape);
  }

  Value* grown(Value* x) {
    const int axis = pick(x->rank());
    // Scaled, so that a chain of products stays within float16.
    const auto damped = [&](Value* y) { return pick(2) == 0 ? y : b_.mul(y, b_.number(0.25)); };
    const ir::Extent extent = x->shape[axis];
    switch (pick(18)) {
      case 0: return b_.add(partner(x), x);
      case 1: return b_.mul(x, partner(x));
      case 2: return pick(2) == 0 ? b_.sub(x, partner(x)) : b_.sub(partner(x), x);
      case 3: return b_.apply(std::array{ScalarOp::relu, ScalarOp::neg, ScalarOp::sigmoid}.at(pick(3)), {x});
      case 4:
      case 5: return x->shape.back().constant() ? damped(b_.linear(x, 8)) : x;
      case 6: return x->rank() == 4 && x->shape[1].constant() ? damped(b_.conv3(x, 4 << pick(2))) : x;
      case 7: return b_.norm(x, 1 + pick(2), 1, pick(2) == 0);
      case 8: return b_.concat({b_.broadcast(pick(2) == 0 ? partner(x) : x, x->shape), x}, axis);
      case 9: return gathered(x, axis);
      case 10:
        return pick(2) == 0 ? b_.reduce(x, Reduction::max, {axis})
                            : b_.where(b_.flags({x->shape.back()}), x, partner(x));
      case 11: return b_.slice(x, axis, (extent - 1) * pick(2), 1);
      case 12: {
        Value* head = b_.slice(x, axis, 0, floor_div(extent, 2));
        Value* rest = b_.slice(x, axis, head->shape[axis], extent - head->shape[axis]);
        return b_.concat(pick(3) == 0 ? ir::Values{head, rest, x} : ir::Values{rest, head}, axis);
      }
      default: return viewed(x, axis);
    }
  }

  Net& b_;
  std::mt19937 random_;
  ir::Values pool_;
};

TEST(RandomGraphs, KeepTheirResults) {
  const unsigned first = 1000 * GTEST_FLAG_GET(random_seed);
  for (unsigned seed = first; seed < first + 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    rewrite([=](Net& b) { return Generator(b, seed).build(); },
            {seed % 4 == 0 ? DataType::float16 : DataType::float32});
  }
}

}  // namespace
}  // namespace tenon::passes
