#include <algorithm>
#include <filesystem>

#include "base/os.h"
#include "compare/comparison.h"
#include "console.h"
#include "json.h"
#include "options.h"
#include "tenon/tensor_file.h"
#include "timing.h"

namespace tenon::cli {
namespace {

constexpr const char* kGaveUp = " The search stopped at its limit of trials, so fewer may do.";

void check_usage(const Arguments& arguments) {
  const bool has_two_settings = arguments.precision != "fp32" || arguments.reference_backend;
  if (!has_two_settings && arguments.references.empty())
    throw UsageError(
        "say what to compare: give a --precision other than fp32, --reference-backend or --reference");
  if (!arguments.references.empty() &&
      arguments.references.size() != std::max<size_t>(arguments.input_paths.size(), 1))
    throw UsageError("give --reference once for each --inputs");
  if (!arguments.references.empty() && !has_given_inputs(arguments))
    throw UsageError("--reference needs the inputs that gave those outputs");
  if (!arguments.fix.empty()) {
    if (arguments.precision == "fp32") throw UsageError("--fix needs a --precision other than fp32");
    check_output(arguments.fix, {arguments.file});
  }
  if (arguments.reduce.empty()) return;
  if (!has_two_settings)
    throw UsageError("--reduce runs each part in two settings: give --precision or --reference-backend");
  if (!arguments.io_formats.empty()) throw UsageError("--reduce cannot be combined with --io-format");
  if (arguments.reduce.ends_with(".onnx"))
    throw UsageError("--reduce takes a folder, for a model and its inputs");
  if (std::filesystem::exists(arguments.reduce))
    check_output(arguments.reduce + "/model.onnx", {arguments.file});
}

/// Each --inputs is a case of its own.
std::vector<Case> read_cases(const Arguments& arguments, const Network& network) {
  const std::vector<std::string> names = network.input_names();
  std::vector<Case> cases;
  cases.reserve(arguments.input_paths.size());
  for (const std::string& path : arguments.input_paths)
    cases.push_back({path, read_inputs(arguments, {path}, names)});
  if (cases.empty() && has_given_inputs(arguments))
    cases.push_back({"the given inputs", read_inputs(arguments, {}, names)});

  const std::vector<std::string> outputs = network.output_names();
  for (size_t index = 0; const std::string& path : arguments.references) {
    const NamedTensors& saved = cases[index++].expected = read_tensors(path, "output", outputs);
    if (std::ranges::none_of(outputs, [&](const std::string& name) { return saved.contains(name); }))
      fail(Status::not_found, "'{}' holds none of the model's outputs: '{}'", path, join(outputs, "', '"));
  }
  return cases;
}

/// A model with no profile is built for the shapes that it will be given.
Comparison prepare(const Arguments& arguments, const Network& network, const std::vector<Case>& cases) {
  const bool is_exact = arguments.precision == "fp32";
  Comparison comparison{.network = network,
                        .tested = build_options(arguments),
                        .profile = arguments.profile,
                        .tolerance = arguments.tolerance.value_or(is_exact ? 2e-4 : 2e-2)};
  std::vector<Shapes> shapes;
  shapes.reserve(cases.size());
  for (const Case& each : cases) shapes.push_back(shapes_of(each.inputs));
  if (cases.empty()) shapes.push_back(parse_shapes(arguments.shapes));
  default_to_shapes(comparison.tested, shapes);

  BuildOptions& tested = comparison.tested;
  tested.backend = Device(tested.backend, tested.device, 1).backend();
  BuildOptions& reference = comparison.reference = tested;
  reference.precision = Precision::fp32;
  if (arguments.reference_backend) reference.backend = from_string<Backend>(*arguments.reference_backend);
  if (reference.backend == Backend::cpu) reference.device = 0;
  return comparison;
}

Json describe(const std::string& tensor, const Deviation& deviation) {
  return {{"tensor", tensor},
          {"max_error", deviation.max_error},
          {"mean_error", deviation.mean_error},
          {"relative_error", deviation.relative_error()},
          {"cosine_similarity", deviation.cosine_similarity},
          {"reference_magnitude", deviation.magnitude},
          {"non_finite_count", deviation.non_finite_count},
          {"has_other_shape", deviation.has_other_shape}};
}

/// Does the command's steps in turn. Each prints its result at once, or adds it to the JSON.
class Investigation {
 public:
  Investigation(const Arguments& arguments, const Network& network)
      : arguments_(arguments),
        cases_(read_cases(arguments, network)),
        comparison_(prepare(arguments, network, cases_)),
        tested_(build(network, comparison_.tested, comparison_.timings)),
        result_{{"backend", to_string(tested_.backend())},
                {"precision", arguments.precision},
                {"tolerance", comparison_.tolerance},
                {"outputs", Json::array()},
                {"first_departure", nullptr}} {
    if (cases_.empty())
      cases_.push_back(
          {"generated inputs", tested_.generate_inputs(parse_shapes(arguments.shapes), arguments.profile)});
    if (!arguments.references.empty()) return;
    const Engine reference = build(network, comparison_.reference, comparison_.timings);
    for (Case& each : cases_) each.expected = comparison_.run(reference, each.inputs);
  }

  int run() {
    for (const Case& each : cases_) compare_outputs(each);
    if (failing_ == nullptr) {
      say(format("No output departs from the reference by more than {} of its magnitude.",
                 comparison_.tolerance));
    } else {
      look_inside();
      if (!arguments_.reduce.empty()) write_reduction();
    }
    if (!arguments_.fix.empty()) write_fix();
    if (arguments_.is_json) print_result(text_of(result_));
    return failing_ == nullptr || !arguments_.fix.empty() ? 0 : 1;
  }

