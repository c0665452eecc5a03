#pragma once

#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

/// Interleaves the lower (or upper) halves of two vectors.
template <int Start, int... Index>
TENON_INLINE Floats interleave(Floats a, Floats b, std::integer_sequence<int, Index...> /*indices*/) {
  return __builtin_shufflevector(a, b, (Start + Index / 2 + Index % 2 * kLanes)...);
}

/// Reads `columns` vectors of `rows` lanes and writes `rows` vectors of `columns` lanes.
TENON_INLINE void transpose_square(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                                   int rows, int columns) {
  constexpr auto kIndices = std::make_integer_sequence<int, kLanes>();
  Floats lines[kLanes];
  TENON_UNROLL for (int i = 0; i < kLanes; ++i) {
    lines[i] = i < columns ? load(from + i * from_stride, rows) : Floats{};
  }
  TENON_UNROLL for (int done = 1; done < kLanes; done *= 2) {
    Floats next[kLanes];
    TENON_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = interleave<0>(lines[i], lines[i + kLanes / 2], kIndices);
      next[2 * i + 1] = interleave<kLanes / 2>(lines[i], lines[i + kLanes / 2], kIndices);
    }
    TENON_UNROLL for (int i = 0; i < kLanes; ++i) lines[i] = next[i];
  }
  TENON_UNROLL for (int i = 0; i < kLanes; ++i) {
    if (i < rows) store(to + i * to_stride, lines[i], columns);
  }
}

inline void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows,
                      int64_t columns) {
  for_each_vector(columns, [&](int64_t column, int width) {
    for_each_vector(rows, [&](int64_t row, int height) {
      transpose_square(to + row * to_stride + column, to_stride, from + column * from_stride + row,
                       from_stride, height, width);
    });
  });
}

/// From planes, such as an image's colours, to their elements in turn.
template <class T, int Planes>
void interleave_planes(void* to, Strided from, int64_t count) {
  using Element __attribute__((may_alias)) = T;
  auto* __restrict out = static_cast<Element*>(to);
  const auto* __restrict in = static_cast<const Element*>(from.data);
  for (int64_t i = 0; i < count; ++i) {
    TENON_UNROLL for (int plane = 0; plane < Planes; ++plane) {
      out[i * Planes + plane] = in[plane * from.column_stride + i];
    }
  }
}

/// Null unless these are the planes of a common image, or the parts of a word.
inline auto find_interleaving(int64_t planes, int64_t element_size) -> void (*)(void*, Strided, int64_t) {
  if (element_size == 4 && planes == 3) return interleave_planes<uint32_t, 3>;
  if (element_size == 2 && planes == 2) return interleave_planes<uint16_t, 2>;
  return element_size == 1 && planes == 4 ? interleave_planes<uint8_t, 4> : nullptr;
}

inline void gather_rows(Strided to, Strided from, const int64_t* offsets, int64_t rows, int64_t columns) {
  auto* const out = static_cast<float*>(to.data);
  const auto* const in = static_cast<const float*>(from.data);
  if (columns > 1 && to.column_stride == 1 && from.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(columns, [&](int64_t at, int lanes) {
        store(out + row * to.row_stride + at, load(in + offsets[row] + at, lanes), lanes);
      });
    }
    return;
  }
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out + row * to.row_stride + column * to.column_stride,
                  in + offsets[row] + column * from.column_stride, sizeof(float));
    }
  }
}

template <class T>
void copy_elements(Strided to, Strided from, int64_t rows, int64_t columns) {
  using Element __attribute__((may_alias)) = T;
  for (int64_t row = 0; row < rows; ++row) {
    auto* __restrict out = static_cast<Element*>(to.data) + row * to.row_stride;
    const auto* __restrict in = static_cast<const Element*>(from.data) + row * from.row_stride;
    if (to.column_stride == 1 && from.column_stride == 1) {
      if (sizeof(T) == sizeof(float) && columns <= 1024) {
        for_each_vector(columns, [&](int64_t at, int count) {
          store(reinterpret_cast<float*>(out) + at, load(reinterpret_cast<const float*>(in) + at, count),
                count);
        });
      } else {
        std::memcpy(out, in, columns * sizeof(T));
      }
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      for (int64_t column = 0; column < columns; ++column) out[column] = *in;
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        out[column * to.column_stride] = in[column * from.column_stride];
      }
    }
  }
}

inline void copy(Strided to, Strided from, int64_t rows, int64_t columns, int64_t element_size) {
  if (to.column_stride == 1 && to.row_stride == columns && from.row_stride == 1) {
    if (const auto loop = find_interleaving(columns, element_size)) return loop(to.data, from, rows);
  }
  // Only AVX-512 loads and stores a few lanes as cheaply as all.
  constexpr int64_t kNarrowest = kLanes == 16 ? 2 : 4;
  const bool has_runs = to.column_stride == 1 && (from.column_stride == 1 || from.column_stride == 0);
  const bool is_better_turned = columns == 1 || (to.row_stride == 1 && to.column_stride != 1) ||
                                (columns < kNarrowest && rows > columns && (!has_runs || element_size == 1));
  if (rows > 1 && is_better_turned) {
    to = {to.data, to.column_stride, to.row_stride};
    from = {from.data, from.column_stride, from.row_stride};
    const int64_t former_rows = rows;
    rows = columns;
    columns = former_rows;
  }
  if (element_size == 4 && to.column_stride == 1 && from.row_stride == 1 && from.column_stride != 0 &&
      rows >= kNarrowest && columns >= kNarrowest) {
    return transpose(static_cast<float*>(to.data), to.row_stride, static_cast<const float*>(from.data),
                     from.column_stride, rows, columns);
  }
  switch (element_size) {
    case 1: return copy_elements<uint8_t>(to, from, rows, columns);
    case 2: return copy_elements<uint16_t>(to, from, rows, columns);
    case 4: return copy_elements<uint32_t>(to, from, rows, columns);
    default: return copy_elements<uint64_t>(to, from, rows, columns);
  }
}

}  // namespace
}  // namespace tenon::cpu
