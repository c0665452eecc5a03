#include "options.h"

#include <charconv>
#include <sstream>

#include "base/os.h"
#include "console.h"

namespace tenon::cli {
namespace {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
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

/// As in trtexec, a missing opt is the max, and a missing min or max is the opt.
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
    Shapes min = parse(given.min);
    Shapes opt = parse(given.opt);
    Shapes max = parse(given.max);
    opt.insert(max.begin(), max.end());
    opt.insert(min.begin(), min.end());
    min.insert(opt.begin(), opt.end());
    max.insert(opt.begin(), opt.end());
    for (const auto& [name, shape] : opt) (profiles[index].*ranges)[name] = {min[name], shape, max[name]};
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
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (!line.empty()) names.push_back(line);
  }
  return names;
}

std::optional<Backend> backend_of(const Arguments& arguments) {
  return arguments.backend ? std::optional(from_string<Backend>(*arguments.backend)) : std::nullopt;
}

}  // namespace

Shapes parse_shapes(const std::string& text) {
  Shapes shapes;
  for (const std::string& item : split(text, ',')) {
    const size_t colon = item.rfind(':');
    const std::optional<Dims> dims =
        colon != std::string::npos ? parse_extents(item.substr(colon + 1)) : std::nullopt;
    if (!dims || colon == 0)
      throw UsageError(format("'{}' is not a shape: write it as NAME:1x3x224x224 or NAME:scalar", item));
    const bool is_quoted = colon > 2 && item.front() == '\'' && item[colon - 1] == '\'';
    shapes[is_quoted ? item.substr(1, colon - 2) : item.substr(0, colon)] = *dims;
  }
  return shapes;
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
                                       .progress = console_progress(arguments.is_quiet),
                                       .logger = console_logger(arguments.is_quiet)});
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

}  // namespace tenon::cli
