#include <algorithm>
#include <cstring>
#include <utility>

#include "api/context_state.h"
#include "api/reporter.h"
#include "api/values.h"
#include "tenon/tensor_file.h"

namespace tenon::api {

Tensor ContextState::download(size_t index, const Dims& shape, const Stream& stream) const {
  const EngineTensorBinding& binding = port(index).binding;
  const Slot& slot = slots_[index];
  Dims held = shape;
  const auto cache = std::ranges::find(caches_, index, &Cache::past);
  const bool has_gaps = cache != caches_.end() && cache->is_shared;
  if (has_gaps) held[cache->axis] = cache->capacity;
  const Buffer buffer{addresses_[index], binding.estimate_byte_size(held),
                      addresses_[index] == slot.buffer.data && !slot.is_cached ? slot.buffer.location
                                                                               : engine->device.location()};
  const Tensor bytes = engine->device.download({DataType::uint8, {buffer.byte_size}, buffer}, stream);
  if (!has_gaps) return binding.unpack(shape, bytes.bytes());

  Tensor dense(binding.data_type, shape);
  const int64_t rows = element_count({shape.begin(), shape.begin() + cache->axis});
  for (int64_t row = 0; row < rows && dense.size() > 0; ++row) {
    std::memcpy(static_cast<std::byte*>(dense.data()) + row * (dense.byte_size() / rows),
                &bytes.bytes()[row * (bytes.byte_size() / rows)], dense.byte_size() / rows);
  }
  return dense;
}

NamedTensors ContextState::download_inputs(const Stream& stream) const {
  NamedTensors inputs;
  for (size_t index = 0; index < engine->input_count; ++index)
    inputs[port(index).binding.name] = download(index, inputs_[index].dims, stream);
  return inputs;
}

void ContextState::save_if_outputs_are_not_finite(const NamedTensors& inputs, const Stream& stream) {
  std::vector<std::string> input_names;
  std::vector<std::string> spoilt;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const EngineTensorBinding& binding = port(index).binding;
    if (is_input(index)) {
      input_names.push_back(binding.name);
    } else if (is_floating(binding.data_type) && !slots_[index].is_cached &&
               !is_finite(download(index, slots_[index].produced_shape, stream))) {
      spoilt.push_back(binding.name);
    }
  }
  if (spoilt.empty()) return;
  const std::string folder = std::exchange(options.non_finite_folder, "");
  save_tensor_folder(folder, "input", input_names, inputs);
  options.reporter.log(
      Severity::warning,
      format("there is NaN or infinity in {}; the inputs are saved for `tenon compare` in '{}'",
             list_names(spoilt), folder));
}

}  // namespace tenon::api
