#include <algorithm>

#include "base/format.h"
#include "base/os.h"
#include "base/suggest.h"
#include "options.h"
#include "trtexec/setup.h"

namespace tenon::cli::trtexec {
namespace {

/// trtexec's shape flags give the values of an input that sets a shape.
Tensor shape_tensor(const EngineTensorBinding& binding, const Dims& values) {
  const Dims shape = binding.engine_shape.empty() ? Dims() : Dims{std::ssize(values)};
  if (binding.data_type == DataType::int32)
    return Tensor::of(shape, std::vector<int32_t>(values.begin(), values.end()));
  return Tensor::of(shape, values);
}

Tensor read_raw(const EngineTensorBinding& binding, const Dims& shape, const std::string& path) {
  const os::MappedFile file = os::map_file(path);
  if (const int64_t bytes = binding.estimate_byte_size(shape); std::ssize(file.bytes) != bytes) {
    fail(Status::invalid_argument, "input '{}' is {} {}, which takes {} bytes, but '{}' has {}", binding.name,
         binding.data_type, shape, bytes, path, file.bytes.size());
  }
  return binding.unpack(shape, file.bytes);
}

}  // namespace

std::map<std::string, std::string> assign(const Flags& flags, const std::string& flag,
                                          const std::vector<std::string>& names, std::string_view kind) {
  std::map<std::string, std::string> assigned;
  const std::map<std::string, std::string> given = flags.named_items(flag);
  for (const auto& [pattern, value] : given) {
    bool is_used = false;
    for (const std::string& name : names) {
      if (!matches(pattern, name)) continue;
      is_used = true;
      // Of two patterns, the later in order is the more particular: a `*` sorts before letters.
      if (!given.contains(name) || pattern == name) assigned[name] = value;
    }
    if (!is_used)
      fail(Status::not_found, "--{}: '{}' is not {}{}", flag, pattern, kind, suggestion(pattern, names));
  }
  return assigned;
}

Shapes assign_shapes(const Flags& flags, const std::string& flag, const std::vector<std::string>& inputs) {
  Shapes shapes;
  for (const auto& [name, extents] : assign(flags, flag, inputs, "an input of the model"))
    shapes[name] = parse_shape(name, extents);
  return shapes;
}

NamedTensors make_inputs(const Flags& flags, const Engine& engine) {
  const std::vector<std::string> names = names_of(engine, IoMode::input);
  Shapes shapes;
  NamedTensors given;
  for (const auto& [name, extents] : assign_shapes(flags, "shapes", names)) {
    if (const EngineTensorBinding binding = engine.binding(name); binding.is_shape_inference_io) {
      given[name] = shape_tensor(binding, extents);
    } else {
      shapes[name] = extents;
    }
  }
  given.merge(engine.generate_inputs(shapes));
  for (const auto& [name, path] : assign(flags, "loadInputs", names, "an input of the model"))
    given[name] = read_raw(engine.binding(name), given[name].shape(), path);
  return given;
}

}  // namespace tenon::cli::trtexec
