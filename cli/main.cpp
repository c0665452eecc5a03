#include <CLI/CLI.hpp>
#include <iostream>

#include "arguments.h"
#include "base/suggest.h"
#include "console.h"
#include "tenon/device.h"

namespace tenon::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
constexpr const char* kBuildGroup = "Build options, for a model";

/// May be repeated, with one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                      const std::string& value_name, const std::string& help) {
  return command.add_option(flag, values, help)->allow_extra_args(false)->type_name(value_name);
}

CLI::Validator is_backend() { return CLI::IsMember({"cpu", "cuda", "tensorrt"}); }

void add_device_options(CLI::App& command, Arguments& arguments) {
  command
      .add_option("--backend", arguments.backend,
                  "Default: an engine's own; for a model, cuda if a GPU is usable, else cpu")
      ->check(is_backend());
  command.add_option("--device", arguments.device, "The GPU's number")->check(CLI::Range(0, 1023));
  command.add_option("--threads", arguments.threads, "CPU threads; 0 is all")->check(CLI::Range(0, 4096));
  add_list(command, "--plugin", arguments.plugins, "LIBRARY", "For tensorrt: a plugin library");
  command.add_flag("-q,--quiet", arguments.is_quiet, "Print no progress");
}

void add_build_options(CLI::App& command, Arguments& arguments) {
  add_device_options(command, arguments);
  command.option_defaults()->group(kBuildGroup);
  command.add_option("--precision", arguments.precision, "Default: fp32")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}));
  command.add_option("--pin-fp32", arguments.pin_fp32, "Nodes that stay in fp32, one name a line")
      ->type_name("FILE");
  add_list(command, "--min-shapes", arguments.shape_ranges.min, "SHAPES",
           "As in a:1x3x224x224,b:1x8. Default: the opt shapes");
  add_list(command, "--opt-shapes", arguments.shape_ranges.opt, "SHAPES",
           "The shapes to tune for. Default: the max shapes");
  add_list(command, "--max-shapes", arguments.shape_ranges.max, "SHAPES",
           "Default: the opt shapes. Repeat all three for more profiles");
  add_list(command, "--min-values", arguments.value_ranges.min, "SHAPES",
           "The same for inputs whose values set a shape");
  add_list(command, "--opt-values", arguments.value_ranges.opt, "SHAPES", "");
  add_list(command, "--max-values", arguments.value_ranges.max, "SHAPES", "");
  command.add_flag("--refittable", arguments.refittable, "Allow new weights later");
  command.add_flag("--strip-weights", arguments.strip_weights, "Leave the weights out, for a refit to give");
  add_list(command, "--mark-debug", arguments.mark_debug, "T1,T2",
           "Tensors that a debug listener can receive")
      ->delimiter(',');
  add_list(command, "--io-format", arguments.io_formats, "NAME=TYPE[:FORMAT]", "As in images=float16:hwc8");
  add_list(command, "--metadata", arguments.metadata, "KEY=VALUE", "Stored in the engine");
  command
      .add_option("--tensorrt-timing-cache", arguments.tensorrt_timing_cache,
                  "A timing cache of TensorRT's own, to read and update")
      ->type_name("FILE");
  command.option_defaults()->group("Options");
}

void add_input_options(CLI::App& command, Arguments& arguments) {
  add_list(command, "--inputs", arguments.input_paths, "PATH",
           "An .npz or .safetensors file, or a folder of input_N.pb");
  add_list(command, "--input", arguments.named_inputs, "NAME=FILE", "One input, from an .npy or .pb file");
  command.add_option("--profile", arguments.profile, "The optimization profile's number")
      ->check(CLI::NonNegativeNumber);
}

void add_shapes_option(CLI::App& command, Arguments& arguments, const std::string& help) {
  CLI::Option* shapes = command.add_option("--shapes", arguments.shapes, help)->type_name("SHAPES");
  for (const char* rival : {"--inputs", "--input"}) {
    if (CLI::Option* option = command.get_option_no_throw(rival)) shapes->excludes(option);
  }
}

