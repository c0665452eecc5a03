#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

namespace tenon::c {

void TensorList::add(std::string name, TensorView view) {
  const auto& [held_name, held] = held_.emplace_back(std::move(name), std::move(view));
  const tenon_buffer buffer{held.buffer.data, held.buffer.byte_size,
                            static_cast<int32_t>(held.buffer.location)};
  items_.push_back({held_name.c_str(), static_cast<int32_t>(held.type),
                    static_cast<int32_t>(held.shape.size()), held.shape.data(), buffer});
}

Dims dims_of(const int64_t* shape, int32_t rank) {
  const std::span extents = span_of(shape, rank);
  return {extents.begin(), extents.end()};
}

Buffer buffer_from(const tenon_buffer& buffer) {
  if (buffer.location != TENON_ON_DEVICE && buffer.location != TENON_ON_HOST)
    fail(Status::invalid_argument, "{} is not the number of a location", buffer.location);
  return {buffer.data, buffer.byte_size, static_cast<Location>(buffer.location),
          buffer.owner != nullptr ? buffer.owner->value.owner : nullptr};
}

TensorView view_from(const tenon_tensor& tensor) {
  return {static_cast<DataType>(tensor.data_type), dims_of(tensor.shape, tensor.rank),
          buffer_from(tensor.buffer)};
}

Tensor tensor_from(const tenon_tensor& tensor) {
  const auto type = static_cast<DataType>(tensor.data_type);
  Dims shape = dims_of(tensor.shape, tensor.rank);
  const int64_t needed = byte_size(type, element_count(shape));
  const int64_t found = tensor.buffer.data != nullptr ? tensor.buffer.byte_size : 0;
  if (found < needed) {
    fail(Status::buffer_too_small, "the buffer for '{}' is too small: {}{} needs {} bytes, {} given",
         tensor.name != nullptr ? tensor.name : "", type, shape, needed, found);
  }
  return {type, std::move(shape), tensor.buffer.data, nullptr};
}

NamedTensors tensors_from(const tenon_tensor* tensors, int32_t count) {
  NamedTensors named;
  for (const tenon_tensor& tensor : span_of(tensors, count)) {
    if (!named.emplace(text(tensor.name), tensor_from(tensor)).second)
      fail(Status::invalid_argument, "'{}' is given twice", tensor.name);
  }
  return named;
}

TensorList list_of(const NamedTensors& tensors) {
  TensorList list;
  for (const auto& [name, tensor] : tensors) list.add(name, tensor);
  return list;
}

}  // namespace tenon::c

tenon_status tenon_data_type_named(const char* name, int32_t* data_type) {
  return answer(data_type, [&] { return static_cast<int32_t>(api::enumerator_named<DataType>(text(name))); });
}

int32_t tenon_tensors_count(const tenon_tensors* list) { return list != nullptr ? list->value.count() : 0; }

const tenon_tensor* tenon_tensors_items(const tenon_tensors* list) {
  return list != nullptr ? list->value.items().data() : nullptr;
}

tenon_status tenon_tensors_add(tenon_tensors* list, const tenon_tensor* tensor) {
  return guarded([&] {
    const bool has_data = given(tensor, "the tensor").buffer.data != nullptr;
    value(list).add(tensor->name != nullptr ? tensor->name : "",
                    has_data ? view_of(tensor_from(*tensor).clone()) : view_from(*tensor));
  });
}

tenon_status tenon_load_tensors(const char* path, tenon_tensors** tensors) {
  return create(tensors, [&] { return list_of(load_tensors(text(path))); });
}

tenon_status tenon_save_tensors(const char* path, const tenon_tensor* tensors, int32_t count) {
  return guarded([&] { save_tensors(text(path), tensors_from(tensors, count)); });
}

tenon_status tenon_statistics_of(const tenon_tensor* tensor, tenon_report** statistics) {
  return create(statistics,
                [&] { return Report{json_text(statistics_of(tensor_from(given(tensor, "the tensor"))))}; });
}
