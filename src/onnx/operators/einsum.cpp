#include <algorithm>

#include "onnx/operators/families.h"
#include "onnx/operators/linear.h"

namespace tenon::onnx {
namespace {

/// A letter's code. The axes of an ellipsis are numbered back from -1, so they line up and sort first.
using Label = int;
using Labels = std::vector<Label>;

struct Factor {
  Expr tensor;
  Labels labels;

  bool has(Label label) const { return std::ranges::find(labels, label) != labels.end(); }
  int axis_of(Label label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }
  void drop(int axis, const Expr& without) {
    tensor = without;
    labels.erase(labels.begin() + axis);
  }
  /// With its axes in the order of `order`.
  Expr arranged(const Labels& order) const {
    Axes axes;
    for (const Label label : order) axes.push_back(axis_of(label));
    return tensor.permute(axes);
  }
};

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Labels parse_term(std::string_view term, int ellipsis_rank) {
  const size_t dots = term.find("...");
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      labels = labels + axis_range(-ellipsis_rank, 0);
      i += 2;
    } else {
      check((term[i] | ' ') >= 'a' && (term[i] | ' ') <= 'z', "'{}' is not a term of an equation", term);
      labels.push_back(term[i]);
    }
  }
  return labels;
}

/// Keeps only the diagonal of axes that share a label.
void take_diagonals(Factor& factor) {
  for (int axis = factor.tensor.rank() - 1; axis > 0; --axis) {
    const int first = factor.axis_of(factor.labels[axis]);
    if (first == axis) continue;
    const Extent length = factor.tensor.dim(axis);
    const Expr square = factor.tensor.move_axis(axis, first + 1);
    square.builder().require(ir::is_equal(length, square.dim(first)), "a diagonal of {} is not square",
                             {square.shape()});
    factor.drop(axis, square.merge_axes(first, 2).strided(first, 0, length, length + 1));
  }
}

void sum_unneeded(Factor& factor, const Labels& needed) {
  for (int axis = factor.tensor.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(needed, factor.labels[axis]) == 0)
      factor.drop(axis, factor.tensor.sum({axis}).squeeze(axis));
  }
}

/// One batched matrix product, which sums the shared labels that are not needed later.
Factor contract(Factor a, Factor b, const Labels& needed) {
  sum_unneeded(a, needed + b.labels);
  sum_unneeded(b, needed + a.labels);
  Labels batch, rows, inner, columns;
  for (const Label label : a.labels)
    (!b.has(label) ? rows : std::ranges::count(needed, label) > 0 ? batch : inner).push_back(label);
  for (const Label label : b.labels) {
    if (!a.has(label)) columns.push_back(label);
  }
  const int first = static_cast<int>(batch.size());
  const int row_count = static_cast<int>(rows.size());
  const int inner_count = static_cast<int>(inner.size());
  Expr left = a.arranged(batch + rows + inner);
  Expr right = b.arranged(batch + inner + columns);
  const Shape row_shape = part_of(left.shape(), first, first + row_count);
  const Shape column_shape = part_of(right.shape(), first + inner_count, right.rank());
  const Shape inner_shape =
      left.builder().broadcast_shape(part_of(left.shape(), first + row_count, left.rank()),
                                     part_of(right.shape(), first, first + inner_count));
  left = left.broadcast(joined(part_of(left.shape(), 0, first + row_count), inner_shape));
  right = right.broadcast(joined(joined(part_of(right.shape(), 0, first), inner_shape), column_shape));
  left = left.merge_axes(first, row_count).merge_axes(first + 1, inner_count);
  right = right.merge_axes(first, inner_count).merge_axes(first + 1, static_cast<int>(columns.size()));
  const Expr product = inner.empty() ? left * right : product_of(left, right);
  return {product.split_axis(-1, column_shape).split_axis(first, row_shape), batch + rows + columns};
}

/// The ellipsis, then the letters that appear once, in order.
Labels implied_output(Labels all) {
  std::ranges::sort(all);
  Labels output;
  for (const Label label : all) {
    if (label < 0 ? std::ranges::count(output, label) == 0 : std::ranges::count(all, label) == 1)
      output.push_back(label);
  }
  return output;
}

Results einsum(Call& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",";
  check(std::ranges::count(terms, ',') == call.input_count(), "'{}' does not have {} operands", equation,
        call.input_count());

  std::vector<Factor> factors;
  Labels all;
  int ellipsis_rank = 0;
  for (const Expr& operand : call.tensors()) {
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    const int spare_axes = operand.rank() - static_cast<int>(parse_term(term, 0).size());
    Factor factor{operand, parse_term(term, spare_axes)};
    check(std::ssize(factor.labels) == operand.rank(), "'{}' does not fit shape {}", term, operand.shape());
    ellipsis_rank = std::max(ellipsis_rank, spare_axes);
    all = all + factor.labels;
    take_diagonals(factor);
    factors.push_back(factor);
  }
  const Labels output = arrow == std::string::npos ? implied_output(all)
                                                   : parse_term(equation.substr(arrow + 2), ellipsis_rank);

  Factor result = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels needed = output;
    for (size_t later = next + 1; later < factors.size(); ++later) needed = needed + factors[later].labels;
    result = contract(result, factors[next], needed);
  }
  sum_unneeded(result, output);
  check(std::ranges::is_permutation(output, result.labels),
        "the output of '{}' repeats a label or has a new one", equation);
  return result.arranged(output);
}

constexpr Operator kOperators[] = {
    {"Einsum", einsum, "Operands are contracted from left to right."},
};

}  // namespace

OperatorFamily einsum_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
