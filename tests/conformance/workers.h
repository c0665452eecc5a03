#pragma once

#include <functional>
#include <vector>

#include "check.h"

namespace tenon::conformance {

/// Calls `work` on 0 to count - 1 in `jobs` child processes, so that a crash or a hang costs one case.
/// `report` hears of each verdict as it comes, in whichever process learnt it. This process must not have
/// started CUDA or any thread. A child that fails on its way out, as a sanitizer makes it do for a leak, adds
/// an outcome.
std::vector<Outcome> run_in_workers(size_t count, int jobs, unsigned timeout_seconds,
                                    const std::function<Verdict(size_t)>& work,
                                    const std::function<void(size_t, const Verdict&)>& report);

}  // namespace tenon::conformance
