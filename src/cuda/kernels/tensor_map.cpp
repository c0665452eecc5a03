#include "cuda/kernels/tensor_map.h"

#include <algorithm>
#include <vector>

#include "base/format.h"
#include "cuda/gpu.h"

namespace tenon::cuda {
namespace {

// Through the runtime, so that the module loads where there is no driver and can say so.
template <class Signature>
Signature* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault),
        "looking up a driver function");
  return reinterpret_cast<Signature*>(function);
}

void check_encoded(CUresult result) {
  if (result != CUDA_SUCCESS)
    fail(Status::runtime_error, "the driver refused a tensor map with error {}", static_cast<int>(result));
}

std::vector<cuuint64_t> scaled(const Dims& values, int factor) {
  std::vector<cuuint64_t> result;
  for (const int64_t value : values) result.push_back(value * factor);
  return result;
}

CUtensorMap tiled_map(void* address, const Dims& extents, const Dims& pitches,
                      const std::vector<cuuint32_t>& box) {
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const std::vector<cuuint32_t> steps(box.size(), 1);
  CUtensorMap map;
  check_encoded(encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, box.size(), address, scaled(extents, 1).data(),
                       scaled(pitches, 2).data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                       CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace

CUtensorMap matrix_map(void* address, const MatrixLayout& matrix, int box_rows) {
  return tiled_map(address, {matrix.depth, matrix.rows}, {matrix.pitch},
                   {kBoxDepth, static_cast<cuuint32_t>(box_rows)});
}

CUtensorMap interleaved_matrix_map(void* address, const MatrixLayout& matrix, int box_rows) {
  const int64_t pitch = matrix.pitch;
  return tiled_map(address, {matrix.depth, 2, 4, 4, matrix.rows / 32},
                   {pitch, 8 * pitch, 2 * pitch, 32 * pitch},
                   {kBoxDepth, 2, 4, 4, static_cast<cuuint32_t>(box_rows / 32)});
}

CUtensorMap heads_map(void* address, const Dims& shape, const Dims& strides, int box_rows) {
  const auto pitch = [&](size_t axis) { return shape[axis] > 1 ? strides[axis] : shape[3]; };
  return tiled_map(address, {shape.rbegin(), shape.rend()}, {pitch(2), pitch(1), pitch(0)}, {kBoxDepth, static_cast<cuuint32_t>(box_rows), 1, 1});
}

bool is_describable(const ImageLayout& image) {
  const auto within = [](const std::array<int64_t, 2>& pair, int64_t low, int64_t high) {
    return std::min(pair[0], pair[1]) >= low && std::max(pair[0], pair[1]) <= high;
  };
  return within(image.first_corner, -128, 127) && within(image.last_corner, -128, 127) &&
         within(image.strides, 1, 8) && within(image.size, 1, 1 << 30);
}

CUtensorMap window_map(void* address, const ImageLayout& image, int box_pixels) {
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const std::vector<int> first(image.first_corner.begin(), image.first_corner.end());
  const std::vector<int> last(image.last_corner.begin(), image.last_corner.end());
  const cuuint32_t steps[] = {1, static_cast<cuuint32_t>(image.strides[0]),
                              static_cast<cuuint32_t>(image.strides[1]), 1};
  CUtensorMap map;
  check_encoded(encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, address,
                       scaled({image.channels, image.size[0], image.size[1], image.images}, 1).data(),
                       scaled({image.pitches.begin(), image.pitches.end()}, 2).data(), first.data(),
                       last.data(), kBoxDepth, box_pixels, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                       CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace tenon::cuda
