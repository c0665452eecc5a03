#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenon/data_type.h"

namespace tenon {

/// The extents of a tensor, outermost first. -1 marks a dynamic extent where one is allowed.
using Dims = std::vector<int64_t>;

/// As in "[1,3,224,224]".
TENON_API std::string to_string(const Dims& dims);
/// The product of the extents. A negative extent or an overflow is an error.
TENON_API int64_t element_count(const Dims& dims);

/// A dense row-major array in host memory. Copies of a Tensor share its elements; clone() does not.
class TENON_API Tensor {
 public:
  /// An empty float32 vector.
  Tensor() = default;
  /// Allocates elements, aligned to 64 bytes, and leaves them unset.
  Tensor(DataType type, Dims shape);
  /// Uses the memory at `data`, which `owner` (if any) keeps alive.
  Tensor(DataType type, Dims shape, void* data, std::shared_ptr<const void> owner);

  /// Copies `bytes`, whose size must match the type and shape.
  static Tensor copy_of(DataType type, Dims shape, std::span<const std::byte> bytes);
  template <class T>
  static Tensor of(const Dims& shape, const std::vector<T>& values) {
    return copy_of(data_type_of<T>, shape, std::as_bytes(std::span(values)));
  }

  DataType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const { return size_; }
  int64_t byte_size() const { return tenon::byte_size(type_, size_); }
  void* data() { return data_; }
  const void* data() const { return data_; }
  /// What keeps the elements alive; null if they are borrowed.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_), static_cast<size_t>(byte_size())};
  }

  /// The elements; an error unless T is the tensor's type.
  template <class T>
  std::span<T> values() {
    expect_type(data_type_of<T>);
    return {static_cast<T*>(data_), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<const T> values() const {
    expect_type(data_type_of<T>);
    return {static_cast<const T*>(data_), static_cast<size_t>(size_)};
  }

  Tensor clone() const { return copy_of(type_, shape_, bytes()); }
  /// The same elements under another shape of equal size.
  Tensor reshaped(Dims shape) const;

 private:
  void expect_type(DataType requested) const;

  DataType type_ = DataType::float32;
  Dims shape_ = {0};
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace tenon
