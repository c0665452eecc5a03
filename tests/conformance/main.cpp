// Runs folders in ONNX's test layout on any back end, through the public API.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>

#include "base/format.h"
#include "tenon/device.h"
#include "workers.h"

namespace tenon::conformance {
namespace {

namespace fs = std::filesystem;

constexpr int kSkippedStatus = 77;
constexpr std::array kOutcomeNames = {"passed", "skipped", "refused", "error", "wrong", "crashed", "hung"};

struct Options {
  std::vector<std::string> folders;
  std::vector<std::string> only;
  std::vector<std::string> except;
  Settings settings = {.build = {.backend = Backend::cpu, .threads = 2}};
  int jobs = 1;
  unsigned timeout = 120;
  double min_passed = 1;
  bool is_verbose = false;
};

void describe(CLI::App& app, Options& options) {
  BuildOptions& build = options.settings.build;
  app.add_option("folders", options.folders, "Searched for model.onnx")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option_function<std::string>(
      "--backend", [&](const std::string& name) { build.backend = from_string<Backend>(name); },
      "Default: cpu");
  app.add_option_function<std::string>(
      "--precision", [&](const std::string& name) { build.precision = from_string<Precision>(name); },
      "Default: fp32");
  app.add_option("--threads", build.threads, "CPU threads in each process")->capture_default_str();
  app.add_flag("--refittable", build.refittable, "Build refittable engines");
  app.add_flag("--onnx-tolerance", options.settings.onnx_tolerance,
               "Bound each element, as ONNX's runner does");
  app.add_option("--cache-capacity", options.settings.cache_capacity,
                 "Run the data sets as a decoder's steps, with its key-value caches bound in place");
  app.add_option("--only", options.only, "Parts of the names of cases to run")->delimiter(',');
  app.add_option("--except", options.except, "Parts of the names of cases to leave out")->delimiter(',');
  app.add_option("-j,--jobs", options.jobs, "Processes")->check(CLI::PositiveNumber);
  app.add_option("--timeout", options.timeout, "Seconds for one case")->capture_default_str();
  app.add_option("--min-passed", options.min_passed, "The share that must pass; the rest may be refused");
  app.add_flag("-v,--verbose", options.is_verbose, "Also list the cases that pass or are skipped");
}

std::vector<fs::path> find_cases(const Options& options) {
  std::vector<fs::path> cases;
  for (const std::string& folder : options.folders) {
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.path().filename() != "model.onnx") continue;
      const std::string name = entry.path().parent_path().filename();
      const auto is_in_name = [&](const std::string& part) { return name.find(part) != std::string::npos; };
      if (std::ranges::any_of(options.except, is_in_name)) continue;
      if (options.only.empty() || std::ranges::any_of(options.only, is_in_name)) {
        cases.push_back(entry.path().parent_path());
      }
    }
  }
  if (cases.empty()) throw std::runtime_error("no case was found");
  std::ranges::sort(cases);
  return cases;
}

void print(std::string_view subject, const Verdict& verdict) {
  std::cout << tenon::format("{:8}{} {}\n", kOutcomeNames.at(static_cast<size_t>(verdict.outcome)), subject,
                             verdict.reason);
  std::cout.flush();
}

bool is_backend_missing(const Options& options) {
  const auto probe = [&](size_t) -> Verdict {
    try {
      const Device device(options.settings.build.backend);
      return {};
    } catch (const Error& error) {
      return {error.status() == Status::dependency_missing ? Outcome::skipped : Outcome::error, error.what()};
    }
  };
  const auto report = [](size_t, const Verdict& verdict) {
    if (verdict.outcome != Outcome::passed) print("every case:", verdict);
  };
  return run_in_workers(1, 1, options.timeout, probe, report).back() == Outcome::skipped;
}

bool summarize(const std::vector<Outcome>& outcomes, double min_passed) {
  const auto count = [&](Outcome outcome) { return std::ranges::count(outcomes, outcome); };
  for (size_t i = 0; i < kOutcomeNames.size(); ++i) {
    std::cout << tenon::format("{} {}, ", count(static_cast<Outcome>(i)), kOutcomeNames.at(i));
  }
  const auto counted = std::ssize(outcomes) - count(Outcome::skipped);
  const double share = static_cast<double>(count(Outcome::passed)) / static_cast<double>(counted);
  std::cout << tenon::format("{:.1f}% of {} passed\n", 100 * share, counted);
  return share >= min_passed && count(Outcome::passed) + count(Outcome::refused) == counted;
}

int run(const Options& options) {
  const std::vector<fs::path> cases = find_cases(options);
  if (is_backend_missing(options)) return kSkippedStatus;

  std::string scratch = fs::temp_directory_path() / "tenon-conformance-XXXXXX";
  if (!mkdtemp(scratch.data())) throw std::runtime_error("cannot create " + scratch);
  const auto work = [&](size_t index) {
    const std::string engine_path = tenon::format("{}/{}.tenon", scratch, index);
    Verdict verdict = check(cases[index], options.settings, engine_path);
    fs::remove(engine_path);
    return verdict;
  };
  const auto report = [&](size_t index, const Verdict& verdict) {
    if (options.is_verbose || verdict.outcome > Outcome::skipped)
      print(cases[index].filename().string(), verdict);
  };
  const std::vector<Outcome> outcomes =
      run_in_workers(cases.size(), options.jobs, options.timeout, work, report);
  fs::remove_all(scratch);
  return summarize(outcomes, options.min_passed) ? 0 : 1;
}

}  // namespace
}  // namespace tenon::conformance

int main(int argc, char** argv) {
  CLI::App app("Runs folders in ONNX's test layout. Exits with 77 if the back end is not available.");
  tenon::conformance::Options options;
  tenon::conformance::describe(app, options);
  try {
    CLI11_PARSE(app, argc, argv);
    return tenon::conformance::run(options);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
