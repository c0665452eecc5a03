#include "arguments.h"
#include "console.h"
#include "json.h"
#include "tenon/engine.h"

namespace tenon::cli {
namespace {

/// Opening a device does not prove that its libraries work, so this runs a product and a generated kernel.
Device try_backend(Backend backend, int number) {
  Network network;
  network.add_input("x", DataType::float32, {1, 2})
      .add_weight("w", Tensor::of<float>({2, 2}, {1, 2, 3, 4}))
      .add_node({"Abs", {"x"}, {"magnitude"}})
      .add_node({"MatMul", {"magnitude", "w"}, {"y"}})
      .mark_output("y");
  const Engine engine = build(network, {.backend = backend, .device = backend == Backend::cpu ? 0 : number});
  const NamedTensors outputs = engine.create_context().run({{"x", Tensor::of<float>({1, 2}, {-1, 2})}});
  const std::vector<double> found = to_doubles(outputs.at("y"));
  if (found != std::vector<double>{7, 10})
    fail(Status::runtime_error, "a test model gave {} instead of 7, 10", join(found));
  return engine.device();
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  Json result = {{"version", version()}, {"default_backend", nullptr}};
  std::string text = format("Tenon {}", version());
  for (const Backend backend : {Backend::cpu, Backend::cuda, Backend::tensorrt}) {
    Json& entry = result["backends"][std::string(to_string(backend))];
    try {
      const Device device = try_backend(backend, arguments.device);
      entry = {{"available", true}, {"device", device.name()}, {"versions", Json::object()}};
      text += format("\n{:<9} works: {}", backend, device.name());
      for (const auto& [library, number] : device.versions()) {
        entry["versions"][library] = number;
        text += format("\n{:<9} {} {}", "", library, number);
      }
      if (backend != Backend::tensorrt) result["default_backend"] = to_string(backend);
    } catch (const Error& error) {
      entry = {{"available", false}, {"status", to_string(error.status())}, {"reason", error.what()}};
      text += format("\n{:<9} {}", backend, error.what());
    }
  }
  const bool has_backend = result["default_backend"].is_string();
  if (has_backend) text += "\nA build defaults to " + result["default_backend"].get<std::string>() + ".";
  print_result(arguments.is_json ? text_of(result) : text);
  return has_backend ? 0 : 1;
}

}  // namespace tenon::cli
