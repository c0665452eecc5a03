#include "base/os.h"
#include "console.h"
#include "json.h"
#include "options.h"
#include "session.h"
#include "tenon/tensor_file.h"

namespace tenon::cli {
namespace {

/// Types that NumPy lacks become float32, which holds all their values.
void save_npz(const std::string& path, NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) {
    const DataType type = tensor.type();
    if (type != DataType::bfloat16 && bit_width(type) >= (is_floating(type) ? 16 : 8)) continue;
    print_warning(format("'{}' is saved as float32, since NumPy has no {}", name, type));
    const std::vector<double> values = to_doubles(tensor);
    tensor = Tensor::of(tensor.shape(), std::vector<float>(values.begin(), values.end()));
  }
  save_tensors(path, tensors);
}

void print_summary(const std::string& name, const Tensor& tensor) {
  const TensorStatistics statistics = statistics_of(tensor);
  print("{}: {} {}, min {:.6g}, max {:.6g}, mean {:.6g}, {} NaN, {} infinite", name, tensor.type(),
        tensor.shape(), statistics.min, statistics.max, statistics.mean, statistics.nan_count,
        statistics.infinity_count);
}

}  // namespace

int run_command(const Arguments& arguments) {
  const std::string& target = arguments.output;
  if (target.ends_with(".npy") || target.ends_with(".safetensors") || target.ends_with(".pb")) {
    throw UsageError(format("--outputs takes an .npz file or a folder, not '{}'", target));
  }
  // A path that cannot be written is found before any other file is.
  for (const std::string& path :
       {arguments.report, arguments.debug_outputs, target.ends_with(".npz") ? target : ""}) {
    if (!path.empty()) check_output(path, {arguments.file});
  }
  const Engine engine = open_engine(arguments);
  const bool listens = arguments.debugs_all || !engine.debug_tensors().empty();
  if (!arguments.debug_outputs.empty() && !listens) {
    fail(Status::invalid_argument,
         "no tensor is marked for --debug-outputs; build with --mark-debug T1,T2, or add --debug-all");
  }
  Session session(engine, arguments.profile,
                  read_inputs(arguments, arguments.input_paths, names_of(engine, IoMode::input)));

  NamedTensors heard;
  const DebugListener listener([&](const DebugTensor& tensor) {
    if (!arguments.debug_outputs.empty()) heard[tensor.name] = tensor.values();
  });
  if (listens) session.context().set_debug_listener(listener);
  session.context().set_unfused_tensors_debug_state(arguments.debugs_all);
  session.enqueue_and_wait();
  const DebugListenerRuntimeSnapshot listened = listener.runtime_snapshot();
  if (listened.failure_count > 0)
    fail(Status::runtime_error, "a marked tensor could not be read: {}", listened.to_string());

  const NamedTensors outputs = session.outputs();
  const std::vector<std::string> names = names_of(engine, IoMode::output);
  if (target.empty()) {
    for (const std::string& name : names) print_summary(name, outputs.at(name));
  } else if (target.ends_with(".npz")) {
    save_npz(target, outputs);
  } else {
    save_tensor_folder(target, "output", names, outputs);
  }
  if (!arguments.debug_outputs.empty()) save_npz(arguments.debug_outputs, heard);
  if (!arguments.report.empty()) {
    const Json report = {{"context", json_of(session.context().deployment_snapshot())},
                         {"debug_listener", json_of(listened)}};
    os::write_file(arguments.report, text_of(report) + "\n");
  }
  return 0;
}

}  // namespace tenon::cli
