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

std::vector<cuuint64_t> scaled(const Dims& values, int64_t factor) {
  std::vector<cuuint64_t> result;
  for (const int64_t value : values) result.push_back(value * factor);
  return result;
}

// The copy engine rounds float32 to TF32 on the way; the product would only truncate it.
CUtensorMapDataType copied_type(DataType type) {
  if (type == DataType::float32) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  return byte_size(type) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

// `box` lacks the innermost extent.
CUtensorMap tiled_map(void* address, DataType type, const Dims& extents, const Dims& pitches,
                      std::vector<cuuint32_t> box) {
  box.insert(box.begin(), box_depth(type));
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const std::vector<cuuint32_t> steps(box.size(), 1);
  CUtensorMap map;
  check_encoded(encode(&map, copied_type(type), box.size(), address, scaled(extents, 1).data(),
                       scaled(pitches, byte_size(type)).data(), box.data(), steps.data(),
                       CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                       CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace

CUtensorMap matrix_map(void* address, const MatrixLayout& matrix, int box_rows) {
  return tiled_map(address, matrix.type, {matrix.depth, matrix.rows}, {matrix.pitch},
                   {static_cast<cuuint32_t>(box_rows)});
}

CUtensorMap interleaved_matrix_map(void* address, const MatrixLayout& matrix, int box_rows) {
  const int64_t pitch = matrix.pitch;
  return tiled_map(address, matrix.type, {matrix.depth, 2, 4, 4, matrix.rows / 32},
                   {pitch, 8 * pitch, 2 * pitch, 32 * pitch},
                   {2, 4, 4, static_cast<cuuint32_t>(box_rows / 32)});
}

CUtensorMap heads_map(void* address, const Dims& shape, const Dims& strides, int box_rows) {
  const auto pitch = [&](size_t axis) { return shape[axis] > 1 ? strides[axis] : shape[3]; };
  return tiled_map(address, DataType::float16, {shape.rbegin(), shape.rend()}, {pitch(2), pitch(1), pitch(0)},
                   {static_cast<cuuint32_t>(box_rows), 1, 1});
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
  check_encoded(encode(&map, copied_type(image.type), 4, address,
                       scaled({image.channels, image.size[0], image.size[1], image.images}, 1).data(),
                       scaled({image.pitches.begin(), image.pitches.end()}, byte_size(image.type)).data(),
                       first.data(), last.data(), box_depth(image.type), box_pixels, steps,
                       CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                       CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace tenon::cuda
