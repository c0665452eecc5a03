#include <malloc.h>

#include <atomic>
#include <barrier>
#include <cstdlib>
#include <iostream>
#include <random>
#include <thread>

#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE(Soak, Target::cpu, Target::cuda);

/// Exact only with GLIBC_TUNABLES=glibc.malloc.tcache_count=0, since blocks that threads keep count as used.
int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

TEST_P(Soak, EveryAnswerIsOfTheOldWeightsOrTheNewAndMemoryStaysFlat) {
  constexpr int kThreads = 16;
  constexpr int kShapes = 80;  // More than a context keeps.
  constexpr int kRunsPerRefit = 50;
  constexpr int kStages = 10;
  constexpr int kRunsToFillCaches = 1000;
  const char* const requested = std::getenv("TENON_SOAK_RUNS");
  const int64_t runs_per_stage = (requested != nullptr ? std::stoll(requested) : 800) / kThreads / kStages;

  const std::array networks = {mlp_network(1), mlp_network(2)};
  std::array references = {build(networks[0]).create_context(), build(networks[1]).create_context()};
  std::vector<NamedTensors> inputs;
  std::vector<std::array<Tensor, 2>> answers;
  for (int rows = 1; rows <= kShapes; ++rows) {
    const NamedTensors& given = inputs.emplace_back(NamedTensors{{"x", random_floats({rows, 8}, rows)}});
    answers.push_back({references[0].run(given).at("y"), references[1].run(given).at("y")});
  }

  const Engine engine = build(networks[0], {.refittable = true, .mark_debug = {"hidden"}});
  const DebugListener listener(
      [](const DebugTensor& tensor) { EXPECT_EQ(tensor.values().shape(), tensor.shape); });
  std::atomic<int64_t> started = 0;
  std::array<std::atomic<int64_t>, 2> matches{};
  // Measured while all threads wait, so that each has done its share.
  Dims heap;
  heap.reserve(kStages);
  std::barrier stage_end(kThreads, [&]() noexcept { heap.push_back(heap_bytes()); });
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    Context context = engine.create_context();
    Refitter refitter = engine.create_refitter();
    for (int64_t done = 1; done <= kStages * runs_per_stage; ++done) {
      const int64_t run = started++;
      if (run % kRunsPerRefit == 0) {
        refitter.set_weights(networks[run / kRunsPerRefit % 2]);
        refitter.refit();
      }
      switch (random() % 64) {
        case 0: listener.detach(); break;
        case 1: context.set_debug_listener(std::nullopt); break;
        case 2:
        case 3: context.set_debug_listener(listener); break;
        default: break;
      }
      const size_t shape = random() % kShapes;
      const Tensor y = context.run(inputs[shape]).at("y");
      const int weights = are_close(y, answers[shape][0]) ? 0 : 1;
      EXPECT_TRUE(weights == 0 || are_close(y, answers[shape][1])) << "run " << run;
      ++matches[weights];
      if (done % runs_per_stage == 0) stage_end.arrive_and_wait();
    }
  };
  {
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < kThreads; ++seed) threads.emplace_back(work, seed);
  }

  const DebugListenerRuntimeSnapshot heard = listener.runtime_snapshot();
  EXPECT_GT(std::min(matches[0].load(), matches[1].load()), 0);
  EXPECT_EQ(heard.failure_count, 0);
  EXPECT_EQ(heard.attach_count, heard.detach_count);
  if (runs_per_stage < kRunsToFillCaches) return;
  EXPECT_LT(heap.back(), heap.front() + heap.front() / 20);
  std::cout << matches[0] << " and " << matches[1] << " answers of each set of weights, "
            << heard.invocation_count << " tensors heard; heap bytes by stage: " << to_string(heap) << "\n";
}

}  // namespace
}  // namespace tenon
