#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// The sum of `term(start, lanes)` over an array. Lanes past its end are left out.
template <class Term>
TENON_INLINE float sum_over(int64_t count, Term term) {
  // Several sums hide the latency of an addition.
  Floats sums[4] = {};
  int64_t done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    TENON_UNROLL for (int i = 0; i < 4; ++i) sums[i] += term(done + i * kLanes, kLanes);
  }
  for_each_vector(count - done, [&](int64_t at, int lanes) {
    sums[0] += kLaneNumbers < lanes ? term(done + at, lanes) : 0;
  });
  return sum_of(sums[0] + sums[1] + (sums[2] + sums[3]));
}

inline void softmax(float* out, const float* in, int64_t count, bool logarithm) {
  Floats largest = splat(-__builtin_inff());
  for_each_vector(count, [&](int64_t at, int lanes) {
    largest = larger(kLaneNumbers < lanes ? load(in + at, lanes) : largest, largest);
  });
  const float shift = largest_of(largest);
  const float total = sum_over(count, [&](int64_t at, int lanes) {
    const Floats shifted = load(in + at, lanes) - shift;
    const Floats weight = exp_nonpositive(shifted);
    store(out + at, logarithm ? shifted : weight, lanes);
    return weight;
  });
  const float factor = logarithm ? 1 : 1 / total;
  const float offset = logarithm ? scalar::log(total) : 0;
  for_each_vector(
      count, [&](int64_t at, int lanes) { store(out + at, load(out + at, lanes) * factor - offset, lanes); });
}

inline void normalize(float* out, const float* in, int64_t count, float epsilon, bool centered) {
  const auto size = static_cast<float>(count);
  const float mean =
      centered ? sum_over(count, [&](int64_t at, int lanes) { return load(in + at, lanes); }) / size : 0;
  const float squares = sum_over(count, [&](int64_t at, int lanes) {
    const Floats deviation = load(in + at, lanes) - mean;
    return deviation * deviation;
  });
  const float factor = 1 / scalar::sqrt(squares / size + epsilon);
  for_each_vector(
      count, [&](int64_t at, int lanes) { store(out + at, (load(in + at, lanes) - mean) * factor, lanes); });
}

inline void attend_alone(const LoneQuery& given) {
  const LoneQuery one = given;  // Stores could alias the original.
  bool is_masked = true;
  for (int64_t key = 0; key < one.key_count; ++key) {
    const float* const row = static_cast<const float*>(one.keys.data) + key * one.keys.row_stride;
    Floats products{};
    for_each_vector(one.depth, [&](int64_t at, int lanes) {
      products += load(one.query + at, lanes) * load(row + at, lanes);
    });
    one.scores[key] += one.scale * sum_of(products);
    is_masked &= one.scores[key] == -__builtin_inff();
  }
  softmax(one.scores, one.scores, one.key_count, false);
  const float blank = one.zeroes_masked_rows ? 0 : __builtin_nanf("");
  constexpr int kVectors = 4;
  for (int64_t first = 0; first < one.value_depth; first += kVectors * kLanes) {
    const auto for_each_part = [&](auto visit) __attribute__((always_inline)) {
      TENON_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t at = first + v * kLanes;
        if (at < one.value_depth)
          visit(v, at, static_cast<int>(scalar::min<int64_t>(one.value_depth - at, kLanes)));
      }
    };
    Floats sums[kVectors] = {};
    for (int64_t key = 0; key < one.key_count; ++key) {
      const float* const row = static_cast<const float*>(one.values.data) + key * one.values.row_stride;
      for_each_part(
          [&](int v, int64_t at, int lanes) { sums[v] += one.scores[key] * load(row + at, lanes); });
    }
    for_each_part([&](int v, int64_t at, int lanes) {
      store(one.out + at, is_masked ? splat(blank) : sums[v], lanes);
    });
  }
}

inline void scale_columns(float* matrix, int64_t rows, int64_t width, const float* factors,
                          int64_t factor_stride) {
  for (int64_t column = 0; column < width; column += kLanes) {
    const Floats factor = factor_stride == 0 ? splat(*factors) : load(factors + column);
    for (int64_t at = column; at < rows * width; at += width) store(matrix + at, load(matrix + at) * factor);
  }
}

inline void advance_softmax(const RunningSoftmax& state) {
  const int64_t width = state.width;
  const int64_t end = state.keys * width;
  float decays[kMaxPanelWidth];
  for (int64_t column = 0; column < width; column += kLanes) {
    float* const scores = state.scores + column;
    const Floats before = load(state.largest + column);
    Floats largest = before;
    for (int64_t at = 0; at < end; at += width) largest = larger(load(scores + at), largest);
    // While a query has seen only masked keys, its weights must stay 0.
    const Floats shift = largest == -__builtin_inff() ? Floats{} : largest;
    Floats total{};
    for (int64_t at = 0; at < end; at += width) {
      const Floats weight = exp_nonpositive(load(scores + at) - shift);
      store(scores + at, weight);
      total += weight;
    }
    const Floats decay = exp_nonpositive(before - shift);
    store(state.largest + column, largest);
    store(state.total + column, load(state.total + column) * decay + total);
    store(decays + column, decay);
  }
  scale_columns(state.sums, state.depth, width, decays, 1);
}

}  // namespace
}  // namespace tenon::cpu
