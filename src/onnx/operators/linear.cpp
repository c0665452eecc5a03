#include "onnx/operators/linear.h"

#include <algorithm>
#include <cmath>

#include "onnx/operators/families.h"
#include "onnx/operators/quantization.h"

namespace tenon::onnx {
namespace {

Expr multiply_inputs(Call& call, bool transposes_a, bool transposes_b) {
  if (const Expr y = matmul_on_codes(call, transposes_a, transposes_b)) return y;
  return product_of(transposes_a ? call[0].transposed() : call[0],
                    transposes_b ? call[1].transposed() : call[1]);
}

/// By elimination with partial pivoting, which overwrites the matrix.
double determinant_of(std::span<double> matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix.subspan(index * size, size); };
  double result = 1;
  for (int64_t column = 0; column < size && result != 0; ++column) {
    int64_t pivot = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column])) pivot = i;
    }
    if (pivot != column) std::ranges::swap_ranges(row(pivot), row(column));
    result *= pivot == column ? row(column)[column] : -row(column)[column];
    for (int64_t i = column + 1; i < size; ++i) {
      const double factor = row(i)[column] / row(column)[column];
      for (int64_t j = column; j < size; ++j) row(i)[j] -= factor * row(column)[j];
    }
  }
  return result;
}

std::vector<Tensor> determinants(std::span<const Tensor> inputs) {
  Tensor matrices = inputs[0].clone();
  const int64_t size = matrices.shape().back();
  Tensor results(DataType::float64, Dims(matrices.shape().begin(), matrices.shape().end() - 2));
  for (int64_t i = 0; i < results.size(); ++i) {
    results.values<double>()[i] =
        determinant_of(matrices.values<double>().subspan(i * size * size, size * size), size);
  }
  return {results};
}

Results determinant(Call& call) {
  const Expr x = call[0];
  const Shape batch = part_of(x.shape(), 0, x.rank() - 2);
  call.require_shape(x, joined(batch, {x.dim(-1), x.dim(-1)}), "the matrices");
  return call.on_host({x.cast(DataType::float64)}, {{DataType::float64, batch}}, determinants)[0].cast(
      x.type());
}

constexpr Operator kOperators[] = {
    {"Det", determinant, kOnHost},
    {"Gemm", [](Call& call) -> Results { return gemm(call); }},
    {"MatMul", [](Call& call) -> Results { return multiply_inputs(call, false, false); }},
};

}  // namespace

Expr product_of(const Expr& a, const Expr& b) {
  if (is_floating(a.type()) || bit_width(a.type()) == 8) return matmul(a, b).cast(a.type());
  // No library multiplies matrices of wider integers.
  if (a.rank() == 1) return product_of(a.unsqueeze(0), b).squeeze(b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1) return product_of(a, b.unsqueeze(1)).squeeze(-1);
  a.builder().require(ir::is_equal(a.dim(-1), b.dim(-2)), "cannot multiply {} by {}", {a.shape(), b.shape()});
  return (a.unsqueeze(-2) * b.transposed().unsqueeze(-3)).sum({-1}).squeeze(-1);
}

Expr gemm(Call& call) {
  const Expr a = call.peek(0);
  const Expr b = call.peek(1);
  check(a.rank() == 2 && b.rank() == 2, "the factors must be matrices, but they are {} and {}", a.shape(),
        b.shape());
  const auto scaled = [&](const Expr& x, std::string_view factor) {
    return call.real(factor, 1) == 1 ? x : (x.floating() * call.real(factor)).cast(x.type());
  };
  const Expr y = scaled(multiply_inputs(call, call.flag("transA"), call.flag("transB")), "alpha");
  return call.has(2) && call.real("beta", 1) != 0 ? y + scaled(call[2], "beta").broadcast(y.shape()) : y;
}

OperatorFamily linear_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
