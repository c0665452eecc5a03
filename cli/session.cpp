#include "session.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/format.h"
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

NamedTensors read_inputs(const Arguments& arguments, const std::vector<std::string>& paths,
                         const std::vector<std::string>& input_names) {
  NamedTensors inputs;
  for (const std::string& path : paths) {
    NamedTensors more = std::filesystem::is_directory(path) ? load_tensor_folder(path, "input", input_names)
                                                            : load_tensors(path);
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
      fail(Status::not_found, "'{}' is not an input of the model; its inputs are: '{}'", name,
           join(input_names, "', '"));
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
      const Buffer on_host = std::exchange(view.buffer, device.allocate(view.buffer.byte_size));
      device.copy(view.buffer, on_host, stream_);
      device.synchronize(stream_);
    }
    context_.bind(name, view);
  }
  for (const std::string& name : names_of(engine, IoMode::output)) {
    const Dims shape = context_.shape(name);
    Buffer& buffer = outputs_[name];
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

NamedTensors Session::outputs() const {
  NamedTensors tensors;
  for (const auto& [name, buffer] : outputs_) {
    const Tensor bytes =
        engine_.device().download({DataType::uint8, {context_.byte_size(name)}, buffer}, stream_);
    tensors[name] = engine_.binding(name).unpack(context_.shape(name), bytes.bytes());
  }
  return tensors;
}

}  // namespace tenon::cli
