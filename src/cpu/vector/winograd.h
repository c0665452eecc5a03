#pragma once

#include "cpu/vector/activate.h"
#include "cpu/vector/kernels.h"
#include "cpu/vector/lanes.h"

/// Winograd's F(4 x 4, 3 x 3) at the points 0, a, -a, b, -b and infinity, where a = sqrt(1/2) and b =
/// sqrt(2). These lose less precision than the usual 1 and 2.
namespace tenon::cpu {
namespace {

constexpr float kA = 0.707106781F;
constexpr float kB = 1.41421356F;

/// Applies a transform of `From` values into `To` along both axes of a square.
template <int From, int To, class Read, class Transform, class Write>
TENON_INLINE void transform_square(Read read, Transform transform, Write write) {
  Floats halfway[To][From];
  TENON_UNROLL for (int x = 0; x < From; ++x) {
    Floats in[From];
    Floats out[To];
    TENON_UNROLL for (int y = 0; y < From; ++y) in[y] = read(y * From + x);
    transform(in, out);
    TENON_UNROLL for (int y = 0; y < To; ++y) halfway[y][x] = out[y];
  }
  TENON_UNROLL for (int y = 0; y < To; ++y) {
    Floats out[To];
    transform(halfway[y], out);
    TENON_UNROLL for (int x = 0; x < To; ++x) write(y * To + x, out[x]);
  }
}

inline void winograd_filter(float* out, const float* in, int64_t in_stride, int64_t count, int64_t row) {
  constexpr float kRows[6][3] = {{1, 0, 0},
                                 {-2.0F / 3, -2 * kA / 3, -1.0F / 3},
                                 {-2.0F / 3, 2 * kA / 3, -1.0F / 3},
                                 {1.0F / 6, kB / 6, 1.0F / 3},
                                 {1.0F / 6, -kB / 6, 1.0F / 3},
                                 {0, 0, 1}};
  const auto [top, middle, bottom] = kRows[row];
  for (int64_t at = 0; at < count; at += kLanes) {
    Floats g[3];
    TENON_UNROLL for (int x = 0; x < 3; ++x) {
      const float* const tap = in + x * in_stride + at;
      g[x] = top * load(tap) + middle * load(tap + 3 * in_stride) + bottom * load(tap + 6 * in_stride);
    }
    store(out + at, g[0]);
    TENON_UNROLL for (int x = 1; x < 5; ++x) {
      store(out + x * count + at, kRows[x][0] * g[0] + kRows[x][2] * g[2] + kRows[x][1] * g[1]);
    }
    store(out + 5 * count + at, g[2]);
  }
}

inline void winograd_input(float* out, int64_t plane_stride, const float* const* pixels, int64_t channels) {
  const auto transform = [](const Floats* d, Floats* t) {
    const Floats even_a = d[4] - 2.0F * d[2];
    const Floats odd_a = d[3] - 2.0F * d[1];
    const Floats even_b = d[4] - 0.5F * d[2];
    const Floats odd_b = d[3] - 0.5F * d[1];
    t[0] = d[0] + d[4] - 2.5F * d[2];
    t[1] = even_a + kA * odd_a;
    t[2] = even_a - kA * odd_a;
    t[3] = even_b + kB * odd_b;
    t[4] = even_b - kB * odd_b;
    t[5] = d[1] + d[5] - 2.5F * d[3];
  };
  for_each_vector(
      channels, [&](int64_t at, int lanes) __attribute__((always_inline)) {
        transform_square<6, 6>([&](int i) { return load(pixels[i] + at, lanes); }, transform,
                               [&](int i, Floats x) { store(out + i * plane_stride + at, x); });
      });
}

inline void winograd_output(const WinogradOutput& given) {
  const WinogradOutput tile = given;  // Stores could alias the original.
  const auto transform = [](const Floats* m, Floats* y) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = kA * odd_a + kB * odd_b;
    y[2] = 0.5F * even_a + 2.0F * even_b;
    y[3] = m[5] + (kA / 2) * odd_a + (2 * kB) * odd_b;
  };
  for_each_vector(
      tile.columns, [&](int64_t at, int lanes) __attribute__((always_inline)) {
        const Floats bias = tile.bias != nullptr ? load(tile.bias + at, lanes) : Floats{};
        Floats pixels[16];
        transform_square<6, 4>([&](int i) { return load(tile.sums + i * tile.plane_stride + at, lanes); },
                               transform, [&](int i, Floats x) { pixels[i] = x + bias; });
        if (tile.addend != nullptr) {
          TENON_UNROLL for (int i = 0; i < 16; ++i) {
            if (tile.offsets[i] >= 0) pixels[i] += load(tile.addend + tile.offsets[i] + at, lanes);
          }
        }
        activate(tile.activation, pixels);
        TENON_UNROLL for (int i = 0; i < 16; ++i) {
          if (tile.offsets[i] >= 0) store(tile.out + tile.offsets[i] + at, pixels[i], lanes);
        }
      });
}

}  // namespace
}  // namespace tenon::cpu
