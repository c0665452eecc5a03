#pragma once

#include <map>
#include <vector>

#include "native/bound_step.h"

namespace tenon::native {

/// The work that turns constants into what inference reads, ordered one weight after another.
struct WeightProgram {
  struct Task {
    enum class Kind : uint8_t { upload, step, pack };

    Kind kind = Kind::upload;
    int step = -1;     ///< The step to run, or to pack for.
    size_t input = 0;  ///< The input to pack.
    std::vector<int> reads;
    std::vector<int> writes;
  };

  std::vector<Task> tasks;
  /// Per buffer: the plan's, and then the packed ones. Other phases' buffers have no size here.
  std::vector<int64_t> bytes;
  std::vector<bool> is_kept;                     ///< Inference reads it. The others are temporaries.
  std::map<std::pair<int, size_t>, int> packed;  ///< The buffer that stands in for a step's input.

  /// The tasks, in order, that bring the kept buffers up to date when those marked have changed.
  std::vector<size_t> downstream_of(std::vector<bool> has_changed) const;
};

WeightProgram make_weight_program(const Plan& plan, const Kernels& kernels);

}  // namespace tenon::native
