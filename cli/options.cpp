#include "options.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "base/os.h"
#include "console.h"

namespace tenon::cli {
namespace {

constexpr const char* kBlanks = " \t\r";

[[noreturn]] void refuse_shape(const std::string& item) {
  throw UsageError(format("'{}' is not a shape: write it as NAME:1x3x224x224 or NAME:scalar", item));
}

std::optional<Dims> parse_extents(const std::string& text) {
  if (text == "scalar") return Dims();
  if (text.empty() || text.back() == 'x') return std::nullopt;
  Dims dims;
  for (const std::string& number : split(text, 'x')) {
    const char* end = number.data() + number.size();
    const auto parsed = std::from_chars(number.data(), end, dims.emplace_back());
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  }
  return dims;
}

void add_ranges(const RangeArguments& given, std::map<std::string, ShapeRange> Profile::*ranges,
                std::vector<Profile>& profiles) {
  const size_t count = std::max({given.min.size(), given.opt.size(), given.max.size()});
  profiles.resize(std::max(profiles.size(), count));
  for (size_t index = 0; index < count; ++index) {
    const auto parse = [&](const std::vector<std::string>& texts) {
      if (!texts.empty() && texts.size() != count)
        throw UsageError("give the min, opt and max options once for each profile");
      return texts.empty() ? Shapes() : parse_shapes(texts[index]);
    };
    profiles[index].*ranges = complete_ranges(parse(given.min), parse(given.opt), parse(given.max));
  }
}

IoFormat parse_io_format(const std::string& text) {
  IoFormat io;
  for (const std::string& word : split(text, ':')) {
    try {
      if (const std::optional<DataType> type = data_type_named(word)) {
        io.type = type;
      } else {
        io.format = from_string<TensorFormat>(word);
      }
    } catch (const Error& error) {
      throw UsageError(format("--io-format: {}; nor is it a type such as float16", error.what()));
    }
  }
  return io;
}

std::vector<std::string> read_names(const std::string& path) {
  std::vector<std::string> names;
  for (std::string& line : split(os::map_file(path).text(), '\n')) {
    line.erase(line.find_last_not_of(kBlanks) + 1);
    if (!line.empty()) names.push_back(line);
  }
  return names;
}

std::optional<Backend> backend_of(const Arguments& arguments) {
  return arguments.backend ? std::optional(from_string<Backend>(*arguments.backend)) : std::nullopt;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::optional<std::pair<std::string, std::string>> split_named(const std::string& item) {
  const size_t colon = item.rfind(':');
  if (colon == std::string::npos || colon == 0) return std::nullopt;
  const bool is_quoted = colon > 2 && item.front() == '\'' && item[colon - 1] == '\'';
  return std::pair(is_quoted ? item.substr(1, colon - 2) : item.substr(0, colon), item.substr(colon + 1));
}

Dims parse_shape(const std::string& name, const std::string& extents) {
  if (std::optional<Dims> dims = parse_extents(extents)) return *dims;
  refuse_shape(name + ":" + extents);
}

Shapes parse_shapes(const std::string& text) {
  Shapes shapes;
  for (const std::string& item : split(text, ',')) {
    const auto named = split_named(item);
    if (!named) refuse_shape(item);
    shapes[named->first] = parse_shape(named->first, named->second);
  }
  return shapes;
}

std::map<std::string, ShapeRange> complete_ranges(Shapes min, Shapes opt, Shapes max) {
  opt.insert(max.begin(), max.end());
  opt.insert(min.begin(), min.end());
  min.insert(opt.begin(), opt.end());
  max.insert(opt.begin(), opt.end());
  std::map<std::string, ShapeRange> ranges;
  for (const auto& [name, shape] : opt) ranges[name] = {min[name], shape, max[name]};
  return ranges;
}

void default_to_shapes(BuildOptions& options, const std::vector<Shapes>& sets) {
  if (options.profiles.empty()) options.profiles.emplace_back();
  std::map<std::string, ShapeRange>& ranges = options.profiles[0].shapes;
  if (!ranges.empty()) return;
  for (const Shapes& shapes : sets) {
    for (const auto& [name, shape] : shapes) {
      ShapeRange& range = ranges.try_emplace(name, ShapeRange{shape, shape, shape}).first->second;
      std::ranges::transform(range.min, shape, range.min.begin(), std::ranges::min);
      std::ranges::transform(range.max, shape, range.max.begin(), std::ranges::max);
    }
  }
}

void check_output(const std::string& path, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    std::error_code ignored;
    if (std::filesystem::equivalent(source, path, ignored))
      throw UsageError(format("the output would overwrite '{}'; name another file", source));
  }
  if (!std::filesystem::is_fifo(path)) const os::AtomicFile trial(path);
}

void write_names(const std::string& path, const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    if (name.find('\n') != std::string::npos || name.find_last_not_of(kBlanks) + 1 != name.size())
      fail(Status::not_supported, "the name of node '{}' does not fit on a line; rename it", name);
    text += name + "\n";
  }
  os::write_file(path, text);
}

std::pair<std::string, std::string> parse_assignment(const std::string& flag, const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0)
    throw UsageError(format("{} takes NAME=VALUE, not '{}'", flag, text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

BuildOptions build_options(const Arguments& arguments) {
  BuildOptions options{.backend = backend_of(arguments),
                       .device = arguments.device,
                       .precision = from_string<Precision>(arguments.precision),
                       .threads = arguments.threads.value_or(0),
                       .refittable = arguments.refittable,
                       .strip_weights = arguments.strip_weights,
                       .mark_debug = arguments.mark_debug,
                       .plugins = arguments.plugins,
                       .tensorrt_timing_cache = arguments.tensorrt_timing_cache,
                       .progress = console_progress(arguments.is_quiet),
                       .logger = console_logger(arguments.is_quiet)};
  add_ranges(arguments.shape_ranges, &Profile::shapes, options.profiles);
  add_ranges(arguments.value_ranges, &Profile::values, options.profiles);
  for (const std::string& text : arguments.io_formats) {
    const auto [name, description] = parse_assignment("--io-format", text);
    options.io_formats[name] = parse_io_format(description);
  }
  for (const std::string& text : arguments.metadata)
    options.metadata.insert(parse_assignment("--metadata", text));
  if (!arguments.pin_fp32.empty()) options.pin_fp32 = read_names(arguments.pin_fp32);
  return options;
}

Engine load_engine(const Arguments& arguments) {
  if (!arguments.given_build_flags.empty()) {
    throw UsageError(format("'{}' is an engine, so {} cannot take effect; give that to `tenon build`",
                            arguments.file, join(arguments.given_build_flags)));
  }
  return Engine::load(arguments.file, {.backend = backend_of(arguments),
                                       .device = arguments.device,
                                       .threads = arguments.threads,
                                       .plugins = arguments.plugins,
                                       .progress = console_progress(arguments.is_quiet),
                                       .logger = console_logger(arguments.is_quiet)});
}

std::string_view precision_name(const Engine& engine) {
  return engine.is_plan() ? "as_built" : to_string(engine.precision());
}

Network load_network(const Arguments& arguments) {
  if (Engine::is_engine_file(arguments.file))
    fail(Status::invalid_argument, "'{}' is an engine, but this command takes an ONNX model", arguments.file);
  return Network::from_onnx(arguments.file);
}

Engine open_engine(const Arguments& arguments) {
  if (Engine::is_engine_file(arguments.file)) return load_engine(arguments);
  const BuildOptions options = build_options(arguments);
  return build(Network::from_onnx(arguments.file), options);
}

Engine build_for_timing(const Arguments& arguments, const Network& network) {
  BuildOptions options = build_options(arguments);
  default_to_shapes(options, {given_shapes(arguments, network.input_names())});
  return build(network, options);
}

Shapes given_shapes(const Arguments& arguments, const std::vector<std::string>& input_names) {
  return has_given_inputs(arguments) ? shapes_of(read_inputs(arguments, arguments.input_paths, input_names))
                                     : parse_shapes(arguments.shapes);
}

NamedTensors inputs_for_timing(const Arguments& arguments, const Engine& engine) {
  return has_given_inputs(arguments)
             ? read_inputs(arguments, arguments.input_paths, names_of(engine, IoMode::input))
             : engine.generate_inputs(parse_shapes(arguments.shapes), arguments.profile);
}

}  // namespace tenon::cli
