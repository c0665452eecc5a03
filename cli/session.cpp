#include "session.h"

#include <algorithm>
#include <filesystem>

#include "base/format.h"
#include "base/suggest.h"
#include "options.h"
#include "tenon/tensor_file.h"

namespace tenon::cli {

std::vector<std::string> names_of(const Engine& engine, IoMode mode) {
  std::vector<std::string> names;
  for (const EngineTensorBinding& binding : engine.bindings()) {
    if (binding.io_mode == mode) names.push_back(binding.name);
  }
  return names;
}

Shapes shapes_of(const NamedTensors& tensors) {
  Shapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  return shapes;
}

bool has_given_inputs(const Arguments& arguments) {
  return !arguments.input_paths.empty() || !arguments.named_inputs.empty();
}

NamedTensors read_tensors(const std::string& path, const std::string& prefix,
                          const std::vector<std::string>& names) {
  return std::filesystem::is_directory(path) ? load_tensor_folder(path, prefix, names) : load_tensors(path);
}

NamedTensors read_inputs(const Arguments& arguments, const std::vector<std::string>& paths,
                         const std::vector<std::string>& input_names) {
  NamedTensors inputs;
  for (const std::string& path : paths) {
    NamedTensors more = read_tensors(path, "input", input_names);
    inputs.merge(more);
    if (!more.empty())
      fail(Status::invalid_argument, "'{}' gives input '{}' a second time", path, more.begin()->first);
  }
  for (const std::string& text : arguments.named_inputs) {
    const auto [name, path] = parse_assignment("--input", text);
    inputs[name] = load_tensor(path);
  }
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(input_names, name) == 0) {
      fail(Status::not_found, "'{}' is not an input of the model{}; its inputs are: '{}'", name,
           suggestion(name, input_names), join(input_names, "', '"));
    }
  }
  std::vector<std::string> missing = input_names;
  std::erase_if(missing, [&](const std::string& name) { return inputs.contains(name); });
  if (!missing.empty())
    fail(Status::invalid_argument, "missing input '{}'; give it with --inputs or --input",
         join(missing, "', '"));
  return inputs;
}

Session::Session(const Engine& engine, int profile, const NamedTensors& inputs)
    : engine_(engine), context_(engine.create_context()), stream_(engine.device().create_stream()) {
  const Device& device = engine_.device();
  context_.set_profile(profile);
  for (const auto& [name, tensor] : inputs) {
    const EngineTensorBinding binding = engine.binding(name);
    TensorView view = binding.format == TensorFormat::linear ? view_of(tensor) : binding.pack(tensor);
    if (binding.location == Location::device) {
      const int64_t bytes = view.buffer.byte_size;
      inputs_.push_back({device.allocate(bytes), device.allocate_pinned(bytes)});
      std::copy_n(static_cast<const char*>(view.buffer.data), bytes,
                  static_cast<char*>(inputs_.back().pinned.data));
      view.buffer = inputs_.back().device;
    }
    context_.bind(name, view);
  }
  upload_inputs();
  device.synchronize(stream_);
  for (const std::string& name : names_of(engine, IoMode::output)) {
    const Dims shape = context_.shape(name);
    Buffer& buffer = outputs_[name].device;
    if (std::ranges::count(shape, -1) == 0) {
      buffer = device.allocate(context_.byte_size(name));
      context_.bind(name, TensorView{engine.binding(name).data_type, shape, buffer});
      continue;
    }
    context_.set_output_allocator(name, [&device, &buffer](const Dims&, int64_t bytes) {
      if (bytes > buffer.byte_size) buffer = device.allocate(bytes);
      return buffer;
    });
  }
}

void Session::enqueue_and_wait() {
  context_.enqueue(stream_);
  context_.synchronize();
}

void Session::upload_inputs() {
  for (const Mirrored& input : inputs_) engine_.device().copy(input.device, input.pinned, stream_);
}

void Session::download_outputs() {
  const Device& device = engine_.device();
  if (device.location() == Location::host) return;
  for (auto& [name, output] : outputs_) {
    if (output.pinned.byte_size < output.device.byte_size)
      output.pinned = device.allocate_pinned(output.device.byte_size);
    device.copy(output.pinned, output.device, stream_);
  }
}

NamedTensors Session::outputs() const {
  NamedTensors tensors;
  for (const auto& [name, output] : outputs_) {
    const Tensor bytes =
        engine_.device().download({DataType::uint8, {context_.byte_size(name)}, output.device}, stream_);
    tensors[name] = engine_.binding(name).unpack(context_.shape(name), bytes.bytes());
  }
  return tensors;
}

}  // namespace tenon::cli
