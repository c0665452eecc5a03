#pragma once

#include "backend/tensorrt.h"

namespace tenon::backend {

/// The parts of a file that TensorRT's tools or Ultralytics saved. It views the file's content.
struct PlanFile {
  /// Ultralytics writes a length and that much JSON in front of the plan.
  std::string_view prefix;
  std::string_view plan;

  /// Empty unless the content holds a plan, however damaged.
  static std::optional<PlanFile> find(std::string_view content);

  /// The entries of the prefix. A value that is no string is given as JSON.
  Metadata metadata() const;
  /// The release that built it, as in "1.6.1", if the plan's header says so.
  std::optional<std::string> version() const;
  /// The same as TensorRt::load_plan(), but a failure says what is wrong with the file.
  LoadedPlan load(const BuildOptions& options) const;
};

}  // namespace tenon::backend
