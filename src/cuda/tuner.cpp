#include "cuda/tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <sstream>

#include "base/format.h"
#include "cuda/access.h"
#include "cuda/stopwatch.h"
#include "cuda/tuned_kernel.h"

namespace tenon::cuda {
namespace {

/// How many of the tactics that have an estimate are timed: at the first tuning point, and at the others.
constexpr size_t kShortlistAtFirstPoint = 10;
constexpr size_t kShortlistElsewhere = 3;

std::string key_of(const KernelSpec& spec, const native::CompileOptions& options) {
  std::string text = format("{} {} {}", ir::describe(spec.op), options.allows_tf32, spec.has_packed_rows);
  for (size_t i = 0; i < spec.inputs.size() + spec.outputs.size(); ++i) {
    const native::Operand& operand = operand_of(spec, i);
    // Hashes too, because two symbols may have one name.
    text += format(" {} {} {}", operand.type, operand.is_weight, operand.offset.hash());
    for (size_t axis = 0; axis < operand.shape.size(); ++axis)
      text += format(" {}:{}", operand.shape[axis].hash(), operand.strides[axis].hash());
  }
  for (const Dims& point : options.tuning_points) text += to_string(point);
  return "tactics/" + digest(text);
}

/// The choice among one spec's tactics.
class Contest {
 public:
  Contest(const KernelSpec& spec, Toolbox& toolbox, Tactics tactics)
      : spec_(spec),
        toolbox_(toolbox),
        key_(key_of(spec, toolbox.options)),
        tactics_(std::move(tactics)),
        kernels_(tactics_.size()) {
    for (const Dims& point : toolbox.options.tuning_points) {
      const Dims shape = ir::evaluate(spec.outputs[0].shape, point);
      const double size = work_size(spec, point);
      const bool is_new = std::none_of(rounds_.begin(), rounds_.end(),
                                       [&](const Round& round) { return round.size == size; });
      if (is_new && std::all_of(shape.begin(), shape.end(), [](int64_t extent) { return extent > 0; }))
        rounds_.push_back({&point, size, {}, tactics_.size() - 1});
    }
  }

  /// The same for specs that are the same work.
  const std::string& key() const { return key_; }

  /// Takes the winners from the cache, if it has them.
  bool recall(const native::KernelCache& cache) {
    const auto saved = cache.find(key_);
    if (saved == cache.end()) return false;
    std::istringstream names(saved->second);
    for (Round& round : rounds_) {
      std::string name;
      names >> name;
      const auto found = std::find_if(tactics_.begin(), tactics_.end(),
                                      [&](const Tactic& tactic) { return tactic.name == name; });
      if (found == tactics_.end()) return false;
      round.winner = found - tactics_.begin();
    }
    return true;
  }

  /// Requests the kernels that are worth timing.
  void enter_contestants() {
    for (Round& round : rounds_) {
      std::vector<std::pair<double, size_t>> estimates;
      std::vector<size_t> others;
      for (size_t i = 0; i < tactics_.size(); ++i) {
        if (!tactics_[i].estimate) {
          others.push_back(i);
        } else if (const double estimate = tactics_[i].estimate(*round.point); std::isfinite(estimate)) {
          estimates.emplace_back(estimate, i);
        }
      }
      std::sort(estimates.begin(), estimates.end());
      estimates.resize(std::min(estimates.size(),
                                &round == &rounds_.front() ? kShortlistAtFirstPoint : kShortlistElsewhere));
      for (const auto& [estimate, i] : estimates) round.contestants.push_back(i);
      round.contestants.insert(round.contestants.end(), others.begin(), others.end());
      for (const size_t i : round.contestants) kernel(i);
    }
  }

  /// Gives the winners' names, for the cache.
  std::string hold(Stopwatch& stopwatch) {
    std::string names;
    for (Round& round : rounds_) {
      double best = INFINITY;
      for (const size_t i : round.contestants) {
        const bool is_plain = i + 1 == tactics_.size();
        if (tactics_[i].is_long_shot && &round != &rounds_.front() && std::isfinite(best)) continue;
        if (is_plain && std::isfinite(best) && !can_plain_kernel_win(spec_)) continue;
        const std::unique_ptr<native::Launch> launch = kernels_[i]->bind(*round.point);
        const double time = launch ? stopwatch.measure(*launch, spec_, *round.point, best) : INFINITY;
        if (time < best) best = time, round.winner = i;
      }
      names += tactics_[round.winner].name + " ";
    }
    return names;
  }

  KernelPointer result() {
    std::vector<TunedKernel::Choice> choices;
    choices.reserve(rounds_.size());
    for (const Round& round : rounds_) choices.push_back({round.size, kernel(round.winner)});
    // A library's first choice covers what ours cannot, and the plain kernel covers everything.
    std::vector<KernelPointer> fallbacks;
    for (size_t i = 0; i < tactics_.size(); ++i) {
      if (tactics_[i].is_fallback || i + 1 == tactics_.size()) fallbacks.push_back(kernel(i));
    }
    return std::make_shared<TunedKernel>(spec_, std::move(choices), std::move(fallbacks), toolbox_);
  }

 private:
  struct Round {
    const Dims* point = nullptr;
    double size = 0;
    std::vector<size_t> contestants;
    size_t winner = 0;
  };

  // Timing it on a large dense product would only make the build slow.
  static bool can_plain_kernel_win(const KernelSpec& spec) {
    if (std::holds_alternative<ir::Attention>(spec.op)) return false;
    const ir::Extent& depth =
        std::holds_alternative<ir::MatMul>(spec.op) ? spec.inputs[0].shape.back() : spec.inputs[1].shape[1];
    return depth.bounds().max <= 2 ||
           (std::holds_alternative<ir::MatMul>(spec.op) && depth.bounds().max <= 64);
  }

  const KernelPointer& kernel(size_t tactic) {
    if (!kernels_[tactic]) kernels_[tactic] = tactics_[tactic].create();
    return kernels_[tactic];
  }

  const KernelSpec& spec_;
  Toolbox& toolbox_;
  std::string key_;
  Tactics tactics_;
  std::vector<KernelPointer> kernels_;
  std::vector<Round> rounds_;
};

}  // namespace

std::vector<KernelPointer> compile_tuned(std::span<const KernelSpec> specs, Toolbox& toolbox,
                                         native::KernelCache& cache) {
  std::vector<KernelPointer> kernels(specs.size());
  std::map<size_t, Contest> contests;
  std::map<std::string, Contest*> undecided;
  for (size_t i = 0; i < specs.size(); ++i) {
    Tactics tactics = tactics_for(specs[i], toolbox);
    if (tactics.size() == 1) {
      kernels[i] = tactics[0].create();
      continue;
    }
    Contest& contest = contests.try_emplace(i, specs[i], toolbox, std::move(tactics)).first->second;
    if (!contest.recall(cache) && undecided.try_emplace(contest.key(), &contest).second)
      contest.enter_contestants();
  }

  if (!undecided.empty()) {
    Stopwatch stopwatch(toolbox);
    toolbox.compiler.load(toolbox.options);
    size_t done = 0;
    for (const auto& [key, contest] : undecided) {
      if (toolbox.options.progress) toolbox.options.progress("timing kernels", done++, undecided.size());
      cache[key] = contest->hold(stopwatch);
    }
  }

  for (auto& [i, contest] : contests) {
    contest.recall(cache);
    kernels[i] = contest.result();
  }
  contests.clear();
  toolbox.compiler.load(toolbox.options);
  toolbox.compiler.save_used();
  return kernels;
}

}  // namespace tenon::cuda
