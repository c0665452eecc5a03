#include "backend/tensorrt.h"

#include <algorithm>
#include <cstdlib>

#include "base/format.h"
#include "base/os.h"

namespace tenon::backend {
namespace {

std::vector<std::string> wanted_lines() {
  std::vector<std::string> lines = {"tensorrt11", "tensorrt10", "tensorrt8", "tensorrt_rtx"};
  const char* chosen = std::getenv("TENON_TENSORRT_LINE");
  if (chosen == nullptr || *chosen == '\0') return lines;
  if (std::ranges::count(lines, chosen) == 0)
    fail(Status::invalid_argument, "TENON_TENSORRT_LINE is '{}', but must be one of {}", chosen, join(lines));
  return {chosen};
}

const TensorRt& open_first_line() {
  std::vector<std::string> reasons;
  std::vector<std::string> absent_modules;
  for (const std::string& line : wanted_lines()) {
    const std::string module = "libtenon_" + line + ".so";
    if (!os::find_module(module)) {
      absent_modules.push_back(module);
      continue;
    }
    try {
      return *reinterpret_cast<OpenTensorRt*>(os::load_symbol(module, kOpenTensorRt))();
    } catch (const Error& error) {
      if (error.status() != Status::dependency_missing) throw;
      reasons.emplace_back(error.what());
    }
  }
  if (!absent_modules.empty()) {
    reasons.push_back(
        format("Tenon was built without {}: for those, give CMake -DTENON_TENSORRT_HEADERS=FOLDER",
               join(absent_modules)));
  }
  fail(Status::dependency_missing, "the tensorrt back end is unavailable: {}", join(reasons, "; "));
}

}  // namespace

const TensorRt& tensorrt() {
  static const TensorRt& opened = open_first_line();
  return opened;
}

std::string build_plan(const onnx::Model& model, const BuildOptions& options) {
  // Without a driver, a refittable build fails deep inside TensorRT for RTX.
  if (tensorrt().builds_without_gpu() && !options.refittable) return tensorrt().build_plan(model, options);
  std::string plan;
  open_gpu(options.device).as_current([&] { plan = tensorrt().build_plan(model, options); });
  return plan;
}

}  // namespace tenon::backend
