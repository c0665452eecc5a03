#include <algorithm>
#include <cmath>

#include "base/os.h"
#include "console.h"
#include "json.h"
#include "options.h"
#include "timing.h"

namespace tenon::cli {
namespace {

/// In the Trace Event Format, which Perfetto and Chrome open.
Json trace_of(const Engine& engine, const Span& build, std::span<const Span> inferences,
              const std::vector<LayerTimes>& layers) {
  constexpr size_t kMostInferences = 10'000;
  Json events = Json::array();
  int track = 0;
  const auto start_track = [&](std::string_view name) {
    events.push_back(
        {{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", ++track}, {"args", {{"name", name}}}});
  };
  // In whole nanoseconds, so that rounding cannot make neighbours overlap.
  const auto add = [&](const std::string& name, const Span& span) -> Json& {
    const double start_ns = std::ceil(span.start_ms * 1e6) + 1;
    const double length_ns = std::max(std::floor(span.end_ms * 1e6) - start_ns, 0.0);
    return events.emplace_back(Json{{"ph", "X"},
                                    {"name", name},
                                    {"pid", 1},
                                    {"tid", track},
                                    {"ts", start_ns / 1000},
                                    {"dur", length_ns / 1000}});
  };
  events.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", {{"name", engine.name()}}}});
  start_track("build and inferences");
  add("build", build);
  for (const Span& span : inferences.first(std::min(inferences.size(), kMostInferences)))
    add("inference", span);

  start_track("layers: medians of separate runs, end to end");
  std::map<std::string, const LayerInfo*> infos;
  for (const LayerInfo& info : engine.layers()) infos[info.name] = &info;
  Span span{0, inferences.front().start_ms};
  for (const auto& [name, times] : layers) {
    span = {span.end_ms, span.end_ms + times.median()};
    Json& event = add(name, span);
    if (infos.contains(name)) event.update({{"cat", infos[name]->kind}, {"args", json_of(*infos[name])}});
  }
  return {{"traceEvents", events}};
}

}  // namespace

int bench_command(const Arguments& arguments) {
  if (!arguments.trace.empty()) check_output(arguments.trace, {arguments.file});
  const double start_ms = now_ms();
  const Engine engine = Engine::is_engine_file(arguments.file)
                            ? load_engine(arguments)
                            : build_for_timing(arguments, Network::from_onnx(arguments.file));
  const Span build{start_ms, now_ms()};
  const NamedTensors inputs = inputs_for_timing(arguments, engine);
  Session session(engine, arguments.profile, inputs);
  const std::vector<LayerTimes> layers =
      arguments.times_layers || !arguments.trace.empty() ? time_layers(session) : std::vector<LayerTimes>();
  Schedule schedule{arguments.warm_up_s, arguments.duration_s};
  if (arguments.iterations) schedule = {arguments.warm_up_s, 0, *arguments.iterations};
  const std::vector<Span> spans = arguments.times_transfers
                                      ? time_calls(schedule, [&] { session.context().run(inputs); })
                                      : time_calls(schedule, [&] { session.enqueue_and_wait(); });
  if (!arguments.trace.empty())
    os::write_file(arguments.trace, text_of(trace_of(engine, build, spans, layers), -1));

  const Times times = times_of(spans);
  const std::span shown_layers(layers.data(), arguments.times_layers ? layers.size() : 0);
  const std::string timed =
      arguments.times_transfers
          ? "wall time of run(), from host inputs to host outputs, one at a time"
          : "wall time of enqueue plus wait, one at a time, with inputs and outputs on the device";
  if (arguments.is_json) {
    Json result = {{"median_ms", times.median()},
                   {"p99_ms", times.percentile(99)},
                   {"min_ms", times.min()},
                   {"mean_ms", times.mean()},
                   {"throughput_qps", 1000 / times.mean()},
                   {"build_s", build.ms() / 1000},
                   {"iterations", times.count()},
                   {"timed", timed},
                   {"backend", to_string(engine.backend())},
                   {"device", engine.device().name()},
                   {"precision", precision_name(engine)},
                   {"shapes", Json::object()}};
    for (const auto& [name, tensor] : inputs) result["shapes"][name] = tensor.shape();
    for (const LayerTimes& layer : shown_layers)
      result["layers"].push_back({{"name", layer.name}, {"median_ms", layer.times.median()}});
    print_result(text_of(result));
    return 0;
  }
  for (const LayerTimes& layer : shown_layers) print("{:10.4f} ms  {}", layer.times.median(), layer.name);
  for (const auto& [name, tensor] : inputs)
    print("input       {} {} {}", name, tensor.type(), tensor.shape());
  print("engine      {} {} on {}, ready in {:.2f} s", engine.backend(), precision_name(engine),
        engine.device().name(), build.ms() / 1000);
  print("timed       {}; {} runs", timed, times.count());
  print("latency     median {:.4g} ms, p99 {:.4g} ms, min {:.4g} ms", times.median(), times.percentile(99),
        times.min());
  print("throughput  {:.1f} inferences/s", 1000 / times.mean());
  return 0;
}

}  // namespace tenon::cli
