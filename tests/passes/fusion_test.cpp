#include "passes/rewrite_check.h"

namespace tenon::passes {
namespace {

Value* relu(Net& b, Value* x) { return b.apply(ScalarOp::relu, {x}); }

TEST(Fusion, PutsBatchNormResidualAndReluInsideAConvolution) {
  const Rewritten result = rewrite([](Net& b) {
    Value* stem = b.conv3(b.floats({b.n, 3, b.s, 4}), 6);
    b.set_origin("conv");
    Value* x = b.conv3(stem, 6);
    b.set_origin("batch norm");
    x = b.add(b.mul(b.sub(x, b.weight({6, 1, 1})), b.weight({6, 1, 1})), b.weight({6, 1, 1}));
    b.set_origin("sum");
    return relu(b, b.add(stem, x));
  });
  EXPECT_EQ(result.kernels, "copy conv conv copy");
  EXPECT_TRUE(result.has("+bias +residual then relu(x0)>"));
  EXPECT_TRUE(result.has("conv of conv, batch norm, sum:")) << result.text;
}

TEST(Fusion, ScalesATransposedConvolutionsFilter) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, 3, 4});
    return b.mul(b.conv_transpose(x, b.weight({3, 3, 2}), {{2}, {2}, {1}, {0}, {0}}, 1, {8}),
                 b.weight({3, 1}));
  });
  EXPECT_TRUE(result.has("groups 1>"));
}

TEST(Fusion, StoresAQuantisedBranchAsCodes) {
  const Rewritten result = rewrite([](Net& b) {
    const auto branch = [&] {
      Value* sums = b.matmul(b.cast(b.flags({b.n, 4}), DataType::uint8),
                             b.cast(b.mul(b.weight({4, 3}), b.number(9)), DataType::int8));
      Value* codes = b.cast(b.mul(b.cast(sums, DataType::float32), b.number(0.5)), DataType::uint8);
      return b.mul(b.cast(codes, DataType::float32), b.number(3));
    };
    Value* first = branch();
    return b.add(first, branch());
  });
  EXPECT_TRUE(result.has("then uint8(mul(float32(x0), 0.5))>")) << result.text;
}

TEST(Fusion, FoldsZeroPaddingOnly) {
  const auto padded = [](double fill) {
    return rewrite([=](Net& b) {
      Value* border = b.broadcast(b.number(fill), {b.n, 3, 2, 4});
      return b.conv3(b.concat({border, b.floats({b.n, 3, b.s, 4})}, 2), 2);
    });
  };
  EXPECT_TRUE(padded(0).has("pads [3,1] [1,1]"));
  EXPECT_TRUE(padded(1).has("concat"));
}

TEST(Fusion, MultipliesPatchesAndAddsPositionsOnTheWay) {
  const auto build = [](Net& b) {
    Value* x = b.floats({b.n, 3, 9, 6});
    x = b.conv(x, b.weight({8, 3, 4, 2}), {{4, 2}, {4, 2}, {1, 1}, {0, 0}, {0, 0}}, 1);
    x = b.permute(b.reshape(x, {b.n, 8, 6}), {0, 2, 1});
    x = b.concat({b.broadcast(b.weight({1, 1, 8}), {b.n, 1, 8}), x}, 1);
    return b.norm(b.add(x, b.weight({7, 8})), 1, 1e-5, true);
  };
  EXPECT_EQ(rewrite(build).kernels, "copy matmul copy norm");
  EXPECT_EQ(rewrite(build, {DataType::float16}).kernels, "pointwise matmul copy norm");
}

TEST(Fusion, MergesProductsOfOneTensor) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, b.s, 4});
    Value* unbiased = b.matmul(x, b.weight({4, 8}));
    return b.mul(relu(b, unbiased), b.linear(x, 8));
  });
  EXPECT_EQ(result.kernels, "matmul pointwise");
}

TEST(Fusion, LooksThroughReshapesAndPermutations) {
  const Rewritten result = rewrite([](Net& b) {
    Value* x = b.floats({b.n, b.s, 6});
    Value* y = b.reshape(b.linear(b.reshape(x, {b.n * b.s, 6}), 6), x->shape);
    y = b.permute(b.add(y, x), {1, 0, 2});
    return b.softmax(b.mul(relu(b, y), b.floats({b.n, 6})), {2});
  });
  EXPECT_EQ(result.kernels, "matmul softmax");
  EXPECT_TRUE(result.has("+bias +residual then"));
}

TEST(Fusion, StoresSeveralResultsFromOneKernel) {
  const Rewritten result = rewrite([](Net& b) {
    Value* shared = b.apply(ScalarOp::exp, {b.floats({b.n, 3})});
    b.output("shared", shared);
    return b.mul(shared, b.number(3));
  });
  EXPECT_EQ(result.kernels, "pointwise");
}

TEST(Fusion, KeepsProgramsSmall) {
  const Rewritten result = rewrite([](Net& b) {
    Value* sum = b.floats({b.n});
    for (int i = 0; i < 20; ++i) sum = b.add(sum, b.floats({b.n}));
    return sum;
  });
  EXPECT_EQ(result.kernels, "pointwise pointwise");
  EXPECT_FALSE(result.has("x15"));
}

TEST(Fusion, KeepsObservedValuesAndTheirNames) {
  ir::Graph graph;
  Net b(graph);
  Value* hidden = b.linear(b.floats({b.n, 4}), 4);
  hidden->names = {"hidden"};
  hidden->is_observed = true;
  b.output("y", relu(b, hidden));
  optimize(graph, {});
  const Value* kept = graph.outputs[0].value->producer->inputs[0];
  EXPECT_TRUE(kept->is_observed);
  EXPECT_EQ(kept->names, std::vector<std::string>{"hidden"});
  EXPECT_EQ(describe(kept->producer->op), "matmul<+bias>");
}

TEST(Fusion, NeverReadsARefittableConstant) {
  ir::Graph graph;
  Net b(graph);
  const auto one = [&](const char* name) { return b.constant(Tensor::of<float>({1}, {1}), name, true); };
  b.output("y", b.mul(b.mul(b.floats({b.n}), one("a")), one("b")));
  optimize(graph, {});
  EXPECT_EQ(graph.outputs[0].value->producer->inputs.size(), 3);
}

TEST(Fusion, ReachesSubgraphs) {
  ir::Graph graph;
  Net b(graph);
  const auto branch = std::make_shared<ir::Graph>();
  Net inner(*branch);
  inner.output("y", relu(inner, inner.linear(inner.floats({2, 4}), 4)));
  const ir::Values inputs{b.flags({}), b.floats({2, 4})};
  b.output("y", b.append(ir::If{branch, branch}, inputs, {{DataType::float32, {2, 4}}})->output());
  optimize(graph, {});
  EXPECT_EQ(describe(branch->outputs[0].value->producer->op), "matmul<+bias then relu(x0)>");
}

TEST(Fusion, SpreadsPixelsByAProductAndItsOnlyCopy) {
  const auto build = [](Net& b) {
    Value* x = b.conv3(b.floats({b.n, 1, b.s, 3}), 4);
    const ir::Window window{{2, 3}, {2, 3}, {1, 1}, {0, 0}, {0, 0}};
    x = b.conv_transpose(x, b.weight({4, 5, 2, 3}), window, 1, {2 * b.s, 9});
    return b.conv3(b.apply(ScalarOp::relu, {b.add(x, b.weight({5, 1, 1}))}), 1);
  };
  EXPECT_EQ(rewrite(build, {.spreads_by_matmul = true}).kernels, "conv matmul pointwise conv");
}

}  // namespace
}  // namespace tenon::passes
