// A tiled product for any type and strides. Generated ahead of this: the register type Real, batches(),
// height() (the rows of one batch), columns(), depth(), left(), right() and the tail's fetch() and finish().

constexpr int kTile = 32;

KERNEL(kTile* kTile) {
  begin_kernel();
  const Index across = (columns(p) + kTile - 1) / kTile;
  const Index down = (height(p) + kTile - 1) / kTile;
  const int x = threadIdx.x % kTile;
  const int y = threadIdx.x / kTile;
  const Index column = blockIdx.x % across * kTile + x;
  const Index row = blockIdx.x / across % down * kTile + y;
  const Index batch = blockIdx.x / across / down;

  __shared__ Real a[kTile][kTile];
  __shared__ Real b[kTile][kTile];
  Real sum[1] = {};
  for (Index k = 0; k < depth(p); k += kTile) {
    a[y][x] =
        row < height(p) && k + x < depth(p) ? Real(left(p, batch * height(p) + row, k + x)[0]) : Real(0);
    b[y][x] = column < columns(p) && k + y < depth(p) ? Real(right(p, batch * depth(p) + k + y, column)[0])
                                                      : Real(0);
    __syncthreads();
    UNROLL for (int i = 0; i < kTile; ++i) sum[0] += a[y][i] * b[i][x];
    __syncthreads();
  }
  const bool is_inside = row < height(p) && column < columns(p);
  const Index flat_row = batch * height(p) + smaller<Index>(row, height(p) - 1);
  const Statistics statistics = row_statistics<kTile>(p, flat_row);
  const float2 moments =
      is_inside ? finish(p, flat_row, column, sum, fetch(p, flat_row, column), statistics) : float2{};
  if constexpr (kStoresMoments) store_moments<kTile>(p, flat_row, column, moments, is_inside);
}
