#include <algorithm>
#include <charconv>
#include <cstring>

#include "api/tensor_formats.h"
#include "base/format.h"

namespace tenon::api {
namespace {

/// NumPy's kind letter and item size.
std::optional<std::string> type_code(DataType type) {
  const std::string_view name = to_string(type);
  if (bit_width(type) < 8 || name.starts_with("float8") || type == DataType::bfloat16) return std::nullopt;
  return format("{}{}", name.front(), byte_size(type));
}

DataType type_with_code(std::string_view code) {
  using enum DataType;
  for (const DataType type :
       {float32, float16, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64, boolean}) {
    if (type_code(type) == code) return type;
  }
  fail(Status::not_supported, "NumPy's type '{}' is not a boolean, integer or floating one", code);
}

[[noreturn]] void fail_header() { fail(Status::invalid_argument, "the .npy header is damaged or cut short"); }

/// What follows `key` in the header, which is a Python dictionary.
std::string_view value_after(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", std::min(header.find(key), header.size()) + key.size());
  if (start == std::string_view::npos) fail_header();
  return header.substr(start);
}

Dims parse_shape(std::string_view tuple) {
  const size_t end = tuple.find(')');
  if (tuple.front() != '(' || end == std::string_view::npos) fail_header();
  Dims shape;
  for (size_t at = 1; (at = tuple.find_first_not_of(", L", at)) < end;) {
    const auto [next, error] = std::from_chars(&tuple[at], &tuple[end], shape.emplace_back());
    if (error != std::errc()) fail_header();
    at = next - tuple.data();
  }
  return shape;
}

Tensor from_column_major(const Tensor& source) {
  Tensor result(source.type(), source.shape());
  const Dims& shape = source.shape();
  const int64_t size = byte_size(source.type());
  for (int64_t index = 0; index < source.size(); ++index) {
    // Column-major digits, least significant first, are row-major digits, most significant first.
    int64_t target = 0;
    int64_t rest = index;
    for (const int64_t extent : shape) {
      target = target * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(static_cast<std::byte*>(result.data()) + target * size, &source.bytes()[index * size], size);
  }
  return result;
}

}  // namespace

Tensor parse_npy(std::string_view content) {
  if (!content.starts_with(kNpyMagic)) fail(Status::invalid_argument, "it is not an .npy file");
  constexpr size_t kLengthOffset = 8;
  uint32_t length = 0;
  if (content.size() < kLengthOffset + sizeof length) fail_header();
  const size_t length_size = content[kNpyMagic.size()] == 1 ? 2 : 4;
  std::memcpy(&length, &content[kLengthOffset], length_size);
  content.remove_prefix(kLengthOffset + length_size);
  if (length > content.size()) fail_header();
  const std::string_view header = content.substr(0, length);

  const std::string_view quoted = value_after(header, "'descr'");
  const std::string_view description = quoted.substr(1, quoted.find('\'', 1) - 1);
  if (description.empty()) fail_header();
  const DataType type = type_with_code(description.substr(1));
  Tensor tensor = Tensor::copy_of(type, parse_shape(value_after(header, "'shape'")),
                                  std::as_bytes(std::span(content.substr(length))));
  if (description.front() == '>') {
    auto* bytes = static_cast<std::byte*>(tensor.data());
    const int64_t size = byte_size(type);
    for (int64_t index = 0; index < tensor.size(); ++index)
      std::reverse(bytes + index * size, bytes + (index + 1) * size);
  }
  return value_after(header, "'fortran_order'").starts_with("True") ? from_column_major(tensor) : tensor;
}

std::string npy_header(const std::string& name, const Tensor& tensor) {
  const std::optional<std::string> code = type_code(tensor.type());
  if (!code) {
    fail(Status::not_supported, "'{}' is {}, which NumPy's files cannot hold; use a folder of .pb files",
         name, tensor.type());
  }
  std::string header = format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", *code,
                              join(tensor.shape()), tensor.shape().size() == 1 ? "," : "");
  constexpr size_t kPrefixSize = 10;
  constexpr size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kPrefixSize + header.size()) % kAlignment, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xFF),
                                          static_cast<char>(header.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + header;
}

}  // namespace tenon::api
