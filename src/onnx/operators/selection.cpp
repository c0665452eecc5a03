#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

/// In a type that order_keys() takes.
Expr comparable(const Expr& x) {
  if (is_floating(x.type())) return x.widened();
  return x.type() == DataType::uint64 ? x : x.cast(DataType::int64);
}

/// Integers in the order of the elements, with NaN above all.
std::vector<int64_t> order_keys(const Tensor& x) {
  const auto key_of_real = [](double value) {
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    return value < 0 ? -magnitude : magnitude;
  };
  std::vector<int64_t> keys(x.size());
  if (x.type() == DataType::float32) std::ranges::transform(x.values<float>(), keys.begin(), key_of_real);
  if (x.type() == DataType::float64) std::ranges::transform(x.values<double>(), keys.begin(), key_of_real);
  if (x.type() == DataType::int64) std::ranges::copy(x.values<int64_t>(), keys.begin());
  if (x.type() == DataType::uint64) {
    std::ranges::transform(x.values<uint64_t>(), keys.begin(),
                           [](uint64_t value) { return static_cast<int64_t>(value) ^ INT64_MIN; });
  }
  return keys;
}

Tensor vector_tensor(const std::vector<int64_t>& values) { return Tensor::of({std::ssize(values)}, values); }

/// Along the last axis; the earlier of two equal elements comes first.
Tensor top_positions(const Tensor& x, int64_t count, bool largest) {
  Dims shape = x.shape();
  const int64_t length = std::exchange(shape.back(), count);
  Tensor positions(DataType::int64, shape);
  const std::span<int64_t> out = positions.values<int64_t>();
  const std::vector<int64_t> keys = order_keys(x);
  std::vector<std::pair<int64_t, int64_t>> ranked(length);
  for (int64_t row = 0; row * count < positions.size(); ++row) {
    for (int64_t i = 0; i < length; ++i)
      ranked[i] = {largest ? ~keys[row * length + i] : keys[row * length + i], i};
    std::nth_element(ranked.begin(), ranked.begin() + count, ranked.end());
    std::sort(ranked.begin(), ranked.begin() + count);
    for (int64_t i = 0; i < count; ++i) out[row * count + i] = ranked[i].second;
  }
  return positions;
}

Results top_k(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), -1);
  const bool largest = call.flag("largest", true);
  const Extent count = call.has("k") ? call.positive("k") : call.size(1);
  call.builder().require(ir::is_less(count, x.dim(axis) + 1),
                         format("k is {{}}, more than axis {} of {{}} holds", axis), {{count}, x.shape()});
  Expr positions;
  if (count == 1) {
    positions = x.with(call.builder().arg_reduce(x.value(), {axis, largest}));
  } else {
    const Expr rows = comparable(x).move_axis(axis, -1);
    const auto select = [largest](std::span<const Tensor> inputs) {
      return std::vector{top_positions(inputs[0], inputs[1].values<int64_t>()[0], largest)};
    };
    const Shape shape = joined(part_of(rows.shape(), 0, x.rank() - 1), {count});
    positions =
        call.on_host({rows, vector_of(call.builder(), {count})}, {{DataType::int64, shape}}, select)[0]
            .move_axis(-1, axis);
  }
  return {x.take_along(axis, positions), positions};
}

/// Of a matrix: where each distinct row first appears, which of those each row is, and how often each
/// appears.
std::vector<Tensor> distinct_rows(const Tensor& x, bool sorts) {
  const std::vector<int64_t> keys = order_keys(x);
  const int64_t width = x.shape()[1];
  std::map<std::vector<int64_t>, std::vector<int64_t>> appearances;
  for (int64_t row = 0; row < x.shape()[0]; ++row) {
    appearances[{keys.begin() + row * width, keys.begin() + (row + 1) * width}].push_back(row);
  }
  std::vector<std::vector<int64_t>> groups;
  for (auto& [key, rows] : appearances) groups.push_back(std::move(rows));
  if (!sorts) std::ranges::sort(groups);
  std::vector<int64_t> firsts;
  std::vector<int64_t> inverse(x.shape()[0]);
  std::vector<int64_t> counts;
  for (const std::vector<int64_t>& rows : groups) {
    for (const int64_t row : rows) inverse[row] = std::ssize(firsts);
    firsts.push_back(rows[0]);
    counts.push_back(std::ssize(rows));
  }
  return {vector_tensor(firsts), vector_tensor(inverse), vector_tensor(counts)};
}