 private:
  void say(const std::string& line) const {
    if (!arguments_.is_json) print_result(line);
  }

  void compare_outputs(const Case& each) {
    const NamedTensors found = comparison_.run(tested_, each.inputs);
    say(each.name);
    for (const std::string& name : comparison_.network.output_names()) {
      if (!each.expected.contains(name)) {
        print_warning(format("the reference for {} lacks output '{}'", each.name, name));
        continue;
      }
      const Deviation deviation = deviation_of(found.at(name), each.expected.at(name));
      const bool departs = comparison_.departs(deviation);
      say(format("  {:<7} '{}': {}", departs ? "departs" : "agrees", name, deviation));
      result_["outputs"]
          .emplace_back(describe(name, deviation))
          .update({{"inputs", each.name}, {"departs", departs}});
      if (!departs || (failing_ != nullptr && (failure_.deviation.overflows() || !deviation.overflows())))
        continue;
      failing_ = &each;
      failure_ = {name, "", deviation};
    }
  }

  void look_inside() {
    const Finding finding = locate(comparison_, tested_, *failing_, failure_.deviation.overflows());
    const Departure first = finding.first.value_or(failure_);
    suspect_ = first.node;
    if (finding.first) {
      say(format("The first tensor to {} is '{}', from node '{}'{}, on {}: {}.",
                 first.deviation.overflows() ? "overflow" : "depart", first.tensor, first.node,
                 first.iteration > 0 ? format(" in iteration {}", first.iteration) : "", failing_->name,
                 first.deviation));
    } else {
      say(format("Output '{}' departs, but no floating tensor is seen to before it. {}", first.tensor,
                 comparison_.has_two_settings()
                     ? "Suspect a near tie in a comparison."
                     : "To look inside, save inner tensors in the reference too."));
    }
    if (finding.is_hidden_by_looking) {
      say("Looking inside hides the failure: with more tensors watched, which prevents fusion, the outputs "
          "agree. "
          "Suspect the fused layer as a whole.");
    }
    result_["first_departure"] = describe(first.tensor, first.deviation);
    result_["first_departure"].update({{"node", finding.first ? Json(first.node) : Json()},
                                       {"iteration", first.iteration},
                                       {"inputs", failing_->name},
                                       {"is_hidden_by_looking", finding.is_hidden_by_looking}});
  }

  void write_reduction() {
    const Reduction reduction = reduce(comparison_, *failing_, failure_.deviation, suspect_);
    const std::string data = arguments_.reduce + "/test_data_set_0";
    save_tensor_folder(data, "input", reduction.network.input_names(), reduction.inputs);
    save_tensor_folder(data, "output", reduction.network.output_names(), reduction.expected);
    reduction.network.save_onnx(arguments_.reduce + "/model.onnx");
    std::vector<std::string> nodes;
    for (const NodeInfo& node : reduction.network.nodes()) nodes.push_back(node.name);
    say(format("Reduced to {} of {} nodes, saved with their inputs in '{}'.{}", nodes.size(),
               comparison_.network.nodes().size(), arguments_.reduce, reduction.is_minimal ? "" : kGaveUp));
    result_["reduced"] = {{"nodes", nodes}, {"is_minimal", reduction.is_minimal}};
  }

  void write_fix() {
    const Fix fix =
        failing_ != nullptr ? find_fix(comparison_, cases_, suspect_) : Fix{comparison_.tested.pin_fp32};
    write_names(arguments_.fix, fix.pins);
    result_["fix"] = {{"pins", fix.pins}, {"is_minimal", fix.is_minimal}};
    if (failing_ == nullptr) return;
    say(format("Every output agrees with {} node{} in fp32, saved for --pin-fp32 in '{}'.{}", fix.pins.size(),
               fix.pins.size() == 1 ? "" : "s", arguments_.fix, fix.is_minimal ? "" : kGaveUp));

    BuildOptions options = comparison_.tested;
    options.pin_fp32 = fix.pins;
    const double fixed_ms = median_ms(comparison_.build_trial(comparison_.network, options));
    options.precision = Precision::fp32;
    const double fp32_ms = median_ms(comparison_.build_trial(comparison_.network, options));
    const double tested_ms = median_ms(tested_);
    say(format("Median latency: {:.4g} ms in fp32, {:.4g} ms in {}, {:.4g} ms with the fix.", fp32_ms,
               tested_ms, arguments_.precision, fixed_ms));
    result_["fix"].update({{"fp32_ms", fp32_ms}, {"tested_ms", tested_ms}, {"fixed_ms", fixed_ms}});
  }

  double median_ms(const Engine& engine) const {
    Session session(engine, comparison_.profile, failing_->inputs);
    return times_of(time_calls({.warm_up_s = 0.05, .duration_s = 0.15}, [&] { session.enqueue_and_wait(); }))
        .median();
  }

  const Arguments& arguments_;
  std::vector<Case> cases_;
  const Comparison comparison_;
  const Engine tested_;
  Json result_;
  /// The first case to overflow, or else the first to depart, and its output.
  const Case* failing_ = nullptr;
  Departure failure_;
  std::string suspect_;
};

}  // namespace

int compare_command(const Arguments& arguments) {
  check_usage(arguments);
  return Investigation(arguments, load_network(arguments)).run();
}

}  // namespace tenon::cli
