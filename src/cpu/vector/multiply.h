#pragma once

#include "cpu/vector/activate.h"
#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

namespace tenon::cpu {
namespace {

constexpr int kMaxStripRows = 8;

/// As many as keep their sums in three quarters of the registers.
constexpr int strip_rows(int64_t vectors) { return vectors == kPanelVectors ? 6 : kMaxStripRows; }

/// What one strip fetches of Block::upcoming: an address that moves on at every step of the sum.
struct Lookahead {
  const char* address;
  int64_t step;
};

/// What 32 bits of each factor hold. Depthwise ones are floats, and the left one has its own for each column.
enum class Factors : uint8_t { floats, depthwise, bfloat16_pairs, byte_quads };

/// The dot products are written as assembly, so that the compiler uses their extensions nowhere else.
template <Factors Kind>
TENON_INLINE void multiply_add(Floats& sum, Floats left, Floats right) {
  if constexpr (Kind == Factors::floats || Kind == Factors::depthwise) sum += left * right;
#ifdef __AVX512F__
  Floats result = sum;
  if constexpr (Kind == Factors::bfloat16_pairs)
    asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(left), "v"(right));
  if constexpr (Kind == Factors::byte_quads)
    asm("vpdpbusd %2, %1, %0" : "+v"(result) : "v"(left), "v"(right));
  sum = result;
#endif
}

/// Rows `first` to `first + Rows` of a block, summed in registers.
template <Factors Kind, int Rows, int Vectors>
void multiply_strip(const Block& block, int64_t first, Lookahead ahead) {
  constexpr bool kIsDepthwise = Kind == Factors::depthwise;
  const int last_lanes = static_cast<int>(block.columns) - (Vectors - 1) * kLanes;
  const auto load_part = [&](const void* row, int64_t offset, int vector) __attribute__((always_inline)) {
    const float* from = static_cast<const float*>(row) + offset + vector * kLanes;
    return vector + 1 < Vectors ? load(from) : load(from, last_lanes);
  };

  Floats sums[Rows * Vectors];
  const char* left[Rows];
  TENON_UNROLL for (int row = 0; row < Rows; ++row) {
    left[row] = static_cast<const char*>(block.left) + 4 * block.left_rows[first + row];
    TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[row * Vectors + v] = block.bias != nullptr ? load_part(block.bias, 0, v) : Floats{};
    }
  }
  if constexpr (!kIsDepthwise) {
    const auto* needed_last = static_cast<const float*>(block.addend != nullptr ? block.addend : block.out);
    TENON_UNROLL for (int row = 0; row < Rows; ++row) {
      for (int at = 0; at < Vectors * kLanes; at += 16) {
        __builtin_prefetch(needed_last + block.out_rows[first + row] + at);
      }
    }
  }

  const int64_t left_step = block.left_step;
  for (const Segment* segment = block.segments; segment != block.segments + block.segment_count; ++segment) {
    const float* right = static_cast<const float*>(block.panel) + segment->depth * Vectors * kLanes;
    const float* const end = right + (kIsDepthwise ? 1 : segment->length) * Vectors * kLanes;
    int64_t offset = segment->left;
    do {
      Floats factors[Vectors];
      TENON_UNROLL for (int v = 0; v < Vectors; ++v) factors[v] = load(right + v * kLanes);
      if constexpr (!kIsDepthwise && Vectors > 1) __builtin_prefetch(ahead.address, 0, 2);
      TENON_UNROLL for (int row = 0; row < Rows; ++row) {
        TENON_UNROLL for (int v = 0; v < Vectors; ++v) {
          multiply_add<Kind>(
              sums[row * Vectors + v],
              kIsDepthwise ? load_part(left[row], offset, v) : splat_word(left[row] + 4 * offset),
              factors[v]);
        }
      }
      ahead.address += ahead.step;
      offset += left_step;
      right += Vectors * kLanes;
    } while (right != end);
  }

  const int64_t* const out_rows = block.out_rows + first;
  if (block.addend != nullptr) {
    TENON_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
      const Floats addend = load_part(block.addend, out_rows[i / Vectors], i % Vectors);
      sums[i] = Kind == Factors::byte_quads ? add_integers(sums[i], addend) : sums[i] + addend;
    }
  }
  if constexpr (Kind != Factors::byte_quads) activate(block.activation, sums);
  auto* const out = static_cast<float*>(block.out);
  TENON_UNROLL for (int row = 0; row < Rows; ++row) {
    float* const to = out + out_rows[row];
    TENON_UNROLL for (int v = 0; v + 1 < Vectors; ++v) store(to + v * kLanes, sums[row * Vectors + v]);
    store(to + (Vectors - 1) * kLanes, sums[row * Vectors + Vectors - 1], last_lanes);
  }
}

