#include <algorithm>
#include <cmath>
#include <numeric>

#include "console.h"
#include "json.h"
#include "options.h"
#include "session.h"

namespace tenon::cli {
namespace {

constexpr size_t kMinIterations = 10;

/// The time of each run in milliseconds, ascending.
std::vector<double> measure(const Arguments& arguments, const std::function<void()>& infer) {
  // The second run is where a CUDA graph is made.
  const Stopwatch warm_up;
  for (int count = 0; count < 3 || warm_up.seconds() < arguments.warm_up_s; ++count) infer();
  std::vector<double> times;
  const Stopwatch total;
  while (arguments.iterations ? std::ssize(times) < *arguments.iterations
                              : times.size() < kMinIterations || total.seconds() < arguments.duration_s) {
    const Stopwatch watch;
    infer();
    times.push_back(watch.seconds() * 1000);
  }
  std::ranges::sort(times);
  return times;
}

double percentile(const std::vector<double>& ascending, double fraction) {
  const double position = fraction * static_cast<double>(ascending.size() - 1);
  return std::lerp(ascending[static_cast<size_t>(position)],
                   ascending[static_cast<size_t>(std::ceil(position))], position - std::floor(position));
}

/// Each layer's median over a few runs, in the order of execution.
std::vector<LayerTime> time_layers(Session& session) {
  std::vector<LayerTime> layers;
  std::map<std::string, std::vector<double>> samples;
  session.context().set_profiler([&](std::span<const LayerTime> times) {
    for (const LayerTime& time : times) {
      if (!samples.contains(time.name)) layers.push_back(time);
      samples[time.name].push_back(time.milliseconds);
    }
  });
  for (size_t count = 0; count < kMinIterations; ++count) session.enqueue_and_wait();
  session.context().set_profiler(nullptr);
  for (LayerTime& layer : layers) {
    std::ranges::sort(samples[layer.name]);
    layer.milliseconds = percentile(samples[layer.name], 0.5);
  }
  return layers;
}

bool has_given_inputs(const Arguments& arguments) {
  return !arguments.input_paths.empty() || !arguments.named_inputs.empty();
}

/// A model with no profile is built for exactly the shapes that will be timed.
Engine open_for_timing(const Arguments& arguments, Shapes shapes) {
  if (Engine::is_engine_file(arguments.file)) return load_engine(arguments);
  BuildOptions options = build_options(arguments);
  const Network network = Network::from_onnx(arguments.file);
  if (options.profiles.empty()) options.profiles.emplace_back();
  if (options.profiles[0].shapes.empty()) {
    if (has_given_inputs(arguments)) {
      for (const auto& [name, tensor] : read_inputs(arguments, arguments.input_paths, network.input_names()))
        shapes[name] = tensor.shape();
    }
    for (const auto& [name, shape] : shapes) options.profiles[0].shapes[name] = {shape, shape, shape};
  }
  return build(network, options);
}

}  // namespace

int bench_command(const Arguments& arguments) {
  const Shapes shapes = parse_shapes(arguments.shapes);
  const Stopwatch build_watch;
  const Engine engine = open_for_timing(arguments, shapes);
  const double build_s = build_watch.seconds();
  const NamedTensors inputs = has_given_inputs(arguments) ? read_inputs(arguments, arguments.input_paths,
                                                                        names_of(engine, IoMode::input))
                                                          : engine.generate_inputs(shapes, arguments.profile);
  Session session(engine, arguments.profile, inputs);
  const std::vector<LayerTime> layers =
      arguments.times_layers ? time_layers(session) : std::vector<LayerTime>();
  const std::vector<double> times = arguments.times_transfers
                                        ? measure(arguments, [&] { session.context().run(inputs); })
                                        : measure(arguments, [&] { session.enqueue_and_wait(); });
  const double mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  const std::string timed =
      arguments.times_transfers
          ? "wall time of run(), from host inputs to host outputs, one at a time"
          : "wall time of enqueue plus wait, one at a time, with inputs and outputs on the device";
  if (arguments.is_json) {
    Json result = {{"median_ms", percentile(times, 0.5)},
                   {"p99_ms", percentile(times, 0.99)},
                   {"min_ms", times.front()},
                   {"mean_ms", mean_ms},
                   {"throughput_qps", 1000 / mean_ms},
                   {"build_s", build_s},
                   {"iterations", times.size()},
                   {"timed", timed},
                   {"backend", to_string(engine.backend())},
                   {"device", engine.device().name()},
                   {"precision", to_string(engine.precision())},
                   {"shapes", Json::object()}};
    for (const auto& [name, tensor] : inputs) result["shapes"][name] = tensor.shape();
    for (const LayerTime& layer : layers)
      result["layers"].push_back({{"name", layer.name}, {"median_ms", layer.milliseconds}});
    print_result(text_of(result));
    return 0;
  }
  for (const LayerTime& layer : layers) print("{:10.4f} ms  {}", layer.milliseconds, layer.name);
  for (const auto& [name, tensor] : inputs)
    print("input       {} {} {}", name, tensor.type(), tensor.shape());
  print("engine      {} {} on {}, ready in {:.2f} s", engine.backend(), engine.precision(),
        engine.device().name(), build_s);
  print("timed       {}; {} runs", timed, times.size());
  print("latency     median {:.4g} ms, p99 {:.4g} ms, min {:.4g} ms", percentile(times, 0.5),
        percentile(times, 0.99), times.front());
  print("throughput  {:.1f} inferences/s", 1000 / mean_ms);
  return 0;
}

}  // namespace tenon::cli
