#pragma once

#include "native/shapes.h"
#include "tenon/build_options.h"

namespace tenon::native {

/// &ShapeRange::min, &ShapeRange::opt or &ShapeRange::max.
using Corner = Dims ShapeRange::*;

struct Point {
  Symbols symbols;             ///< With guesses for those that the profile leaves free.
  std::vector<bool> is_given;  ///< Per symbol.
  bool is_complete = true;     ///< The profile gives every input.
};

/// Throws if the profile's shapes contradict each other there.
Point point_at(const Plan& plan, const Profile& profile, Corner corner);

/// For CompileOptions.
std::vector<Symbols> tuning_points(const Plan& plan, std::span<const Profile> profiles);

}  // namespace tenon::native
