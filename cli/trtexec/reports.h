#pragma once

#include "trtexec/flags.h"
#include "trtexec/queries.h"

/// What trtexec prints and exports. Scripts read some of it by position, so order and spacing are trtexec's.
namespace tenon::cli::trtexec {

void print_summary(const Queries& queries, double warm_up_ms, int runs_per_average,
                   const std::vector<double>& percents);
void export_times(const std::string& path, const Queries& queries);

/// Each follows its --dump and its --export flag.
void report_layers(const Flags& flags, const Engine& engine, Verbosity verbosity);
void report_profile(const Flags& flags, const std::vector<LayerTimes>& layers);
void report_outputs(const Flags& flags, const std::vector<std::string>& names, const NamedTensors& outputs);

}  // namespace tenon::cli::trtexec
