#include "passes/rewrite_check.h"

namespace tenon::passes {
namespace {

TEST(Simplify, LeavesOnlyWhatIsNeeded) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, 3});
    b.softmax(x, {1});
    Value* same = b.where(
        b.apply(ScalarOp::less_equal, {b.scalar(DataType::int64, 0), b.reshape(b.iota(b.n), {b.n, 1})}),
        b.mul(x, b.number(1)), b.number(9));
    return b.add(b.apply(ScalarOp::pow, {x, b.number(2)}), b.mul(same, same));
  });
  EXPECT_EQ(result.text,
            "%0 float32[n,3] = input()\n"
            "%1 float32[n,3] = pointwise<t1 = mul(x0, x0); add(t1, t1)>(%0)\n"
            "return %1\n");
}

TEST(Simplify, SeesAPermutationBetweenReshapes) {
  const Rewritten result = rewrite([](Net& b) {
    Value* heads = b.permute(b.floats({b.n, b.s, 3, 4}), {0, 2, 1, 3});
    return b.reshape(b.permute(b.reshape(heads, {b.n * 3, b.s, 4}), {0, 2, 1}), {b.n, 3, 4, b.s});
  });
  EXPECT_TRUE(result.has("%1 float32[n,3,4,s] = permute<0,2,3,1>(%0)\nreturn %1")) << result.text;
}

TEST(Simplify, ComputesBeforeBroadcasting) {
  const Rewritten result = rewrite([](Net& b) {
    Value* wide = b.permute(b.broadcast(b.floats({b.n, 1, b.s}), {b.n, 7, b.s}), {1, 0, 2});
    return b.softmax(b.apply(ScalarOp::exp, {wide}), {2});
  });
  EXPECT_TRUE(result.has("float32[1,n,s] = pointwise<exp(x0)>")) << result.text;
}

TEST(Simplify, MakesViewsOfEvenGathers) {
  const auto gathered = [](const std::function<Value*(Net&)>& indices) {
    return rewrite([&](Net& b) {
      Value* index = indices(b);
      Shape shape = index->shape;
      shape.emplace_back(3);
      Shape padded = index->shape;
      padded.emplace_back(1);
      return b.gather(b.floats({12, 3}), {b.reshape(index, padded)}, {-1, index->rank()}, shape);
    });
  };
  const auto constant = [](const Dims& values) {
    return [=](Net& b) { return b.constant(Tensor::of({std::ssize(values)}, values)); };
  };
  EXPECT_FALSE(gathered([](Net& b) { return b.scalar(DataType::int64, -2); }).has("gather"));
  EXPECT_FALSE(
      gathered([](Net& b) { return b.sub(b.scalar(DataType::int64, 11), b.iota(4)); }).has("gather"));
  EXPECT_FALSE(gathered([](Net& b) { return b.reshape(b.iota(12), {3, 4}); }).has("gather"));
  EXPECT_FALSE(gathered(constant({1, 4, 7})).has("gather"));
  EXPECT_TRUE(gathered(constant({1, 4, 8})).has("gather"));
  EXPECT_TRUE(gathered(constant({-1, 0, 1})).has("gather"));
}

TEST(Simplify, RequiresThatAGatheredViewStaysInside) {
  ir::Graph graph;
  Net b(graph);
  b.output("y", b.gather(b.floats({4}), {b.iota(b.s)}, {-1}, {b.s}));
  optimize(graph, {});
  EXPECT_EQ(graph.requirements.at(0).condition.evaluate(Dims{0, 4}), 1);
  EXPECT_EQ(graph.requirements.at(0).condition.evaluate(Dims{0, 5}), 0);
}

TEST(Simplify, RotatesHalvesInOneKernel) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, b.s, 8});
    Value* turned = b.concat({b.apply(ScalarOp::neg, {b.slice(x, 2, 4, 4)}), b.slice(x, 2, 0, 4)}, 2);
    return b.add(b.mul(x, b.floats({b.s, 8})), b.mul(turned, b.floats({b.s, 8})));
  });
  EXPECT_EQ(result.kernels, "pointwise");
}

TEST(Simplify, AddsToAnUpsampledTensorWithoutACopy) {
  const Rewritten result = rewrite([](Net& b) {
    Value* repeated = b.broadcast(b.floats({b.n, b.s, 1}), {b.n, b.s, 2});
    return b.add(b.reshape(repeated, {b.n, b.s * 2}), b.floats({b.n, b.s * 2}));
  });
  EXPECT_EQ(result.kernels, "pointwise");
}

TEST(Patterns, FindGeluInAnyOrder) {
  const auto kernel = [](double root_of_two, bool halves_first) {
    return rewrite([=](Net& b) {
      Value* x = b.floats({b.n, 9});
      Value* gate = b.add(b.number(1), b.apply(ScalarOp::erf, {b.div(x, b.number(root_of_two))}));
      return halves_first ? b.mul(gate, b.mul(b.number(0.5), x)) : b.div(b.mul(x, gate), b.number(2));
    });
  };
  EXPECT_TRUE(kernel(1.41421356, true).has("pointwise<gelu(x0)>"));
  EXPECT_TRUE(kernel(1.41421356, false).has("pointwise<gelu(x0)>"));
  EXPECT_FALSE(kernel(1.4, true).has("gelu"));
  EXPECT_TRUE(rewrite([](Net& b) {
                Value* x = b.floats({b.n, 9});
                Value* inner = b.add(b.number(1), b.mul(b.mul(b.number(0.044715), x), x));
                Value* curve = b.apply(ScalarOp::tanh, {b.mul(b.mul(x, b.number(0.7978845608)), inner)});
                return b.mul(b.mul(b.number(0.5), x), b.add(b.number(1), curve));
              }).has("pointwise<gelu_tanh(x0)>"));
}

TEST(Patterns, FindNormsOverAnyAxes) {
  for (const bool centered : {false, true}) {
    for (const ir::Axes& axes : {ir::Axes{2}, {1}, {1, 2}}) {
      const Rewritten result = rewrite([&](Net& b) {
        Value* x = b.floats({b.n, 6, 4});
        if (centered) x = b.sub(x, b.reduce(x, Reduction::mean, axes));
        Value* variance = b.add(b.reduce(b.mul(x, x), Reduction::mean, axes), b.number(1e-3));
        return b.mul(b.weight({6, 4}), b.mul(x, b.apply(ScalarOp::pow, {variance, b.number(-0.5)})));
      });
      EXPECT_EQ(result.kernels, "norm");
      EXPECT_TRUE(result.has(centered ? "norm<centered" : "norm<rms"));
    }
  }
}

TEST(Patterns, FuseAGroupNormWithItsScale) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.conv3(b.floats({b.n, 2, b.s, 3}), 8);
    Value* normal = b.norm(b.reshape(x, {b.n, 4, b.s * 6}), 1, 1e-5, true);
    return b.conv3(b.mul(b.reshape(normal, x->shape), b.weight({8, 1, 1})), 2);
  });
  EXPECT_EQ(result.kernels, "copy conv norm conv copy");
}

}  // namespace
}  // namespace tenon::passes
