#include <algorithm>
#include <cstring>

#include "api/buffer_checks.h"
#include "api/context_state.h"
#include "api/on_exit.h"

namespace tenon::api {
namespace {

/// Inputs go to the GPU in pieces of this size, so that one crosses the bus while the next is being staged.
constexpr int64_t kUploadPiece = 1 << 20;

std::byte* at(const Buffer& block, int64_t offset) { return static_cast<std::byte*>(block.data) + offset; }

}  // namespace

NamedTensors ContextState::run(const NamedTensors& inputs) {
  const auto release_buffers = [&] {
    for (Slot& slot : slots_) {
      if (slot.is_cached) continue;
      slot.buffer = slot.allocated = {};
      slot.is_bound = false;
    }
  };
  work.wait();
  release_buffers();
  is_in_run_ = true;
  const OnExit leave([&] {
    is_in_run_ = false;
    release_buffers();
  });
  take_inputs(inputs);
  if (engine->device.location() == Location::device) stage_on_device();
  enqueue(staging_.stream);
  return collect_outputs();
}

/// Binds the inputs where they are, in host memory.
void ContextState::take_inputs(const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) {
    const size_t index = engine->index_of(name);
    const IoPort& input = port(index);
    if (!is_input(index))
      fail(Status::invalid_argument, "'{}' is an output, but was given as an input", name);
    expect_uncached(index);
    forget(index);
    check_type(index, tensor.type());
    accept_input_shape(index, tensor.shape());
    Slot& slot = slots_[index];
    if (input.binding.format != TensorFormat::linear) {
      slot.buffer = input.binding.pack(tensor).buffer;
    } else {
      slot.buffer = buffer_of(tensor);
      check_readable(input.subject, slot.buffer, engine->device);
      if (input.binding.location == Location::host && !is_aligned(tensor.data(), input.alignment))
        slot.buffer = buffer_of(tensor.clone());
    }
    slot.is_bound = true;
  }
  std::vector<std::string> missing;
  for (size_t index = 0; index < engine->input_count; ++index) {
    if (!slots_[index].is_bound && !slots_[index].is_cached) missing.push_back(port(index).binding.name);
  }
  if (!missing.empty())
    fail(Status::invalid_argument, "these inputs of the model were not given: {}", list_names(missing));
}

/// Moves the inputs to the device, and binds the outputs whose sizes are known.
void ContextState::stage_on_device() {
  // An input that is missing or does not fit is left for enqueue() to report.
  const backend::Resolution* resolution = resolve();
  if (resolution == nullptr) return;
  native::Device& device = engine->native_device();
  const size_t input_count = engine->input_count;
  std::vector<int64_t>& offsets = staging_.offsets;
  const auto staged_bytes = [&](size_t index) -> std::optional<int64_t> {
    if (slots_[index].is_cached || port(index).binding.is_shape_inference_io) return std::nullopt;
    if (is_input(index)) return slots_[index].buffer.byte_size;
    const Dims& shape = resolution->output_shapes[index - input_count];
    return is_known(shape) ? std::optional(port(index).binding.estimate_byte_size(shape)) : std::nullopt;
  };
  offsets.assign(1, 0);
  for (size_t index = 0; index < slots_.size(); ++index) {
    offsets.push_back(offsets.back() + round_up(staged_bytes(index).value_or(0), kBlockAlignment));
  }
  if (!staging_.stream.is_owned()) staging_.stream = engine->device.create_stream();
  memory.grow(staging_.device, offsets.back());
  if (staging_.pinned.byte_size < staging_.device.byte_size) {
    staging_.pinned = {};
    staging_.pinned = engine->device.allocate_pinned(staging_.device.byte_size);
  }
  {
    // So that the next run waits for these copies, also if this one fails before its enqueue.
    const WeightGate::Use tracker_is_ours(engine->gate);
    work.order_before(staging_.stream);
    work.note_work();
  }

  int64_t sent = 0;
  const auto send_up_to = [&](int64_t end) {
    if (end > sent)
      device.copy(at(staging_.device, sent), at(staging_.pinned, sent), end - sent, staging_.stream.handle());
    sent = end;
  };
  for (size_t index = 0; index < slots_.size(); ++index) {
    const std::optional<int64_t> bytes = staged_bytes(index);
    if (!bytes) continue;
    Slot& slot = slots_[index];
    for (int64_t done = 0; is_input(index) && done < *bytes; done += kUploadPiece) {
      if (offsets[index] + done - sent >= kUploadPiece) send_up_to(offsets[index] + done);
      std::memcpy(at(staging_.pinned, offsets[index] + done), at(slot.buffer, done),
                  std::min(kUploadPiece, *bytes - done));
    }
    slot.buffer = {at(staging_.device, offsets[index]), *bytes};
    slot.is_bound = true;
  }
  send_up_to(offsets[input_count]);
}

NamedTensors ContextState::collect_outputs() {
  const bool is_staged = engine->device.location() == Location::device;
  if (is_staged) {
    const int64_t first = staging_.offsets[engine->input_count];
    const int64_t bytes = staging_.offsets.back() - first;
    if (bytes > 0)
      engine->native_device().copy(at(staging_.pinned, first), at(staging_.device, first), bytes,
                                   staging_.stream.handle());
    // Not left to the tracker, which a profiler or a refit may have found idle before this copy.
    engine->device.synchronize(staging_.stream);
    work.note_idle();
  }
  synchronize();

  NamedTensors outputs;
  for (size_t index = engine->input_count; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (slot.is_cached) continue;
    const EngineTensorBinding& binding = port(index).binding;
    const Dims& shape = slot.produced_shape;
    Buffer result = slot.allocated;
    if (is_staged && slot.is_bound) {
      result = {at(staging_.pinned, staging_.offsets[index]), slot.buffer.byte_size};
    } else if (is_staged) {
      result = buffer_of(engine->device.download(
          {DataType::uint8, {binding.estimate_byte_size(shape)}, slot.staged}, staging_.stream));
    }
    if (result.owner && binding.format == TensorFormat::linear) {
      outputs.try_emplace(binding.name, binding.data_type, shape, result.data, std::move(result.owner));
    } else {
      outputs.emplace(binding.name,
                      binding.unpack(shape, {at(result, 0), static_cast<size_t>(result.byte_size)}));
    }
  }
  return outputs;
}

}  // namespace tenon::api
