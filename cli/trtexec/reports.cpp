#include "trtexec/reports.h"

#include <algorithm>
#include <cmath>

#include "base/os.h"
#include "console.h"
#include "json.h"
#include "trtexec/log.h"

namespace tenon::cli::trtexec {
namespace {

using Metric = double (*)(const Query&);
double latency_ms(const Query& query) { return query.latency_ms(); }
template <Span Query::*kPart>
double part_ms(const Query& query) {
  return (query.*kPart).ms();
}

Times times_of(std::span<const Query> queries, Metric metric) {
  std::vector<double> milliseconds(queries.size());
  std::ranges::transform(queries, milliseconds.begin(), metric);
  return Times(std::move(milliseconds));
}

void print_averages(std::span<const Query> queries, size_t runs) {
  constexpr size_t kShownAtEachEnd = 100;
  inform("");
  inform("=== Trace details ===");
  inform("Trace averages of {} runs:", runs);
  const size_t count = queries.size() / runs;
  for (size_t index = 0; index < count; ++index) {
    if (index == kShownAtEachEnd && count > 2 * kShownAtEachEnd) {
      inform("... Omitting {} lines", count - 2 * kShownAtEachEnd);
      index = count - kShownAtEachEnd;
    }
    const auto mean = [&](Metric metric) {
      return times_of(queries.subspan(index * runs, runs), metric).mean();
    };
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
           mean(part_ms<&Query::compute>), mean(latency_ms), mean(part_ms<&Query::enqueue>));
  }
}

/// One item a line.
template <class Items, class Describe>
void export_list(const std::string& path, const Items& items, Describe describe) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() > 1 ? ",\n  " : "\n  ") + describe(item);
  os::write_file(path, text + "\n]\n");
}

/// What is not finite is spelt as Python's json module reads it.
std::string text_of_values(const Tensor& tensor, std::string_view separator) {
  std::vector<std::string> numbers;
  if (tensor.type() == DataType::int64) return join(tensor.values<int64_t>(), separator);
  const bool is_short = is_floating(tensor.type()) && tensor.type() != DataType::float64;
  for (const double value : to_doubles(tensor)) {
    numbers.push_back(std::isnan(value)   ? "NaN"
                      : std::isinf(value) ? (value < 0 ? "-Infinity" : "Infinity")
                      : is_short          ? format("{}", static_cast<float>(value))
                                          : format("{}", value));
  }
  return join(numbers, separator);
}

Json describe_layer(const LayerInfo& layer) {
  Json outputs = Json::array();
  for (const std::string& name : layer.outputs)
    outputs.push_back({{"Name", name}, {"Format/Datatype", to_string(layer.data_type)}});
  std::vector<std::string> origins;
  origins.reserve(layer.onnx_nodes.size());
  for (const std::string& node : layer.onnx_nodes) origins.push_back("[ONNX Layer: " + node + "]");
  return {{"Name", layer.name},
          {"LayerType", layer.kind},
          {"Outputs", outputs},
          {"TacticName", layer.tactic},
          {"Metadata", join(origins, "\x1f")}};
}

}  // namespace

void print_summary(const Queries& queries, double warm_up_ms, int runs_per_average,
                   const std::vector<double>& percents) {
  const double wall_s = queries.wall_ms() / 1000;
  inform("Warmup completed {} queries over {:g} ms", queries.warm_up_count, warm_up_ms);
  inform("Timing trace has {} queries over {:g} s", queries.timed.size(), wall_s);
  print_averages(queries.timed, runs_per_average);
  inform("");
  inform("=== Performance summary ===");
  inform("Throughput: {:g} qps", static_cast<double>(queries.timed.size()) / wall_s);
  for (const auto& [title, metric] : {std::pair<const char*, Metric>("Latency", latency_ms),
                                      {"Enqueue Time", part_ms<&Query::enqueue>},
                                      {"H2D Latency", part_ms<&Query::upload>},
                                      {"GPU Compute Time", part_ms<&Query::compute>},
                                      {"D2H Latency", part_ms<&Query::download>}}) {
    const Times times = times_of(queries.timed, metric);
    std::string line = format("{}: min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", title,
                              times.min(), times.max(), times.mean(), times.median());
    for (const double percent : percents)
      line += format(", percentile({:g}%) = {:g} ms", percent, times.percentile(percent));
    log('I', line);
  }
  inform("Total Host Walltime: {:g} s", wall_s);
  inform("Total GPU Compute Time: {:g} s", times_of(queries.timed, part_ms<&Query::compute>).total() / 1000);
  inform("");
}