template <Factors Kind, int... Index>
void multiply_strips(const Block& block, std::integer_sequence<int, Index...> /*shapes*/) {
  using Strip = void (*)(const Block&, int64_t, Lookahead);
  static constexpr Strip kStrips[] = {
      multiply_strip<Kind, Index % kMaxStripRows + 1, Index / kMaxStripRows + 1>...};
  const int64_t vectors = (block.columns + kLanes - 1) / kLanes;
  const int64_t height = strip_rows(vectors);

  Lookahead ahead{static_cast<const char*>(block.panel), 0};
  int64_t depth = 0;
  if (block.upcoming_bytes > 0 && Kind != Factors::depthwise) {
    for (int64_t i = 0; i < block.segment_count; ++i) depth += block.segments[i].length;
    const int64_t steps = depth * ((block.rows + height - 1) / height) + 1;
    ahead = {block.upcoming, scalar::min<int64_t>((block.upcoming_bytes + steps - 1) / steps, 64)};
  }
  for (int64_t first = 0; first < block.rows;) {
    // A very short strip leaves the multipliers idle, so the last two share their rows evenly.
    const int64_t rest = block.rows - first;
    const int64_t rows = rest >= 2 * height ? height : (rest > height ? (rest + 1) / 2 : rest);
    kStrips[(vectors - 1) * kMaxStripRows + rows - 1](block, first, ahead);
    first += rows;
    ahead.address += ahead.step * depth;
  }
}

template <Factors Kind>
void multiply_in_strips(const Block& block) {
  constexpr int kShapes = (kPanelVectors - 1) * kMaxStripRows + strip_rows(kPanelVectors);
  multiply_strips<Kind>(block, std::make_integer_sequence<int, kShapes>());
}

inline void multiply_small_integers(const Block& block, bool is_depthwise) {
  constexpr int64_t kRows = 48;
  alignas(64) float sums[kRows * kMaxPanelWidth];
  int64_t sum_rows[kRows];
  for (int64_t row = 0; row < kRows; ++row) sum_rows[row] = row * kMaxPanelWidth;
  Block part = block;
  part.out = sums;
  part.out_rows = sum_rows;
  part.bias = part.addend = nullptr;
  for (int64_t first = 0; first < block.rows; first += kRows) {
    part.left_rows = block.left_rows + first;
    part.rows = scalar::min(kRows, block.rows - first);
    part.upcoming = block.upcoming + block.upcoming_bytes * first / block.rows;
    part.upcoming_bytes = block.upcoming_bytes * part.rows / block.rows;
    (is_depthwise ? multiply_in_strips<Factors::depthwise> : multiply_in_strips<Factors::floats>)(part);
    for (int64_t row = 0; row < part.rows; ++row) {
      const int64_t offset = block.out_rows[first + row];
      for_each_vector(block.columns, [&](int64_t at, int lanes) {
        const auto term = [&](const void* array, int64_t start) {
          return array != nullptr
                     ? reinterpret_cast<Integers>(load(static_cast<const float*>(array) + start + at, lanes))
                     : Integers{};
        };
        const Integers sum = __builtin_convertvector(load(sums + sum_rows[row] + at, lanes), Integers) +
                             term(block.bias, 0) + term(block.addend, offset);
        store(static_cast<float*>(block.out) + offset + at, reinterpret_cast<Floats>(sum), lanes);
      });
    }
  }
}

/// For the types that are too rare to tune. Integers are unsigned, so that their sums wrap.
template <class T>
void multiply_plainly(const Block& block) {
  const int64_t width = (block.columns + kLanes - 1) / kLanes * kLanes;
  const auto term = [](const void* array, int64_t index) {
    return array != nullptr ? static_cast<const T*>(array)[index] : T{};
  };
  for (int64_t row = 0; row < block.rows; ++row) {
    T sums[kPanelVectors * kLanes] = {};
    for (const Segment* segment = block.segments; segment != block.segments + block.segment_count;
         ++segment) {
      const T* left = static_cast<const T*>(block.left) + block.left_rows[row] + segment->left;
      const T* right = static_cast<const T*>(block.panel) + segment->depth * width;
      for (int64_t k = 0; k < segment->length; ++k, right += width) {
        const T factor = left[k * block.left_step];
        for (int64_t column = 0; column < width; ++column) sums[column] += factor * right[column];
      }
    }
    for (int64_t column = 0; column < block.columns; ++column) {
      const int64_t at = block.out_rows[row] + column;
      static_cast<T*>(block.out)[at] = sums[column] + term(block.bias, column) + term(block.addend, at);
    }
  }
}

inline void multiply(const Block& block, DataType type) {
  switch (type) {
    case DataType::float32: return multiply_in_strips<Factors::floats>(block);
#ifdef __AVX512F__
    case DataType::bfloat16: return multiply_in_strips<Factors::bfloat16_pairs>(block);
    case DataType::uint8: return multiply_in_strips<Factors::byte_quads>(block);
#endif
    case DataType::float64: return multiply_plainly<double>(block);
    case DataType::int32: return multiply_plainly<uint32_t>(block);
    default: return multiply_plainly<uint64_t>(block);
  }
}

}  // namespace
}  // namespace tenon::cpu
