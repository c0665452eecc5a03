#include "tenon/tensor_view.h"

namespace tenon {

Buffer buffer_of(const Tensor& tensor) {
  // Copies of a Tensor share their elements, so its constness says nothing about them.
  return {const_cast<void*>(tensor.data()), tensor.byte_size(), Location::host, tensor.owner()};
}

TensorView view_of(const Tensor& tensor) { return {tensor.type(), tensor.shape(), buffer_of(tensor)}; }

}  // namespace tenon
