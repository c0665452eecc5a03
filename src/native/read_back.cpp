#include "native/read_back.h"

#include <cstring>

#include "native/bound_step.h"

namespace tenon::native {

Tensor read_back(Device& device, const View& view, const void* buffer, ir::SymbolValues symbols,
                 Stream stream) {
  Tensor result(view.type, ir::evaluate(view.layout.shape, symbols));
  if (result.size() == 0) return result;
  const Dims& dims = result.shape();
  const Dims strides = ir::evaluate(view.layout.strides, symbols);
  int64_t lowest = 0;
  int64_t highest = 0;
  bool is_dense = true;
  for (size_t axis = dims.size(); axis-- > 0;) {
    is_dense &= dims[axis] == 1 || strides[axis] == highest + 1;
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * (dims[axis] - 1);
  }

  const int64_t width = byte_size(view.type);
  Tensor range = is_dense ? result : Tensor(view.type, {highest - lowest + 1});
  device.copy(range.data(), advanced(buffer, place_of(view, symbols).bytes + lowest * width),
              range.byte_size(), stream);
  device.synchronize(stream);
  if (is_dense) return result;

  Dims index(dims.size());
  int64_t source = -lowest;
  for (int64_t target = 0; target < result.size(); ++target) {
    std::memcpy(advanced(result.data(), target * width), advanced(range.data(), source * width), width);
    for (size_t axis = dims.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < dims[axis]) break;
      source -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace tenon::native
