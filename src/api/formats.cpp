#include "api/formats.h"

#include <algorithm>
#include <cstring>

#include "base/format.h"

namespace tenon {
namespace {

int channel_axis(const EngineTensorBinding& binding) {
  return static_cast<int>(binding.engine_shape.size()) - 1 - layout_of(binding.format).spatial_rank;
}

/// Calls `copy` with the dense and the formatted byte offset of each element.
template <class Copy>
void for_each_element(const EngineTensorBinding& binding, const Dims& shape, Copy copy) {
  const int64_t count = element_count(shape);
  if (count == 0) return;
  if (bit_width(binding.data_type) < 8) {
    fail(Status::not_supported, "'{}' is {}, which has only the linear format", binding.name,
         binding.data_type);
  }
  const int axis = channel_axis(binding);
  const Dims strides = api::strides_of(binding, shape);
  const int64_t width = layout_of(binding.format).vector_width;
  const int64_t size = byte_size(binding.data_type);
  const int64_t channels = shape[axis];
  const int64_t pixels = element_count({shape.begin() + axis + 1, shape.end()});
  const int64_t image_vectors = (channels + width - 1) / width * pixels;
  for (int64_t plane = 0; plane < count / pixels; ++plane) {
    const int64_t channel = plane % channels;
    const int64_t first =
        (plane / channels * image_vectors + channel / width * strides[axis]) * width + channel % width;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      copy((plane * pixels + pixel) * size, (first + pixel * strides.back() * width) * size, size);
    }
  }
}

}  // namespace

int EngineTensorBinding::effective_bytes_per_component() const {
  return bytes_per_component > 0 ? bytes_per_component : static_cast<int>(byte_size(data_type));
}

int EngineTensorBinding::effective_components_per_element() const {
  return components_per_element > 0 ? components_per_element : layout_of(format).vector_width;
}

bool EngineTensorBinding::uses_data_type_size_fallback() const {
  return bytes_per_component <= 0 || components_per_element <= 0;
}

int64_t EngineTensorBinding::estimate_byte_size(const Dims& shape) const {
  const int64_t width = effective_components_per_element();
  const int64_t rank = std::ssize(shape);
  const int64_t axis = vectorized_dimension >= 0 ? vectorized_dimension : channel_axis(*this);
  if (shape.size() != engine_shape.size()) {
    fail(Status::invalid_argument, "'{}' has rank {}, as in {}, but the shape {} has rank {}", name,
         engine_shape.size(), engine_shape, shape, rank);
  }
  if (width > 1 && (axis < 0 || axis >= rank)) {
    fail(Status::invalid_argument, "'{}' of shape {} has no axis that format {} can vectorize", name, shape,
         format);
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    fail(Status::invalid_argument,
         "'{}' has no byte size while its shape {} has an unknown extent; set the input shapes first", name,
         shape);
  }
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  // Packed types share bytes; any other takes whole components.
  const int64_t bits = bit_width(data_type);
  int64_t total = bits < 8 ? 1 : effective_bytes_per_component();
  bool overflows = false;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t padding = i == axis && width > 1 ? (width - shape[i] % width) % width : 0;
    int64_t extent = 0;
    overflows |=
        __builtin_add_overflow(shape[i], padding, &extent) || __builtin_mul_overflow(total, extent, &total);
  }
  if (overflows)
    fail(Status::invalid_argument, "'{}' of shape {} has more bytes than 64 bits can count", name, shape);
  return bits < 8 ? (total - 1) / (8 / bits) + 1 : total;
}

TensorView EngineTensorBinding::pack(const Tensor& dense) const {
  if (dense.type() != data_type) {
    fail(Status::invalid_argument, "'{}' is {}, but {} was given", name, data_type, dense.type());
  }
  if (format == TensorFormat::linear) return view_of(dense);
  Tensor packed(DataType::uint8, {estimate_byte_size(dense.shape())});
  std::memset(packed.data(), 0, packed.size());
  for_each_element(*this, dense.shape(), [&](int64_t from, int64_t to, int64_t size) {
    std::memcpy(static_cast<std::byte*>(packed.data()) + to, dense.bytes().data() + from, size);
  });
  return {data_type, dense.shape(), buffer_of(packed)};
}

Tensor EngineTensorBinding::unpack(const Dims& shape, std::span<const std::byte> packed) const {
  const int64_t needed = estimate_byte_size(shape);
  if (std::ssize(packed) < needed) {
    fail(Status::buffer_too_small, "'{}' of shape {} takes {} bytes, but {} were given", name, shape, needed,
         packed.size());
  }
  if (format == TensorFormat::linear) return Tensor::copy_of(data_type, shape, packed.first(needed));
  Tensor dense(data_type, shape);
  for_each_element(*this, shape, [&](int64_t to, int64_t from, int64_t size) {
    std::memcpy(static_cast<std::byte*>(dense.data()) + to, packed.data() + from, size);
  });
  return dense;
}

namespace api {

void describe_format(EngineTensorBinding& binding) {
  const FormatLayout layout = layout_of(binding.format);
  const bool is_linear = binding.format == TensorFormat::linear;
  const std::string_view order = is_linear                 ? "row-major"
                                 : layout.is_channels_last ? "channels-last"
                                                           : "channel-major";
  binding.format_description = format("{} {} ({})", order, binding.data_type, binding.format);
  if (layout.vector_width == 1) return;
  binding.format_description += format(", in vectors of {} channels", layout.vector_width);
  binding.bytes_per_component = static_cast<int>(byte_size(binding.data_type));
  binding.components_per_element = layout.vector_width;
  binding.vectorized_dimension = channel_axis(binding);
}

Dims strides_of(const EngineTensorBinding& binding, const Dims& shape) {
  const FormatLayout layout = layout_of(binding.format);
  const int channels = channel_axis(binding);
  Dims strides(shape.size());
  uint64_t step = 1;  // Unsigned, since the other extents of an empty tensor may be huge.
  const auto place = [&](int axis) {
    strides[axis] = static_cast<int64_t>(step);
    const uint64_t width = axis == channels ? layout.vector_width : 1;
    step *= (shape[axis] + width - 1) / width;
  };
  if (layout.is_channels_last) place(channels);
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (!layout.is_channels_last || axis != channels) place(axis);
  }
  return strides;
}

}  // namespace api
}  // namespace tenon
