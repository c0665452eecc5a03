#include "cuda/specs.h"

#include "base/format.h"

namespace tenon::cuda {
namespace {

using ir::ScalarOp;
using native::Operand;

constexpr DataType kFloat = DataType::float32;
constexpr DataType kHalf = DataType::float16;

ir::Extent symbol(int id) { return ir::Extent::symbol(id, format("s{}", id), {1, 4096}); }

Operand dense(DataType type, const ir::Shape& shape, bool is_weight = false) {
  return {type, shape, ir::dense_strides(shape), 0, is_weight};
}

// Dense with axis 1 moved to `place`.
Operand with_axis_1_at(size_t place, DataType type, const ir::Shape& shape, bool is_weight = false) {
  ir::Shape stored = shape;
  stored.erase(stored.begin() + 1);
  stored.insert(stored.begin() + place, shape[1]);
  ir::Shape strides = ir::dense_strides(stored);
  const ir::Extent moved = strides[place];
  strides.erase(strides.begin() + place);
  strides.insert(strides.begin() + 1, moved);
  return {type, shape, strides, 0, is_weight};
}

Operand channels_last(DataType type, const ir::Shape& shape, bool is_weight = false) {
  return with_axis_1_at(shape.size() - 1, type, shape, is_weight);
}

ir::Epilogue add_ending(native::KernelSpec& spec, const ir::Extent& columns, Ending ending) {
  ir::Epilogue epilogue{ending != Ending::none,
                        ending == Ending::bias_residual || ending == Ending::bias_residual_relu};
  if (epilogue.has_bias) spec.inputs.push_back(dense(kFloat, {columns}, true));
  if (epilogue.has_residual || ending == Ending::gated) spec.inputs.push_back(spec.outputs[0]);
  const ir::Instruction sum{ScalarOp::operand, kFloat, {0}};
  if (ending == Ending::bias_gelu) epilogue.tail = {{sum, {ScalarOp::gelu, kFloat, {0}}}, {1}};
  if (ending == Ending::bias_relu || ending == Ending::bias_residual_relu)
    epilogue.tail = {{sum, {ScalarOp::relu, kFloat, {0}}}, {1}};
  if (ending == Ending::gated)
    epilogue.tail = {{sum,
                      {ScalarOp::operand, kFloat, {1}},
                      {ScalarOp::sigmoid, kFloat, {0}},
                      {ScalarOp::mul, kFloat, {1, 2}}},
                     {3}};
  return epilogue;
}

// The two ways in which a folded norm reaches a product: through its left factor, and as its residual.
ir::Epilogue add_normalised_ending(native::KernelSpec& spec, Ending ending) {
  const Operand output = spec.outputs[0];
  const Operand per_column{kFloat, output.shape, {0, 1}, 0, true};
  const bool is_residual = ending == Ending::normalised_residual;
  const int64_t count = spec.inputs[1].shape[is_residual ? 1 : 0].evaluate({});
  const Operand moments = dense(kFloat, {output.shape[0], 2 * count / ir::kMomentColumns});
  ir::Epilogue epilogue{.stores_moments = is_residual, .moments = ir::RowMoments{count, 0.5}};
  spec.inputs.push_back(per_column);
  if (is_residual) spec.inputs.insert(spec.inputs.end(), {per_column, output});
  if (is_residual) spec.outputs.push_back(moments);
  spec.inputs.push_back(moments);
  std::vector<ir::Instruction>& code = epilogue.tail.code;
  for (int operand = 0; operand < std::ssize(spec.inputs); ++operand)
    code.push_back({ScalarOp::operand, kFloat, {operand}});
  const auto then = [&](ScalarOp op, int a, int b = 0) {
    code.push_back({op, kFloat, {a, b}});
    return static_cast<int>(code.size()) - 1;
  };
  const int scaled = is_residual ? then(ScalarOp::mul, then(ScalarOp::mul, then(ScalarOp::sub, 3, 4), 5), 2)
                                 : then(ScalarOp::mul, 0, 3);
  const int shifted = then(ScalarOp::add, scaled, 1);
  epilogue.tail.results = {then(is_residual ? ScalarOp::add : ScalarOp::gelu, shifted)};
  return epilogue;
}

DataType product_type(DataType factor) { return bit_width(factor) == 8 ? ir::sum_type(factor) : factor; }

void add_products(std::vector<Case>& cases) {
  cases.insert(cases.end(),
               {
                   matmul_case(kHalf, 77, 160, 520, Ending::bias_residual),
                   matmul_case(kHalf, 4000, 1312, 136, Ending::bias_gelu),
                   matmul_case(kHalf, 200, 192, 520, Ending::normalised_residual),
                   matmul_case(kHalf, 70, 104, 384, Ending::normalised_gelu),
                   matmul_case(kHalf, 1, 1001, 192, Ending::bias),
                   matmul_case(kHalf, 11, 96, 3080, Ending::normalised_residual),
                   matmul_case(DataType::bfloat16, 3, 72, 384, Ending::normalised_gelu),
                   conv_case(kHalf, {{2, 72, 11, 15}, 72, {5, 5}, 2, 4, 2, 72}, Ending::bias_residual),
                   conv_case(kHalf, {{3, 7, 50}, 7, {4}, 1, 1, 1, 7}, Ending::gated),
                   matmul_case(DataType::bfloat16, 130, 72, 64, Ending::gated),
                   matmul_case(kHalf, 9, 10, 13, Ending::bias_relu),
                   matmul_case(kFloat, 33, 70, 50, Ending::bias_residual_relu),
                   matmul_case(kFloat, 33, 64, 64, Ending::bias_gelu),
                   matmul_case(DataType::int8, 40, 48, 64, Ending::none),
                   matmul_case(DataType::uint8, 5, 7, 9, Ending::none),
                   batched_matmul_case(kHalf, 3, 17, 24, 40, true),
                   batched_matmul_case(DataType::float64, 2, 5, 1, 3, false),
                   batched_matmul_case(DataType::int64, 2, 18, 19, 20, false),
                   conv_case(kHalf, {{3, 72, 13, 9}, 96, {3, 3}, 1, 1}, Ending::bias_residual_relu),
                   conv_case(kHalf, {{2, 64, 15, 22}, 40, {3, 5}, 2, 2, 2}, Ending::bias_relu),
                   conv_case(kHalf, {{2, 128, 14, 14}, 64, {1, 1}, 2}, Ending::bias),
                   conv_case(kHalf, {{2, 24, 7, 7}, 64, {1, 1}}, Ending::gated),
                   conv_case(kHalf, {{2, 80, 301}, 64, {3}, 2, 1}, Ending::bias_gelu),
                   conv_case(kHalf, {{2, 3, 37, 30}, 64, {7, 7}, 2, 3}, Ending::bias_relu),
                   conv_case(kHalf, {{1, 5, 12, 17}, 16, {3, 3}, 1, 1}, Ending::bias),
                   conv_case(kHalf, {{3, 1, 400}, 32, {10}, 5}, Ending::none),
                   conv_case(kHalf, {{2, 48, 9, 9}, 48, {3, 3}, 1, 1, 1, 48}, Ending::bias_relu),
                   conv_case(kFloat, {{2, 12, 9, 9}, 12, {7, 7}, 1, 3, 1, 12}, Ending::bias),
                   conv_case(kFloat, {{2, 16, 10, 11}, 24, {3, 3}, 1, 1, 1, 2}, Ending::bias_residual_relu),
                   conv_case(kFloat, {{1, 4, 5, 6, 7}, 8, {2, 3, 2}}, Ending::none),
                   conv_case(kHalf, {{2, 16, 5, 6}, 24, {4, 4}, 2, 1, 1, 1, true}, Ending::bias),
                   conv_case(kFloat, {{2, 6, 11}, 4, {3}, 2, 0, 2, 2, true}, Ending::none),
               });
}

// A product that narrows its factors and stores float32, as one that makes a graph's output does.
Case widened(Case test) {
  test.spec.name += "_widened";
  test.spec.outputs[0].type = kFloat;
  return test;
}

Case in_tf32(Case test) {
  test.spec.name += "_tf32";
  test.allows_tf32 = true;
  return test;
}

Case with_unsigned_left(Case test) {
  test.spec.name += "_unsigned";
  test.spec.inputs[0].type = DataType::uint8;
  return test;
}

// The image and the output are the later channels of wider tensors.
Case in_wider_tensors(Case test) {
  test.spec.name += "_strided";
  for (Operand* part : {&test.spec.inputs.front(), &test.spec.outputs.front()}) {
    ir::Shape whole = part->shape;
    whole[1] = whole[1] + 16;
    part->strides = channels_last(part->type, whole).strides;
  }
  return test;
}

Case packed(Case test, std::vector<int32_t> row_ends) {
  test.spec.name += "_packed";
  test.spec.has_packed_rows = true;
  test.row_ends = std::move(row_ends);
  return test;
}

void add_other_layouts(std::vector<Case>& cases) {
  cases.insert(
      cases.end(),
      {
          in_wider_tensors(conv_case(kHalf, {{2, 32, 9, 11}, 32, {3, 3}, 1, 1}, Ending::bias_relu)),
          in_wider_tensors(conv_case(kFloat, {{2, 16, 5, 7}, 24, {1, 1}}, Ending::bias)),
          in_wider_tensors(conv_case(kHalf, {{2, 24, 9, 9}, 24, {3, 3}, 1, 1, 1, 24}, Ending::bias)),
          packed(attention_case(kHalf, {4, 2, 2, 150, 150, 64}, Masking::padding), {1, 151, 220, 230}),
          packed(attention_case(kFloat, {3, 2, 2, 40, 40, 18}, Masking::none), {40, 47, 80}),
          packed(matmul_case(kHalf, 700, 96, 520, Ending::bias_residual), {131}),
          packed(norm_case(kHalf, 77, 768), {30}),
      });
}

void add_other_types(std::vector<Case>& cases) {
  cases.insert(
      cases.end(),
      {
          in_tf32(matmul_case(kFloat, 150, 96, 200, Ending::bias_residual)),
          in_tf32(conv_case(kFloat, {{2, 36, 13, 9}, 64, {3, 3}, 1, 1}, Ending::bias_relu)),
          in_tf32(conv_case(kFloat, {{2, 3, 21, 30}, 32, {7, 7}, 2, 3}, Ending::bias)),
          in_tf32(attention_case(kFloat, {2, 3, 3, 77, 77, 64}, Masking::padding)),
          attention_case(kFloat, {1, 4, 2, 50, 301, 40}, Masking::causal),
          matmul_case(DataType::float8_e4m3fn, 140, 96, 272, Ending::none),
          with_unsigned_left(matmul_case(DataType::int8, 140, 96, 1040, Ending::none)),
          conv_case(DataType::int8, {{2, 144, 9, 11}, 64, {3, 3}, 2, 1}, Ending::none),
          with_unsigned_left(conv_case(DataType::int8, {{2, 3, 21, 30}, 32, {7, 7}, 2, 3}, Ending::none)),
      });
}

void add_rows(std::vector<Case>& cases) {
  using ir::Reduction;
  cases.insert(
      cases.end(),
      {
          norm_case(kHalf, 77, 768),
          norm_case(kFloat, 3, 20001),
          unary_case("long_arg_max", ir::ArgReduce{1}, kFloat, {2, 50257}, DataType::int64, {2, 1}),
          unary_case("long_max", ir::Reduce{Reduction::max, {1}}, kHalf, {2, 3000, 40}, kHalf, {2, 1, 40}),
          norm_case(DataType::bfloat16, 50, 6),
          unary_case("softmax", ir::Softmax{2}, kHalf, {3, 5, 197}, kHalf, {3, 5, 197}),
          unary_case("log_softmax", ir::Softmax{1, true}, kFloat, {3, 50, 70}, kFloat, {3, 50, 70}),
          unary_case("mean", ir::Reduce{Reduction::mean, {1}}, kHalf, {2, 49, 520}, kFloat, {2, 1, 520}),
          unary_case("sum", ir::Reduce{Reduction::sum, {0, 2}}, DataType::int64, {7, 3, 4000},
                     DataType::int64, {1, 3, 1}),
          unary_case("min", ir::Reduce{Reduction::min, {1}}, DataType::int8, {9, 48}, DataType::int8, {9, 1}),
          unary_case("arg_max", ir::ArgReduce{1, true, true}, DataType::int32, {5, 3000}, DataType::int64,
                     {5, 1}),
          unary_case("scan", ir::Scan{Reduction::sum, 1}, DataType::int32, {3, 9000}, DataType::int32,
                     {3, 9000}),
          unary_case("scan_outer", ir::Scan{Reduction::sum, 0}, kFloat, {100, 37}, kFloat, {100, 37}),
      });
}

}  // namespace

Case matmul_case(DataType type, int64_t rows, int64_t columns, int64_t depth, Ending ending) {
  native::KernelSpec spec{
      format("matmul_{}_{}x{}x{}_{}", type, rows, columns, depth, static_cast<int>(ending)),
      {},
      {dense(type, {symbol(0), depth}), {type, {depth, columns}, {1, depth}, 0, true}},
      {dense(product_type(type), {symbol(0), columns})}};
  spec.op = ir::MatMul{ending >= Ending::normalised_gelu ? add_normalised_ending(spec, ending)
                                                         : add_ending(spec, columns, ending)};
  return {spec, {rows}};
}

Case batched_matmul_case(DataType type, int64_t batch, int64_t rows, int64_t columns, int64_t depth,
                         bool transposes_right) {
  const ir::Shape right = {batch, depth, columns};
  return {{format("batched_matmul_{}", type),
           ir::MatMul{},
           {dense(type, {batch, rows, depth}),
            transposes_right ? channels_last(type, right) : dense(type, right)},
           {dense(type, {batch, rows, columns})}}};
}

Case conv_case(DataType type, const ConvSizes& sizes, Ending ending) {
  const size_t axes = sizes.window.size();
  const ir::Window window{sizes.window, Dims(axes, sizes.stride), Dims(axes, sizes.dilation),
                          ir::Shape(axes, sizes.pad), ir::Shape(axes, sizes.pad)};
  ir::Shape input = ir::shape_of(sizes.input);
  input[0] = symbol(0);
  ir::Shape filter = sizes.is_transposed ? ir::Shape{input[1], sizes.channels / sizes.groups}
                                         : ir::Shape{sizes.channels, sizes.input[1] / sizes.groups};
  ir::Shape output = {symbol(0), sizes.channels};
  for (size_t a = 0; a < axes; ++a) {
    const int64_t reach = (sizes.window[a] - 1) * sizes.dilation + 1 - 2 * sizes.pad;
    filter.emplace_back(sizes.window[a]);
    output.emplace_back(sizes.is_transposed ? (sizes.input[a + 2] - 1) * sizes.stride + reach
                                            : (sizes.input[a + 2] - reach) / sizes.stride + 1);
  }
  native::KernelSpec spec{format("conv_{}_{}_to{}_w{}_s{}_{}", type, join(sizes.input, "x"), sizes.channels,
                                 join(sizes.window, "x"), sizes.stride, static_cast<int>(ending)),
                          {},
                          {channels_last(type, input), channels_last(type, filter, true)},
                          {channels_last(product_type(type), output)}};
  const ir::Epilogue epilogue = add_ending(spec, sizes.channels, ending);
  spec.op = sizes.is_transposed ? ir::Op(ir::ConvTranspose{window, sizes.groups, epilogue})
                                : ir::Op(ir::Conv{window, sizes.groups, epilogue});
  return {spec, {sizes.input[0]}};
}

Case attention_case(DataType type, const Dims& sizes, Masking masking) {
  const Operand query = with_axis_1_at(2, type, {symbol(0), sizes[1], symbol(1), sizes[5]});
  const Operand key = with_axis_1_at(2, type, {symbol(0), sizes[2], symbol(2), sizes[5]});
  ir::Attention op{0.3, std::nullopt, true};
  if (masking == Masking::causal) op.causal_offset = symbol(2) - symbol(1);
  native::KernelSpec spec{format("attention_{}_{}_{}", type, join(sizes, "x"), static_cast<int>(masking)),
                          op,
                          {query, key, key},
                          {query}};
  const ir::Shape scores = {symbol(0), sizes[1], symbol(1), symbol(2)};
  if (masking == Masking::padding) spec.inputs.push_back({kFloat, scores, {symbol(2), 0, 0, 1}});
  if (masking == Masking::full) spec.inputs.push_back(dense(kFloat, scores));
  return {spec, {sizes[0], sizes[3], sizes[4]}};
}

Case norm_case(DataType type, int64_t rows, int64_t columns) {
  const Operand x = dense(type, {symbol(0), columns});
  const Operand per_column{kFloat, x.shape, {0, 1}, 0, true};
  const ir::Program tail{{{ScalarOp::operand, kFloat, {0}},
                          {ScalarOp::operand, kFloat, {1}},
                          {ScalarOp::operand, kFloat, {2}},
                          {ScalarOp::mul, kFloat, {0, 1}},
                          {ScalarOp::add, kFloat, {3, 2}}},
                         {4}};
  return {{format("norm_{}_{}x{}", type, rows, columns),
           ir::Norm{1, 1e-5, true, tail},
           {x, per_column, per_column},
           {x}},
          {rows}};
}

Case unary_case(const std::string& name, const ir::Op& op, DataType type, const Dims& input,
                DataType result_type, const Dims& result) {
  return {{name, op, {dense(type, ir::shape_of(input))}, {dense(result_type, ir::shape_of(result))}}};
}

std::vector<Case> all_cases() {
  std::vector<Case> cases = {
      attention_case(kHalf, {2, 3, 3, 77, 77, 64}, Masking::padding),
      attention_case(kHalf, {1, 4, 2, 150, 301, 40}, Masking::causal),
      attention_case(kHalf, {2, 2, 1, 70, 33, 128}, Masking::causal),
      attention_case(DataType::bfloat16, {2, 2, 2, 1, 45, 32}, Masking::full),
      attention_case(kHalf, {1, 2, 2, 197, 197, 64}, Masking::none),
      attention_case(kHalf, {2, 4, 2, 2, 1500, 64}, Masking::causal),
      attention_case(kFloat, {1, 3, 3, 1, 70, 24}, Masking::padding),
      attention_case(kHalf, {2, 1, 1, 130, 700, 96}, Masking::padding),
      attention_case(kFloat, {2, 2, 1, 37, 70, 18}, Masking::full),
  };
  add_products(cases);
  add_other_types(cases);
  add_other_layouts(cases);
  cases.push_back(widened(matmul_case(kHalf, 20, 96, 64, Ending::bias)));
  cases.push_back(widened(conv_case(kHalf, {{2, 16, 9, 9}, 3, {3, 3}, 1, 1}, Ending::bias)));
  add_rows(cases);
  for (const bool is_max : {true, false}) {
    const ir::Pool pool{
        is_max ? ir::Reduction::max : ir::Reduction::mean, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 0}}, true};
    cases.push_back({{is_max ? "max_pool" : "mean_pool",
                      pool,
                      {channels_last(kHalf, {2, 24, 11, 10})},
                      {channels_last(kHalf, {2, 24, 6, 6})}}});
  }
  const ir::Shape image = {2, 5, 6, 7};
  cases.push_back({{"transposing_copy",
                    ir::Pointwise{ir::copy_program(kFloat)},
                    {dense(kFloat, image)},
                    {channels_last(kHalf, image)}}});
  return cases;
}

}  // namespace tenon::cuda