Results unique(Call& call) {
  const Expr x = call.has("axis") ? call[0] : call[0].flat();
  const int axis = call.axis(x.rank(), 0);
  const Extent count = call.builder().new_symbol("distinct", {0, x.dim(axis).bounds().max});
  const Exprs found =
      call.on_host({comparable(x).move_axis(axis, 0).merge_axes(1, x.rank() - 1)},
                   {{DataType::int64, {count}}, {DataType::int64, {x.dim(axis)}}, {DataType::int64, {count}}},
                   [sorts = call.flag("sorted", true)](std::span<const Tensor> inputs) {
                     return distinct_rows(inputs[0], sorts);
                   });
  return {x.take(axis, found[0]), found[0], found[1], found[2]};
}

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static Box from(std::span<const float> numbers, bool has_center) {
    Box box{};
    for (const int axis : {0, 1}) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      box.low[axis] = has_center ? a - b / 2 : std::min(a, b);
      box.high[axis] = has_center ? a + b / 2 : std::max(a, b);
    }
    return box;
  }
  float area() const { return std::max(high[0] - low[0], 0.0F) * std::max(high[1] - low[1], 0.0F); }
  bool overlaps(const Box& other, float threshold) const {
    const float shared = Box{{std::max(low[0], other.low[0]), std::max(low[1], other.low[1])},
                             {std::min(high[0], other.high[0]), std::min(high[1], other.high[1])}}
                             .area();
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }
};

/// Inputs: boxes, scores, the limit for each class, the overlap threshold and the score threshold.
Tensor select_boxes(std::span<const Tensor> inputs, bool has_center) {
  const Dims& shape = inputs[1].shape();
  const std::span<const float> numbers = inputs[0].values<float>();
  const int64_t limit = inputs[2].values<int64_t>()[0];
  const float overlap = inputs[3].values<float>()[0];
  const float floor = inputs[4].values<float>()[0];
  std::vector<int64_t> selected;
  for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
    const int64_t image = list / shape[1];
    const std::span<const float> scores = inputs[1].values<float>().subspan(list * shape[2], shape[2]);
    std::vector<std::pair<float, int64_t>> candidates;
    for (int64_t i = 0; i < shape[2]; ++i) {
      if (scores[i] > floor) candidates.emplace_back(-scores[i], i);
    }
    std::ranges::sort(candidates);
    std::vector<Box> kept;
    for (const auto& [score, index] : candidates) {
      if (std::ssize(kept) >= limit) break;
      const Box box = Box::from(numbers.subspan((image * shape[2] + index) * 4, 4), has_center);
      if (std::ranges::any_of(kept, [&](const Box& better) { return better.overlaps(box, overlap); }))
        continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, list % shape[1], index});
    }
  }
  return Tensor::of({std::ssize(selected) / 3, 3}, selected);
}

Results non_max_suppression(Call& call) {
  const Expr scores = call[1].cast(DataType::float32);
  check(scores.rank() == 3, "the scores must have rank 3, but their shape is {}", scores.shape());
  call.require_shape(call[0], {scores.dim(0), scores.dim(2), 4}, "the boxes");
  const auto setting = [&](int input, DataType type, double fallback) {
    return call.has(input) ? call[input].reshape({}).cast(type) : scalar(call.builder(), type, fallback);
  };
  const Expr limit = setting(2, DataType::int64, 0);
  const auto known_limit = call.builder().known_extents(limit.value());
  const Extent most = scores.dim(0) * scores.dim(1) *
                      (known_limit ? clamp(known_limit->front(), 0, scores.dim(2)) : scores.dim(2));
  return call.on_host({call[0].cast(DataType::float32), scores, limit, setting(3, DataType::float32, 0),
                       setting(4, DataType::float32, -INFINITY)},
                      {{DataType::int64, {call.builder().new_symbol("selected", {0, most.bounds().max}), 3}}},
                      [has_center = call.flag("center_point_box")](std::span<const Tensor> inputs) {
                        return std::vector{select_boxes(inputs, has_center)};
                      });
}

constexpr Operator kOperators[] = {
    {"NonMaxSuppression", non_max_suppression, kOnHost},
    {"TopK", top_k, "Runs on the host unless k is 1."},
    {"Unique", unique, kOnHost},
};

}  // namespace

OperatorFamily selection_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
