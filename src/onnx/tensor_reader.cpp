#include "onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/format.h"
#include "onnx/limits.h"

namespace tenon::onnx {
namespace {

struct TensorFields {
  std::string name;
  Dims dims;
  int64_t type = 0;
  std::optional<ByteSpan> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

TensorFields parse_fields(ByteSpan message) {
  TensorFields tensor;
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case proto::tensor::name: tensor.name = field.text(); break;
      case proto::tensor::dims: field.append_to(tensor.dims); break;
      case proto::tensor::type: tensor.type = field.integer(); break;
      case proto::tensor::raw: tensor.raw = field.bytes(); break;
      case proto::tensor::floats: field.append_to(tensor.floats); break;
      case proto::tensor::doubles: field.append_to(tensor.doubles); break;
      case proto::tensor::int32s:
      case proto::tensor::int64s:
      case proto::tensor::uint64s: field.append_to(tensor.integers); break;
      case proto::tensor::is_external: tensor.is_external = field.integer() != 0; break;
      case proto::tensor::external: tensor.external.insert(field.key_and_value()); break;
      default: break;
    }
  }
  return tensor;
}

int64_t checked_size(const std::string& name, DataType type, const Dims& dims) {
  check_rank(dims.size(), name);
  try {
    return byte_size(type, element_count(dims));
  } catch (const Error& error) {
    fail(error.status(), "tensor '{}': {}", name, error.what());
  }
}

/// Its pages cost no memory until they are written.
Tensor zeros(const std::string& name, DataType type, const Dims& dims) {
  const int64_t size = checked_size(name, type, dims);
  const std::shared_ptr<void> memory(std::calloc(size + 1, 1), std::free);
  if (!memory) fail(Status::out_of_memory, "cannot allocate {} bytes for tensor '{}'", size, name);
  return {type, dims, memory.get(), memory};
}

/// The elements of the typed lists, where each integer holds one element or one byte of packed ones.
Bytes listed_bytes(TensorFields& tensor, DataType type) {
  if (type == DataType::float32) return {std::as_bytes(std::span(tensor.floats)), nullptr};
  if (type == DataType::float64) return {std::as_bytes(std::span(tensor.doubles)), nullptr};
  const size_t width = byte_size(type);
  auto* packed = reinterpret_cast<std::byte*>(tensor.integers.data());
  for (size_t i = 0; i < tensor.integers.size(); ++i)
    std::memmove(packed + i * width, &tensor.integers[i], width);
  return {{packed, tensor.integers.size() * width}, nullptr};
}

int64_t external_number(const TensorFields& tensor, const std::string& key, int64_t fallback) {
  const auto found = tensor.external.find(key);
  if (found == tensor.external.end()) return fallback;
  const std::string& text = found->second;
  int64_t number = -1;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ptr != text.data() + text.size() ||
      number < 0) {
    fail(Status::invalid_argument, "tensor '{}' has the external {} '{}', which is not a byte count",
         tensor.name, key, text);
  }
  return number;
}

Tensor view_or_copy(DataType type, const Dims& dims, const Bytes& bytes) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data.data()) % byte_size(type) == 0;
  if (bytes.owner && is_aligned && type != DataType::boolean) {
    return {type, dims, const_cast<std::byte*>(bytes.data.data()), bytes.owner};
  }
  Tensor copy = Tensor::copy_of(type, dims, bytes.data);
  if (type == DataType::boolean) {
    for (uint8_t& truth : std::span(static_cast<uint8_t*>(copy.data()), copy.size()))
      truth = truth != 0 ? 1 : 0;
  }
  return copy;
}

}  // namespace

std::string describe_other_type(int64_t number) {
  if (number == 8) return "a tensor of strings";
  if (number == 14 || number == 15) return "a tensor of complex numbers";
  return format("a tensor of ONNX element type {}", number);
}

void check_rank(size_t rank, const std::string& tensor) {
  if (rank > kMaxRank) {
    fail(Status::not_supported, "tensor '{}' has rank {}, above the limit of {}", tensor, rank, kMaxRank);
  }
}

ParsedTensor TensorReader::dense(ByteSpan message) {
  TensorFields tensor = parse_fields(message);
  const std::optional<DataType> type = data_type_from_onnx(tensor.type);
  if (!type) return {{tensor.name}, describe_other_type(tensor.type)};
  const int64_t size = checked_size(tensor.name, *type, tensor.dims);
  Bytes bytes;
  if (tensor.is_external) {
    const std::string& location = tensor.external["location"];
    if (external_.is_stripped(location)) return {{tensor.name, zeros(tensor.name, *type, tensor.dims), true}};
    bytes = external_.find(tensor.name, location, external_number(tensor, "offset", 0),
                           external_number(tensor, "length", size));
  } else {
    bytes = tensor.raw ? Bytes{*tensor.raw, owner_} : listed_bytes(tensor, *type);
  }
  if (std::ssize(bytes.data) != size) {
    fail(Status::invalid_argument, "tensor '{}' is {} {}, which takes {} bytes, but it holds {}", tensor.name,
         *type, tensor.dims, size, bytes.data.size());
  }
  return {{tensor.name, view_or_copy(*type, tensor.dims, bytes)}};
}

ParsedTensor TensorReader::sparse(ByteSpan message) {
  ParsedTensor parsed;
  Tensor indices;
  Dims dims;
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::sparse_tensor::values) parsed = dense(field.bytes());
    if (field.tag() == proto::sparse_tensor::indices) indices = dense(field.bytes()).initializer.value;
    if (field.tag() == proto::sparse_tensor::dims) field.append_to(dims);
  }
  if (!parsed.other_type.empty()) return parsed;
  const std::string& name = parsed.initializer.name;
  const Tensor values = parsed.initializer.value;
  if (checked_size(name, values.type(), dims) > kMaxSparseBytes || bit_width(values.type()) < 8) {
    fail(Status::not_supported,
         "sparse tensor '{}' ({} {}) must have whole-byte elements and at most {} bytes", name, values.type(),
         dims, kMaxSparseBytes);
  }
  Tensor result = zeros(name, values.type(), dims);
  // Each value has one flat position, or a row of coordinates.
  const Dims space = indices.shape().size() == 1 ? Dims{result.size()} : dims;
  const int64_t width = byte_size(values.type());
  if (indices.size() != values.size() * std::ssize(space)) {
    fail(Status::invalid_argument, "sparse tensor '{}' has {} values but indices of shape {}", name,
         values.size(), indices.shape());
  }
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : space) {
      const int64_t index = indices.values<int64_t>()[next++];
      if (index < 0 || index >= extent) {
        fail(Status::invalid_argument, "sparse tensor '{}' has index {} on an extent of {}", name, index,
             extent);
      }
      position = position * extent + index;
    }
    std::memcpy(static_cast<std::byte*>(result.data()) + position * width, &values.bytes()[i * width], width);
  }
  return {{name, result}};
}

}  // namespace tenon::onnx
