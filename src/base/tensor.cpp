#include "tenon/tensor.h"

#include <algorithm>
#include <cstdlib>

#include "base/format.h"

namespace tenon {

std::string to_string(const Dims& dims) { return "[" + join(dims, ",") + "]"; }

int64_t element_count(const Dims& dims) {
  int64_t count = 1;
  for (const int64_t extent : dims) {
    if (extent < 0) fail(Status::invalid_argument, "shape {} has a negative extent, so it has no size", dims);
    if (__builtin_mul_overflow(count, extent, &count)) {
      fail(Status::invalid_argument, "shape {} has more elements than 64 bits can count", dims);
    }
  }
  return count;
}

Tensor::Tensor(DataType type, Dims shape) : Tensor(type, std::move(shape), nullptr, nullptr) {
  constexpr size_t kAlignment = 64;
  data_ = std::aligned_alloc(kAlignment, (byte_size() / kAlignment + 1) * kAlignment);
  if (data_ == nullptr) {
    fail(Status::out_of_memory, "cannot allocate {} bytes for a {} tensor of shape {}", byte_size(), type_,
         shape_);
  }
  owner_ = std::shared_ptr<void>(data_, std::free);
}

Tensor::Tensor(DataType type, Dims shape, void* data, std::shared_ptr<const void> owner)
    : type_(type),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(data),
      owner_(std::move(owner)) {}

Tensor Tensor::copy_of(DataType type, Dims shape, std::span<const std::byte> bytes) {
  const int64_t needed = tenon::byte_size(type, element_count(shape));
  if (needed != std::ssize(bytes)) {
    fail(Status::invalid_argument, "a {} tensor of shape {} takes {} bytes, but {} were given", type, shape,
         needed, bytes.size());
  }
  Tensor tensor(type, std::move(shape));
  std::copy(bytes.begin(), bytes.end(), static_cast<std::byte*>(tensor.data_));
  return tensor;
}

Tensor Tensor::reshaped(Dims shape) const {
  if (element_count(shape) != size_) {
    fail(Status::invalid_argument, "cannot reshape {} to {}: their sizes differ", shape_, shape);
  }
  return {type_, std::move(shape), data_, owner_};
}

void Tensor::expect_type(DataType requested) const {
  if (requested != type_) {
    fail(Status::invalid_argument, "the tensor holds {}, so it cannot be viewed as {}", type_, requested);
  }
}

}  // namespace tenon