class Commands {
 public:
  Commands() {
    app_.set_version_flag("--version", "tenon " + std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  tenon build model.onnx -o model.tenon --precision fp16\n"
        "  tenon run model.tenon --inputs in.npz --outputs out.npz\n  tenon compare --help");
    describe_build_and_refit();
    describe_run();
    describe_bench();
    describe_diagnostics();
  }

  int run(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      throw UsageError(explain_unknown_word().value_or(error.what()));
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kWrongUsage;
    }
    const CLI::App* command = app_.get_subcommands().front();
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_group() == kBuildGroup && option->count() > 0)
        arguments_.given_build_flags.push_back(option->get_name());
    }
    return actions_.at(command)(arguments_);
  }

 private:
  using Action = int (*)(const Arguments&);

  /// It comes before what CLI11 reports, since a mistyped option also leaves the real one missing.
  std::optional<std::string> explain_unknown_word() const {
    const std::vector<std::string> words = app_.remaining(true);
    if (words.empty()) return std::nullopt;
    std::vector<std::string> known;
    if (app_.get_subcommands().empty()) {
      for (const auto& [command, action] : actions_) known.push_back(command->get_name());
      return format("'{}' is not a command{}", words[0], suggestion(words[0], known));
    }
    const CLI::App* command = app_.get_subcommands().front();
    for (const CLI::Option* option : command->get_options()) known.push_back(option->get_name());
    const auto flag =
        std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
    if (flag == words.end()) return std::nullopt;
    const std::string name = flag->substr(0, flag->find('='));
    return format("`tenon {}` has no option '{}'{}", command->get_name(), name, suggestion(name, known));
  }

  CLI::App& add(const std::string& name, Action action, const std::string& file, const std::string& help,
                const std::vector<std::string>& examples) {
    CLI::App* command = app_.add_subcommand(name, help);
    const std::string start = "\n  tenon " + name + " ";
    command->footer("Examples:" + start + join(examples, start));
    if (!file.empty())
      command->add_option(file, arguments_.file, file == "FILE" ? "An ONNX model or an engine" : "")
          ->required();
    actions_[command] = action;
    return *command;
  }

  void describe_build_and_refit() {
    CLI::App& build =
        add("build", build_command, "MODEL", "Build an engine from an ONNX model",
            {"model.onnx -o model.tenon --precision fp16",
             "model.onnx -o model.tenon --min-shapes ids:1x1 --opt-shapes ids:1x128 --max-shapes ids:8x512"});
    build.add_option("-o,--output", arguments_.output, "The engine file")->required();
    build.add_flag("--plan", arguments_.writes_plan,
                   "Write a plain TensorRT plan in place of an engine file");
    add_build_options(build, arguments_);

    CLI::App& refit = add("refit", refit_command, "ENGINE", "Give an engine new weights",
                          {"model.tenon --weights tuned.onnx -o tuned.tenon"});
    add_list(refit, "--weights", arguments_.weights, "FILE", "An ONNX, .npz or .safetensors file")
        ->required();
    refit.add_option("-o,--output", arguments_.output, "The engine file")->required();
    refit.add_flag("--allow-non-finite", arguments_.allows_non_finite, "Accept NaN and infinity");
    add_device_options(refit, arguments_);
  }

  void describe_run() {
    CLI::App& run = add("run", run_command, "FILE", "Run once",
                        {"model.tenon --inputs in.npz --outputs out.npz",
                         "model.onnx --input x=x.npy --mark-debug hidden --debug-outputs marked.npz"});
    add_input_options(run, arguments_);
    run.add_option("--outputs", arguments_.output,
                   "An .npz file, or a folder for output_N.pb. Default: print a summary")
        ->type_name("PATH");
    run.add_option("--report", arguments_.report, "Save the context's and the debug listener's snapshots")
        ->type_name("F.json");
    CLI::Option* debug =
        run.add_option("--debug-outputs", arguments_.debug_outputs, "Save the marked tensors")
            ->type_name("F.npz");
    run.add_flag("--debug-all", arguments_.debugs_all, "Also save every tensor that survives fusion")
        ->needs(debug);
    add_build_options(run, arguments_);
  }

  void describe_bench() {
    CLI::App& bench =
        add("bench", bench_command, "FILE", "Measure latency",
            {"model.onnx --shapes ids:1x128 --precision fp16", "model.tenon --trace trace.json"});
    add_input_options(bench, arguments_);
    add_shapes_option(bench, arguments_, "Generate inputs of these shapes. Default: the opt shapes");
    bench.add_option("--warm-up", arguments_.warm_up_s, "Seconds; default 0.2")
        ->check(CLI::NonNegativeNumber);
    bench.add_option("--duration", arguments_.duration_s, "Seconds; default 2")
        ->check(CLI::NonNegativeNumber);
    bench.add_option("--iterations", arguments_.iterations, "A number of runs, in place of the duration")
        ->check(CLI::PositiveNumber);
    bench.add_flag("--transfers", arguments_.times_transfers, "Time from host inputs to host outputs");
    bench.add_flag("--layers", arguments_.times_layers, "Also time each layer, in separate runs");
    bench.add_option("--trace", arguments_.trace, "Save a trace that Perfetto opens")->type_name("F.json");
    bench.add_flag("--json", arguments_.is_json, "Print JSON");
    add_build_options(bench, arguments_);
  }

  void describe_diagnostics() {
    CLI::App& inspect =
        add("inspect", inspect_command, "FILE", "Show bindings, layers and snapshots",
            {"model.tenon --shapes ids:1x128 --json", "model.onnx --shapes ids:1x128 --html report.html"});
    add_input_options(inspect, arguments_);
    add_shapes_option(inspect, arguments_, "Show the context at these input shapes");
    inspect.add_option("--html", arguments_.html, "Run it, and save a page of its layers, times and memory")
        ->type_name("F.html");
    inspect.add_flag("--json", arguments_.is_json, "Print JSON");
    add_build_options(inspect, arguments_);

    CLI::App& compare =
        add("compare", compare_command, "MODEL", "Find the first tensor that departs from a reference",
            {"model.onnx --precision fp16 --inputs a.npz --inputs b.npz --fix pins.txt",
             "model.onnx --backend cuda --reference-backend cpu --inputs in.npz --reduce small",
             "model.onnx --inputs in.npz --reference out.npz"});
    add_input_options(compare, arguments_);
    add_shapes_option(compare, arguments_, "Generate inputs of these shapes");
    compare
        .add_option("--tolerance", arguments_.tolerance,
                    "Relative to a tensor's largest magnitude; default 0.02, and 0.0002 in fp32")
        ->check(CLI::NonNegativeNumber);
    compare
        .add_option("--reference-backend", arguments_.reference_backend,
                    "Where the fp32 reference runs. Default: the same back end")
        ->check(is_backend());
    add_list(compare, "--reference", arguments_.references, "PATH",
             "Saved outputs to compare with instead, once for each --inputs");
    compare.add_option("--reduce", arguments_.reduce, "Save the smallest failing subgraph and its inputs")
        ->type_name("FOLDER");
    compare
        .add_option("--fix", arguments_.fix,
                    "Save nodes for --pin-fp32 that bring all inputs within the tolerance")
        ->type_name("FILE");
    compare.add_flag("--json", arguments_.is_json, "Print JSON");
    add_build_options(compare, arguments_);

    CLI::App& doctor = add("doctor", doctor_command, "", "Show which back ends work here", {"--json"});
    doctor.add_option("--device", arguments_.device, "The GPU's number")->check(CLI::Range(0, 1023));
    doctor.add_flag("--json", arguments_.is_json, "Print JSON");
  }

  CLI::App app_{"Builds, runs and inspects engines for ONNX models.", "tenon"};
  Arguments arguments_;
  std::map<const CLI::App*, Action> actions_;
};

}  // namespace
}  // namespace tenon::cli

int main(int count, char** words) {
  using namespace tenon::cli;
  try {
    return Commands().run(count, words);
  } catch (const UsageError& error) {
    print_error("error", tenon::format("{}\nRun with --help for the options.", error.what()));
    return kWrongUsage;
  } catch (const tenon::Error& error) {
    print_error(tenon::format("error ({})", error.status()), error.what());
  } catch (const std::exception& error) {
    print_error("error", error.what());
  }
  return kFailure;
}
