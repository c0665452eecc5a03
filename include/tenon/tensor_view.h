#pragma once

#include <memory>

#include "tenon/enums.h"
#include "tenon/tensor.h"

namespace tenon {

/// A range of memory. With an `owner` it stays alive as long as any user of it; without, it is borrowed.
struct Buffer {
  void* data = nullptr;
  int64_t byte_size = 0;
  Location location = Location::device;
  std::shared_ptr<const void> owner;
};

/// A buffer seen as a tensor: what a context binds and a refitter takes. The buffer may be larger than
/// needed.
struct TensorView {
  DataType type = DataType::float32;
  Dims shape;
  Buffer buffer;
};

/// The tensor's own elements, in host memory.
TENON_API Buffer buffer_of(const Tensor& tensor);
TENON_API TensorView view_of(const Tensor& tensor);

}  // namespace tenon
