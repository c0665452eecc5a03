#include <algorithm>
#include <iostream>

#include "base/os.h"
#include "console.h"
#include "options.h"
#include "trtexec/log.h"
#include "trtexec/reports.h"
#include "trtexec/setup.h"

namespace tenon::cli::trtexec {
namespace {

Verbosity verbosity_of(const Flags& flags) {
  // The last two are older spellings of the first two.
  const std::string word =
      flags.choice("profilingVerbosity", {"layer_names_only", "detailed", "none", "default", "verbose"});
  if (word == "none") return Verbosity::none;
  return word == "detailed" || word == "verbose" ? Verbosity::detailed : Verbosity::layer_names_only;
}

Load load_of(const Flags& flags) {
  if (flags.has("noDataTransfers") && flags.has("includeDataTransfers"))
    throw UsageError("--noDataTransfers cannot be combined with --includeDataTransfers");
  return {.schedule = {flags.number("warmUp", 200, 0) / 1000, flags.number("duration", 3, 0),
                       std::max(flags.integer("iterations", 10, 0), 1)},
          .streams = flags.integer("infStreams", 1, 1),
          .has_threads = flags.has("threads"),
          .has_transfers = !flags.has("noDataTransfers"),
          // Detailed ranges would launch the layers one by one, and so change what is timed.
          .nvtx = verbosity_of(flags) == Verbosity::none ? Verbosity::none : Verbosity::layer_names_only};
}

std::vector<double> percents_of(const Flags& flags) {
  if (!flags.has("percentile")) return {90, 95, 99};
  std::vector<double> percents;
  for (const std::string& item : flags.items("percentile"))
    percents.push_back(parse_number("percentile", item, 0, 100));
  return percents;
}

void check_outputs(const Flags& flags) {
  for (const char* flag :
       {"saveEngine", "timingCacheFile", "exportTimes", "exportOutput", "exportProfile", "exportLayerInfo"}) {
    if (flags.has(flag)) check_output(flags.text(flag), {flags.text("onnx")});
  }
  for (const auto& [name, path] : flags.named_items("saveDebugTensors"))
    check_output(path, {flags.text("onnx")});
}

/// Runs once more, outside the timing, for the outputs and the marked tensors.
void report_tensors(const Flags& flags, const Engine& engine, Session& session) {
  const auto paths = assign(flags, "saveDebugTensors", engine.debug_tensors(), "marked with --markDebug");
  NamedTensors heard;
  if (!paths.empty()) {
    session.context().set_debug_listener(DebugListener([&](const DebugTensor& tensor) {
      if (paths.contains(tensor.name)) heard[tensor.name] = tensor.values();
    }));
  }
  session.enqueue_and_wait();
  session.context().set_debug_listener({});
  for (const auto& [name, path] : paths) {
    if (!heard.contains(name))
      fail(Status::not_found, "--saveDebugTensors: these inputs did not compute '{}'", name);
    os::AtomicFile file(path);
    file.write(heard[name].bytes());
    file.commit();
  }
  report_outputs(flags, names_of(engine, IoMode::output), session.outputs());
}

void run(const Flags& flags) {
  for (const std::string& notice : flags.notices) log('W', notice);
  // Every flag is read before the build, which may be long.
  Load load = load_of(flags);
  const std::vector<double> percents = percents_of(flags);
  const int runs_per_average = flags.integer("avgRuns", 10, 1);
  check_outputs(flags);

  const Engine engine = make_engine(flags);
  if (flags.has("verbose")) {
    for (const EngineTensorBinding& binding : engine.bindings()) log('V', binding.to_string());
    for (const LayerInfo& layer : engine.layers()) log('V', format("{}: {}", layer.name, layer.tactic));
  }
  report_layers(flags, engine, verbosity_of(flags));
  if (flags.has("skipInference")) return inform("Skipped inference phase since --skipInference is added.");

  const NamedTensors inputs = make_inputs(flags, engine);
  for (const auto& [name, tensor] : inputs)
    inform("Input binding for {} with dimensions {} is created.", name, join(tensor.shape(), "x"));
  load.has_transfers &= engine.device().location() == Location::device;
  inform("Data transfers: {}", load.has_transfers ? "Enabled" : "Disabled");
  inform("CUDA Graph: {}", engine.backend() == Backend::cuda ? "Enabled" : "Disabled");
  inform("Starting inference");
  const Queries queries = run_queries(engine, inputs, load);
  print_summary(queries, 1000 * load.schedule.warm_up_s, runs_per_average, percents);
  if (flags.has("exportTimes")) export_times(flags.text("exportTimes"), queries);

  Session session(engine, 0, inputs);
  report_tensors(flags, engine, session);
  if (flags.has("dumpProfile") || flags.has("exportProfile"))
    report_profile(flags, time_layers(session, load.schedule));
}

}  // namespace
}  // namespace tenon::cli::trtexec

int main(int count, char** words) {
  using namespace tenon::cli;
  const std::span all(words, count);
  std::string command = tenon::join(all, " ");
  std::ranges::replace(command, '\n', ' ');
  // Scripts look for trtexec's own name on these lines.
  const auto announce = [&](const char* state) {
    print("&&&& {} TensorRT.trtexec [Tenon v{}] # {}", state, tenon::version(), command);
  };
  try {
    const trtexec::Flags flags(all.subspan(1));
    if (count == 1 || flags.has("help")) {
      print_result(trtexec::help_text());
      return 0;
    }
    announce("RUNNING");
    trtexec::run(flags);
    announce("PASSED");
    return 0;
  } catch (const std::exception& error) {
    trtexec::log('E', error.what());
  }
  if (std::cout) announce("FAILED");
  return 1;
}
