#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::cli {

/// A mistake in the command line itself: exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One entry per profile in each.
struct RangeArguments {
  std::vector<std::string> min;
  std::vector<std::string> opt;
  std::vector<std::string> max;
};

/// The options of all commands, as typed.
struct Arguments {
  std::string file;
  std::string output;
  bool is_json = false;
  bool is_quiet = false;

  std::optional<std::string> backend;
  int device = 0;
  std::optional<int> threads;
  std::vector<std::string> plugins;
  bool writes_plan = false;

  /// The flags among those below that were given; an engine has already settled them.
  std::vector<std::string> given_build_flags;
  std::string precision = "fp32";
  std::string pin_fp32;
  RangeArguments shape_ranges;
  RangeArguments value_ranges;
  bool refittable = false;
  bool strip_weights = false;
  std::vector<std::string> mark_debug;
  std::vector<std::string> io_formats;
  std::vector<std::string> metadata;
  std::string tensorrt_timing_cache;

  std::vector<std::string> input_paths;
  std::vector<std::string> named_inputs;
  std::string shapes;
  int profile = 0;

  std::string report;
  std::string debug_outputs;
  bool debugs_all = false;

  double warm_up_s = 0.2;
  double duration_s = 2;
  std::optional<int> iterations;
  bool times_transfers = false;
  bool times_layers = false;
  std::string trace;
  std::string html;

  std::vector<std::string> weights;
  bool allows_non_finite = false;

  std::optional<double> tolerance;
  std::optional<std::string> reference_backend;
  std::vector<std::string> references;
  std::string reduce;
  std::string fix;
};

/// Each gives the exit status.
int build_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int refit_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);

}  // namespace tenon::cli
