#pragma once

#include "session.h"

namespace tenon::cli {

std::vector<std::string> split(std::string_view text, char separator);
/// Splits at the last colon, and takes single quotes off the name.
std::optional<std::pair<std::string, std::string>> split_named(const std::string& item);
/// The extents are as in "1x3x224x224" or "scalar".
Dims parse_shape(const std::string& name, const std::string& extents);
/// As in "a:1x3x224x224,'b:0':1x8,c:scalar".
Shapes parse_shapes(const std::string& text);
/// Splits NAME=VALUE at the first sign.
std::pair<std::string, std::string> parse_assignment(const std::string& flag, const std::string& text);

/// As in trtexec, a missing opt is the max, and a missing min or max is the opt.
std::map<std::string, ShapeRange> complete_ranges(Shapes min, Shapes opt, Shapes max);
/// If there is no profile of shapes, adds one that just spans these sets, and is tuned for the first.
void default_to_shapes(BuildOptions& options, const std::vector<Shapes>& sets);

/// Finds out before the work whether its result can be saved, and that no source would be lost.
void check_output(const std::string& path, const std::vector<std::string>& sources);
/// A file for --pin-fp32.
void write_names(const std::string& path, const std::vector<std::string>& names);

BuildOptions build_options(const Arguments& arguments);
/// Refuses build options, which could not take effect.
Engine load_engine(const Arguments& arguments);
/// Refuses an engine, with a better message than the parser's.
Network load_network(const Arguments& arguments);
/// Loads an engine, or builds a model.
Engine open_engine(const Arguments& arguments);
/// A model with no profile is built for exactly the shapes that will be timed.
Engine build_for_timing(const Arguments& arguments, const Network& network);
/// Those of the given inputs, or of --shapes.
Shapes given_shapes(const Arguments& arguments, const std::vector<std::string>& input_names);
/// The given ones, or else generated ones.
NamedTensors inputs_for_timing(const Arguments& arguments, const Engine& engine);
/// A TensorRT plan does not say its precision.
std::string_view precision_name(const Engine& engine);

}  // namespace tenon::cli
