#include "cuda/kernels/chain.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"

namespace tenon::cuda {
namespace {

struct ChainLaunch final : native::Launch {
  struct Step {
    std::unique_ptr<native::Launch> launch;
    std::vector<size_t> operands;
  };

  int64_t scratch_bytes() const override {
    int64_t most = 0;
    for (const Step& step : steps) most = std::max(most, step.launch->scratch_bytes());
    return offsets.back() + most;
  }

  void run(const native::Arguments& arguments, native::Stream stream) override {
    auto* scratch = static_cast<std::byte*>(arguments.scratch);
    const size_t own = arguments.operands.size();
    part.scratch = scratch + offsets.back();
    part.row_ends = arguments.row_ends;
    for (const Step& step : steps) {
      part.operands.clear();
      for (const size_t number : step.operands)
        part.operands.push_back(number < own ? arguments.operands[number] : scratch + offsets[number - own]);
      step.launch->run(part, stream);
    }
  }

  std::vector<Step> steps;
  Dims offsets = {0};  ///< Of each temporary, and then of the parts' own scratch.
  native::Arguments part;
};

}  // namespace

std::unique_ptr<native::Launch> Chain::bind(ir::SymbolValues symbols) const {
  auto chain = std::make_unique<ChainLaunch>();
  for (const Part& part : parts_) {
    chain->steps.push_back({part.kernel->bind(symbols), part.operands});
    if (!chain->steps.back().launch) return nullptr;
  }
  for (const native::Operand& temporary : temporaries_) {
    chain->offsets.push_back(
        chain->offsets.back() +
        round_up(byte_size(temporary.type, ir::product(temporary.shape).evaluate(symbols)), 256));
  }
  return chain;
}

std::string Chain::tactic() const {
  std::vector<std::string> names(parts_.size());
  std::transform(parts_.begin(), parts_.end(), names.begin(),
                 [](const Part& part) { return part.kernel->tactic(); });
  return join(names, " + ");
}

std::vector<size_t> operand_range(size_t first, size_t end) {
  std::vector<size_t> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace tenon::cuda
