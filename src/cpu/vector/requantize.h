#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// Keeps the compiler from fusing it with an addition, which would skip the product's rounding.
TENON_INLINE Floats rounded_product(Floats a, Floats b) {
  Floats product = a * b;
  asm("" : "+v"(product));
  return product;
}

/// The code less its zero point, not yet rounded. Whole bounds give the same before rounding as after it.
TENON_INLINE Floats steps_of(Floats x, Coding coding) {
  return clamped(x / coding.scale, splat(-coding.zero_point), splat(255 - coding.zero_point));
}

/// In the low byte of each lane.
TENON_INLINE Integers codes_of(Floats x, Coding coding) {
  return reinterpret_cast<Integers>(steps_of(x, coding) + scalar::detail::kRounder) +
         static_cast<int>(coding.zero_point);
}

TENON_INLINE Floats decoded(Integers codes, Coding coding) {
  return rounded_product(__builtin_convertvector(codes - static_cast<int>(coding.zero_point), Floats),
                         splat(coding.scale));
}

TENON_INLINE Floats load_columns(const Strided& row, int64_t at, int lanes) {
  const auto* const words = static_cast<const char*>(row.data);
  return row.column_stride == 0 ? splat_word(words) : load(static_cast<const float*>(row.data) + at, lanes);
}

/// Goes down `Vectors` vectors of columns, whose parameters stay in registers.
template <bool HasResidual, int Vectors>
TENON_INLINE void requantize_columns(const SumBlock& block, const Requantization& form, int64_t first,
                                     int lanes) {
  Words offsets[Vectors];
  Floats scales[Vectors];
  Floats biases[Vectors];
  TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
    const auto term = [&](int index) { return load_columns(block.terms[index], first + v * kLanes, lanes); };
    offsets[v] = words_of(term(Requantization::integer_bias)) - words_of(term(Requantization::correction));
    scales[v] = term(Requantization::scale);
    biases[v] = term(Requantization::bias);
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const sums = static_cast<const float*>(block.sums) + row * block.sum_stride + first;
    const int64_t at = block.out_rows[row] + first;
    Floats values[Vectors];
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      const auto sum = reinterpret_cast<Integers>(words_of(load(sums + v * kLanes, lanes)) + offsets[v]);
      values[v] = rounded_product(__builtin_convertvector(sum, Floats), scales[v]) + biases[v];
    }
    if constexpr (HasResidual) {
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
        values[v] = rounded_product(rounded(steps_of(values[v], form.branch)), splat(form.branch.scale)) +
                    decoded(load_bytes(block.residual + at + v * kLanes, lanes), form.residual);
      }
    }
    if (form.has_relu) {
      TENON_UNROLL for (Floats& x : values) x = larger(Floats{}, x);
    }
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Integers codes = codes_of(values[v], form.result);
      if (form.is_decoded) {
        store(static_cast<float*>(block.out) + at + v * kLanes, decoded(codes & 255, form.result), lanes);
      } else {
        store_bytes(static_cast<uint8_t*>(block.out) + at + v * kLanes, codes, lanes);
      }
    }
  }
}

template <bool HasResidual>
void requantize_block(const SumBlock& given, const Requantization& given_form) {
  // Stores could alias the originals.
  const SumBlock block = given;
  const Requantization form = given_form;
  int64_t first = 0;
  for (; first + kPanelVectors * kLanes <= block.columns; first += kPanelVectors * kLanes)
    requantize_columns<HasResidual, kPanelVectors>(block, form, first, kLanes);
  for (; first < block.columns; first += kLanes) {
    const auto lanes = static_cast<int>(scalar::min<int64_t>(block.columns - first, kLanes));
    requantize_columns<HasResidual, 1>(block, form, first, lanes);
  }
}

inline void requantize(const SumBlock& block, const Requantization& form) {
  (block.residual != nullptr ? requantize_block<true> : requantize_block<false>)(block, form);
}

}  // namespace
}  // namespace tenon::cpu
