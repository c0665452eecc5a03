#include "page/page.h"

#include "base/os.h"
#include "console.h"
#include "options.h"
#include "page/floors.h"
#include "timing.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::string_view kSlot = "REPORT_JSON";

void add_measurements(const Arguments& arguments, const Engine& engine, Json& report) {
  Session session(engine, arguments.profile, inputs_for_timing(arguments, engine));
  std::map<std::string, double> milliseconds;
  for (const LayerTimes& layer : time_layers(session)) milliseconds[layer.name] = layer.times.median();
  report["median_ms"] =
      times_of(time_calls({.duration_s = 0.2}, [&] { session.enqueue_and_wait(); })).median();
  report["context"] = json_of(session.context().deployment_snapshot());
  for (Json& layer : report["layers"]) {
    if (const auto found = milliseconds.find(layer["name"]); found != milliseconds.end())
      layer["ms"] = found->second;
  }

  const std::vector<LayerCost> costs = session.context().layer_costs();
  if (costs.empty()) {
    report["notice"] = "This back end does not report how its layers connect, nor their work and memory.";
    return;
  }
  PeakRates rates = measure_peak_rates(engine, arguments.threads.value_or(0));
  for (size_t index = 0; index < costs.size(); ++index)
    rates.admit(costs[index], milliseconds[engine.layers()[index].name]);
  report["peak"] = {{"operations_per_ms", rates.operations_per_ms},
                    {"bytes_per_ms", rates.bytes_per_ms},
                    {"least_layer_ms", rates.least_layer_ms}};
  for (size_t index = 0; const LayerCost& cost : costs) {
    report["layers"][index++].update({{"sources", cost.sources},
                                      {"operations", cost.product_operations},
                                      {"moved_bytes", cost.moved_bytes},
                                      {"live_bytes", cost.live_bytes},
                                      {"floor_ms", rates.floor_ms(cost)}});
  }
}

}  // namespace

void write_page(const Arguments& arguments, const Engine& engine, Json report) {
  try {
    add_measurements(arguments, engine, report);
  } catch (const Error& error) {
    if (error.status() != Status::not_ready) throw;
    report["notice"] = format("There are no times, because the engine cannot run: {}.", error.what());
    print_warning(report["notice"]);
  }
  // With no '<' in it, no name can end the script element that holds the report.
  std::string page(kPage.substr(0, kPage.find(kSlot)));
  for (const char letter : text_of(report, -1)) page += letter == '<' ? "\\u003c" : std::string(1, letter);
  page += kPage.substr(kPage.find(kSlot) + kSlot.size());
  os::write_file(arguments.html, page);
}

}  // namespace tenon::cli
