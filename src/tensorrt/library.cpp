#include "tensorrt/library.h"

#include <filesystem>
#include <set>

#include "base/format.h"
#include "base/os.h"

// The function of this name in a library, with the type that the headers give it.
#define TENON_FUNCTION(library, name) reinterpret_cast<decltype(&(name))>((library).at(#name))

namespace tenon::tensorrt::library {
namespace {

os::Library open_part(const std::string& name) {
  try {
    return os::Library(name);
  } catch (const Error& error) {
    fail(error.status(), "{}: install it, and add its folder to LD_LIBRARY_PATH", error.what());
  }
}

os::Library open_core() {
  os::Library library = open_part(line::libraries().core);
  if (const int32_t found = TENON_FUNCTION(library, getInferLibVersion)(); !line::suits_headers(found)) {
    fail(Status::dependency_missing,
         "{} is release {}, but Tenon was built with the headers of {}; build it with this release's",
         library.name(), line::version_text(found), line::version_text(NV_TENSORRT_VERSION));
  }
  return library;
}

const os::Library& core() {
  static const os::Library library = open_core();
  return library;
}

const os::Library& parser() {
  static const os::Library library = open_part(line::libraries().parser);
  return library;
}

template <class Object>
std::unique_ptr<Object> reporting_to(Errors& errors, void* created, std::string_view doing) {
  std::unique_ptr<Object> object = errors.own(static_cast<Object*>(created), doing);
  object->setErrorRecorder(&errors);
  return object;
}

void register_standard_plugins() {
  const std::string name = line::libraries().plugins;
  if (name.empty()) return;
  try {
    using Initialize = bool(void* logger, const char* plugin_namespace);
    reinterpret_cast<Initialize*>(os::Library(name).at("initLibNvInferPlugins"))(&process_logger(), "");
  } catch (const Error& error) {
    // Most plans need none of them, and NVIDIA packages them apart.
    process_logger().log(nv::ILogger::Severity::kWARNING,
                         format("no standard plugins: {}", error.what()).c_str());
  }
}

void register_plugins_in(const std::string& path) {
  // Older plugins register themselves as their library loads; newer ones wait to be asked.
  const os::Library plugins(path);
  if (plugins.find("getCreators") == nullptr && plugins.find("getPluginCreators") == nullptr) return;
  nv::IPluginRegistry* registry = TENON_FUNCTION(core(), getPluginRegistry)();
  if (registry == nullptr || registry->loadLibrary(path.c_str()) == nullptr) {
    process_logger().log(
        nv::ILogger::Severity::kWARNING,
        format("the registry refused '{}', which is harmless if its plugins registered themselves", path)
            .c_str());
  }
}

}  // namespace

std::string version() { return line::version_text(TENON_FUNCTION(core(), getInferLibVersion)()); }

std::unique_ptr<nv::IBuilder> create_builder(Errors& errors) {
  const auto create = TENON_FUNCTION(core(), createInferBuilder_INTERNAL);
  return reporting_to<nv::IBuilder>(errors, create(&process_logger(), NV_TENSORRT_VERSION),
                                    "create a builder");
}

std::unique_ptr<nv::IRuntime> create_runtime(Errors& errors) {
  const auto create = TENON_FUNCTION(core(), createInferRuntime_INTERNAL);
  return reporting_to<nv::IRuntime>(errors, create(&process_logger(), NV_TENSORRT_VERSION),
                                    "create a runtime");
}

std::unique_ptr<nv::IRefitter> create_refitter(nv::ICudaEngine& engine, Errors& errors) {
  const auto create = TENON_FUNCTION(core(), createInferRefitter_INTERNAL);
  return reporting_to<nv::IRefitter>(errors, create(&engine, &process_logger(), NV_TENSORRT_VERSION),
                                     "create a refitter");
}

std::unique_ptr<nvonnxparser::IParser> create_parser(nv::INetworkDefinition& network, Errors& errors) {
  const auto create = TENON_FUNCTION(parser(), createNvOnnxParser_INTERNAL);
  return errors.own(
      static_cast<nvonnxparser::IParser*>(create(&network, &process_logger(), NV_ONNX_PARSER_VERSION)),
      "create a parser");
}

void* parser_refitter_factory() { return parser().at("createNvOnnxParserRefitter_INTERNAL"); }

void load_plugins(const std::vector<std::string>& paths) {
  static std::once_flag standard;
  std::call_once(standard, register_standard_plugins);
  static std::mutex mutex;
  static std::set<std::string> loaded;
  const std::lock_guard lock(mutex);
  for (const std::string& path : paths) {
    std::error_code error;
    // Also keeps a bare file name from being searched for among the system's libraries.
    const std::string file = std::filesystem::canonical(path, error);
    if (error) fail(Status::not_found, "cannot open the plugin library '{}': {}", path, error.message());
    if (loaded.contains(file)) continue;
    register_plugins_in(file);
    loaded.insert(file);
  }
}

}  // namespace tenon::tensorrt::library