void export_times(const std::string& path, const Queries& queries) {
  export_list(path, queries.timed, [](const Query& query) {
    const auto ends = [](const char* name, const Span& span) {
      return format(R"("start{0}Ms": {1:.6f}, "end{0}Ms": {2:.6f}, )", name, span.start_ms, span.end_ms);
    };
    return "{" + ends("Enq", query.enqueue) + ends("H2d", query.upload) + ends("Compute", query.compute) +
           ends("D2h", query.download) +
           format(R"("h2dMs": {:g}, "computeMs": {:g}, "d2hMs": {:g}, "latencyMs": {:g}}})",
                  query.upload.ms(), query.compute.ms(), query.download.ms(), query.latency_ms());
  });
}

void report_layers(const Flags& flags, const Engine& engine, Verbosity verbosity) {
  Json report = {{"Layers", Json::array()}, {"Bindings", Json::array()}};
  for (const LayerInfo& layer : engine.layers()) {
    if (verbosity != Verbosity::none)
      report["Layers"].push_back(verbosity == Verbosity::detailed ? describe_layer(layer) : Json(layer.name));
  }
  for (const EngineTensorBinding& binding : engine.bindings()) report["Bindings"].push_back(binding.name);
  if (flags.has("exportLayerInfo")) os::write_file(flags.text("exportLayerInfo"), text_of(report) + "\n");
  if (!flags.has("dumpLayerInfo")) return;
  inform("Layer Information:");
  for (const auto& [title, items] : report.items()) {
    inform("{}:", title);
    for (const Json& item : items) log('I', item.is_string() ? item.get<std::string>() : text_of(item, -1));
  }
}

void report_profile(const Flags& flags, const std::vector<LayerTimes>& layers) {
  const size_t count = layers.empty() ? 0 : layers[0].times.count();
  double total_ms = 0;
  double medians_ms = 0;
  for (const LayerTimes& layer : layers) {
    total_ms += layer.times.total();
    medians_ms += layer.times.median();
  }
  const auto percentage = [&](const Times& times) {
    return total_ms > 0 ? 100 * times.total() / total_ms : 0;
  };
  if (flags.has("dumpProfile")) {
    const auto print_row = [&](double ms, double median_ms, double percent, const std::string& name) {
      inform("{:11.2f}{:13.4f}{:13.4f}{:10.1f}   {}", ms,
             ms / static_cast<double>(std::max<size_t>(count, 1)), median_ms, percent, name);
    };
    inform("=== Profile ({} iterations ) ===", count);
    inform("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer");
    for (const auto& [name, times] : layers)
      print_row(times.total(), times.median(), percentage(times), name);
    print_row(total_ms, medians_ms, 100, "Total");
  }
  if (!flags.has("exportProfile")) return;
  Json report = Json::array({Json{{"count", count}}});
  for (const auto& [name, times] : layers) {
    report.push_back({{"name", name},
                      {"timeMs", times.total()},
                      {"averageMs", times.mean()},
                      {"medianMs", times.median()},
                      {"percentage", percentage(times)}});
  }
  export_list(flags.text("exportProfile"), report, [](const Json& entry) { return text_of(entry, -1); });
}

void report_outputs(const Flags& flags, const std::vector<std::string>& names, const NamedTensors& outputs) {
  if (flags.has("dumpOutput")) {
    inform("Output Tensors:");
    for (const std::string& name : names) {
      inform("{}: ({})", name, join(outputs.at(name).shape(), "x"));
      log('I', text_of_values(outputs.at(name), " "));
    }
  }
  if (!flags.has("exportOutput")) return;
  export_list(flags.text("exportOutput"), names, [&](const std::string& name) {
    return format(R"({{"name": {}, "dimensions": "{}", "values": [{}]}})", text_of(Json(name)),
                  join(outputs.at(name).shape(), "x"), text_of_values(outputs.at(name), ", "));
  });
}

}  // namespace tenon::cli::trtexec
