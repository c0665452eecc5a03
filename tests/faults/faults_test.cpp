#include <iostream>

#include "api/harness.h"
#include "faults/failing_allocator.h"

namespace tenon::faults {
namespace {

using Call = std::function<void()>;
/// Makes a call with the fault in force, and gives whether it succeeded.
using Attempt = std::function<bool(const Call&)>;

const BuildOptions kOptions{.backend = Backend::cpu, .threads = 1, .refittable = true};

NamedTensors rows(int64_t count) { return {{"x", random_floats({count, 8})}}; }
Tensor answer(const Engine& engine, const NamedTensors& inputs) {
  return engine.create_context().run(inputs).at("y");
}

/// Plays the scenario once for each allocation that its attempt makes, with that one failing.
void fail_each_allocation(bool is_lasting, const std::function<void(const Attempt&)>& scenario) {
  // What is set up once in a process is no leak.
  scenario([](const Call& call) { return call(), true; });
  int64_t count = 0;
  for (bool has_failed = true; has_failed && !testing::Test::HasFailure(); ++count) {
    const int64_t blocks = live_blocks();
    scenario([&](const Call& call) {
      bool has_succeeded = false;
      fail_after(count, is_lasting);
      try {
        call();
        has_succeeded = true;
      } catch (const Error& error) {
        if (error.status() != Status::out_of_memory) throw;
      } catch (const std::bad_alloc&) {
        if (!is_lasting) throw;  // There was memory for an Error.
      }
      has_failed = stop_failing();
      return has_succeeded;
    });
    EXPECT_LE(live_blocks(), blocks) << "allocation " << count;
  }
  EXPECT_GT(count, 1);
  std::cout << "failed " << count - 1 << " allocations in turn\n";
}

/// The parameter says whether memory stays exhausted for the rest of the call.
class Allocations : public testing::TestWithParam<bool> {
  void TearDown() override { stop_failing(); }
};
INSTANTIATE_TEST_SUITE_P(, Allocations, testing::Bool());

TEST_P(Allocations, OfABuild) {
  const Network network = mlp_network();
  const Tensor expected = answer(build(network, kOptions), rows(3));
  fail_each_allocation(GetParam(), [&](const Attempt& attempt) {
    const TimingCache cache;
    std::optional<Engine> engine;
    if (attempt([&] { engine = build(network, kOptions, cache); })) {
      EXPECT_TRUE(are_close(answer(*engine, rows(3)), expected));
    }
  });
}

TEST_P(Allocations, OfAContextAndItsRuns) {
  const std::pair<Network, std::vector<NamedTensors>> models[] = {
      {mlp_network(), {rows(1), rows(2), rows(40)}},
      {case_network("loop-while"), {{{"x", floats({2}, {1, 2})}}}},
      {unary_network("NonZero", {-1}), {{{"x", floats({2}, {1, 0})}}, {{"x", floats({3}, {1, 0, 2})}}}}};
  for (const auto& model : models) {
    const Engine engine = build(model.first, kOptions);
    fail_each_allocation(GetParam(), [&](const Attempt& attempt) {
      std::optional<Context> context;
      attempt([&] {
        context = engine.create_context();
        for (const NamedTensors& inputs : model.second) context->run(inputs);
      });
      if (!context) return;
      for (const NamedTensors& inputs : model.second)
        EXPECT_TRUE(are_close(context->run(inputs).at("y"), answer(engine, inputs)));
    });
  }
}

TEST_P(Allocations, OfARefitLeaveOneSetOfWeightsOrSaySo) {
  const std::array networks = {mlp_network(1), mlp_network(2)};
  const Tensor before = answer(build(networks[0], kOptions), rows(3));
  const Tensor after = answer(build(networks[1], kOptions), rows(3));
  fail_each_allocation(GetParam(), [&](const Attempt& attempt) {
    const Engine engine = build(networks[0], kOptions);
    Context context = engine.create_context();
    Refitter refitter = engine.create_refitter();
    const auto refit = [&] {
      refitter.set_weights(networks[1]);
      refitter.refit();
    };
    const auto expect_one_set = [&] {
      const Tensor y = context.run(rows(3)).at("y");
      EXPECT_TRUE(are_close(y, before) || are_close(y, after));
    };
    if (!attempt(refit)) {
      try {
        expect_one_set();
        refitter.refit();  // With whatever was staged.
        expect_one_set();
      } catch (const Error& error) {
        const bool is_torn = GetParam() && mentions(error.what(), {"could not be undone"});
        EXPECT_TRUE(is_torn || mentions(error.what(), {"nothing was refitted"})) << error.what();
      }
      refit();
    }
    EXPECT_TRUE(are_close(context.run(rows(3)).at("y"), after));
  });
}

/// Not a std::exception, which the library could be counting on.
struct Thrown {};

TEST(Callbacks, EachMayThrowInTurn) {
  const Network network = case_network("loop-while");
  const NamedTensors inputs = {{"x", floats({2}, {1, 2})}};
  const Tensor expected = answer(build(network, kOptions), inputs);
  int count = 0;
  for (int left = -1; left < 0; ++count) {
    left = count;
    const auto step = [&left] {
      if (left-- == 0) throw Thrown();
    };
    const auto again_if_thrown = [](const auto& call) {
      try {
        return call();
      } catch (const Thrown&) {
        return call();
      }
    };
    const int64_t blocks = live_blocks();
    {
      BuildOptions options = kOptions;
      options.progress = [&](std::string_view, size_t, size_t) { step(); };
      options.logger = [&](Severity, std::string_view) { step(); };
      const Engine engine = again_if_thrown([&] { return build(network, options); });
      Buffer output;
      Context context = engine.create_context();
      context.set_profiler([&](std::span<const LayerTime>) { step(); });
      context.set_debug_listener(DebugListener([&](const DebugTensor&) { step(); }));
      context.set_unfused_tensors_debug_state(true);
      context.set_temporary_storage_allocator(
          [&](int64_t bytes) { return step(), engine.device().allocate(bytes); });
      context.set_output_allocator(
          "y", [&](const Dims&, int64_t bytes) { return step(), output = engine.device().allocate(bytes); });
      context.bind("x", inputs.at("x"));
      again_if_thrown([&] { context.enqueue(); });
      EXPECT_TRUE(
          are_close(engine.device().download({DataType::float32, context.shape("y"), output}), expected));
    }
    EXPECT_TRUE(count == 0 || live_blocks() <= blocks) << "call " << count;
  }
  EXPECT_GT(count, 10);
  std::cout << "failed " << count - 1 << " calls in turn\n";
}

}  // namespace
}  // namespace tenon::faults
