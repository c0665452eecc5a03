// Between Python's arrays and Tenon's tensors. What DLPack cannot describe goes through tenon._interop.
#include <nanobind/ndarray.h>

#include <algorithm>

#include "common.h"

namespace tenon::python {
namespace {

using Imported = nb::ndarray<nb::ro, nb::c_contig>;

struct DlpackType {
  DataType type;
  uint8_t code;
  bool is_in_numpy = true;

  nb::dlpack::dtype dtype() const { return {code, static_cast<uint8_t>(bit_width(type)), 1}; }
};

using enum DataType;
// clang-format off
constexpr DlpackType kTypes[] = {
    {float32, 2}, {int64, 0}, {float16, 2}, {int32, 0}, {boolean, 6}, {uint8, 1}, {int8, 0}, {float64, 2},
    {int16, 0}, {uint16, 1}, {uint32, 1}, {uint64, 1}, {bfloat16, 4, false}, {float8_e4m3fn, 10, false},
    {float8_e4m3fnuz, 11, false}, {float8_e5m2, 12, false}, {float8_e5m2fnuz, 13, false},
    {float8_e8m0fnu, 14, false}};
// clang-format on

const DlpackType* dlpack_type(DataType type) {
  const auto* found = std::ranges::find(kTypes, type, &DlpackType::type);
  return found != std::end(kTypes) ? found : nullptr;
}

/// Empty unless the object is dense, row-major and of a type in the table.
std::optional<TensorView> try_view(nb::handle object, bool is_written) {
  Imported array;
  if (is_written) {
    nb::ndarray<nb::c_contig> writable;
    if (!nb::try_cast(object, writable, false)) return std::nullopt;
    array = Imported(writable);
  } else if (!nb::try_cast(object, array, false)) {
    return std::nullopt;
  }
  const int place = array.device_type();
  const bool is_host = place == nb::device::cpu::value || place == nb::device::cuda_host::value;
  for (const DlpackType& entry : kTypes) {
    if (entry.dtype() != array.dtype()) continue;
    return TensorView{entry.type,
                      Dims(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                      {const_cast<void*>(array.data()), static_cast<int64_t>(array.nbytes()),
                       is_host ? Location::host : Location::device, std::make_shared<Imported>(array)}};
  }
  return std::nullopt;
}

/// From the bytes, type and shape that a function of tenon._interop gives.
TensorView view_of_parts(const nb::object& parts, bool is_written) {
  return {data_type_from(parts[1]), nb::cast<Dims>(parts[2]), try_view(parts[0], is_written).value().buffer};
}

template <class Framework>
nb::object exported(const TensorView& view, nb::dlpack::dtype dtype, int device) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(view.buffer.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const int place = view.buffer.location == Location::host ? nb::device::cpu::value : nb::device::cuda::value;
  const auto* shape = reinterpret_cast<const size_t*>(view.shape.data());
  return nb::ndarray<Framework>(view.buffer.data, view.shape.size(), shape, owner, nullptr, dtype, place,
                                device)
      .cast(nb::rv_policy::reference);
}

}  // namespace

nb::object interop(const char* name) { return nb::module_::import_("tenon._interop").attr(name); }

DataType data_type_from(nb::handle type) {
  return api::enumerator_named<DataType>(nb::cast<std::string>(interop("type_name")(type)));
}

Tensor tensor_from(nb::handle array, std::string_view name) {
  std::optional<TensorView> view = try_view(array, false);
  if (!view) view = view_of_parts(interop("copied_bytes")(array, name), false);
  if (view->buffer.location != Location::host) {
    throw Error(
        Status::invalid_argument,
        "'" + std::string(name) +
            "' is in device memory, but this call takes host memory; use bind() and enqueue(), or copy it");
  }
  return {view->type, std::move(view->shape), view->buffer.data, std::move(view->buffer.owner)};
}

NamedTensors tensors_from(const ArraysIn& arrays) {
  NamedTensors tensors;
  const auto dict = nb::isinstance<nb::dict>(arrays) ? nb::borrow<nb::dict>(arrays)
                                                     : nb::borrow<nb::dict>(nb::builtins()["dict"](arrays));
  for (const auto& [key, array] : dict) {
    std::string_view name;
    if (!nb::try_cast(key, name)) throw nb::type_error("the names of tensors must be strings");
    tensors.emplace(name, tensor_from(array, name));
  }
  return tensors;
}

TensorView view_from(nb::handle array, std::string_view name, bool is_written) {
  if (nb::isinstance<View>(array)) return nb::cast<const View&>(array);
  if (std::optional<TensorView> view = try_view(array, is_written)) return *std::move(view);
  return view_of_parts(interop("own_bytes")(array, name, is_written), is_written);
}

Array array_of(const Tensor& tensor) {
  TensorView view = view_of(tensor.owner() ? tensor : tensor.clone());
  const DlpackType* entry = dlpack_type(tensor.type());
  if (entry != nullptr && entry->is_in_numpy)
    return nb::steal<Array>(exported<nb::numpy>(view, entry->dtype(), 0).release());
  view.shape = {tensor.byte_size()};
  return nb::borrow<Array>(interop("from_bytes")(exported<nb::numpy>(view, nb::dtype<uint8_t>(), 0),
                                                 tensor.type(), tensor.shape()));
}

Arrays arrays_of(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[name.c_str()] = array_of(tensor);
  return arrays;
}

nb::object dlpack_of(const View& view) {
  const DlpackType* entry = dlpack_type(view.type);
  if (entry == nullptr) throw nb::buffer_error("DLPack cannot describe elements of less than a byte");
  if (view.buffer.byte_size < byte_size(view.type, element_count(view.shape)))
    throw nb::buffer_error("the view's memory is too small for its shape");
  return exported<nb::array_api>(view, entry->dtype(), view.device);
}

std::string library_of(nb::handle array, const TensorView& view) {
  if (view.buffer.location == Location::host || nb::isinstance<View>(array)) return "";
  return nb::cast<std::string>(interop("library_of")(array));
}

Stream stream_from(nb::handle stream, const std::vector<std::string>& libraries, int device) {
  if (nb::isinstance<Stream>(stream)) return nb::cast<Stream>(stream);
  if (stream.is_none() && std::ranges::all_of(libraries, &std::string::empty)) return {};
  const nb::object handle =
      stream.is_none() ? interop("current_stream")(libraries, device) : interop("handle_of")(stream);
  return reinterpret_cast<CUstream_st*>(nb::cast<uintptr_t>(handle));
}

Event event_from(nb::handle event) {
  if (nb::isinstance<Event>(event)) return nb::cast<Event>(event);
  if (event.is_none()) return {};
  return reinterpret_cast<CUevent_st*>(nb::cast<uintptr_t>(interop("handle_of")(event)));
}

}  // namespace tenon::python
