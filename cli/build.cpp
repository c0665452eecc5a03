#include "console.h"
#include "options.h"

namespace tenon::cli {
namespace {

void tell_saved(const Arguments& arguments) {
  if (!arguments.is_quiet) tell("saved '{}'", arguments.output);
}

void save(const Engine& engine, const Arguments& arguments) {
  engine.save(arguments.output);
  tell_saved(arguments);
}

}  // namespace

int build_command(const Arguments& arguments) {
  const BuildOptions options = build_options(arguments);
  check_output(arguments.output, {arguments.file});
  if (arguments.writes_plan) {
    build_plan(load_network(arguments), options, arguments.output);
    tell_saved(arguments);
  } else {
    save(build(load_network(arguments), options), arguments);
  }
  return 0;
}

int refit_command(const Arguments& arguments) {
  check_output(arguments.output, arguments.weights);
  const Engine engine = load_engine(arguments);
  Refitter refitter = engine.create_refitter();
  refitter.set_weights_validation(!arguments.allows_non_finite);
  for (const std::string& path : arguments.weights) refitter.load_weights(path);
  refitter.refit();
  save(engine, arguments);
  return 0;
}

}  // namespace tenon::cli
