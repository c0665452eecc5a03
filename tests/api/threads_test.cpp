#include <atomic>
#include <latch>
#include <thread>

#include "api/harness.h"

namespace tenon {
namespace {

TENON_SUITE(Threads, Target::cpu, Target::cuda);

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
}

TEST_P(Threads, EachHasAContextAndThenAllShareOne) {
  const Engine engine = build(mlp_network());
  Context shared = engine.create_context();
  std::vector<Tensor> expected(8);
  for (int index = 0; index < 8; ++index)
    expected[index] = shared.run({{"x", random_floats({index + 1, 8})}}).at("y");
  for (const bool shares : {false, true}) {
    on_threads(8, [&](int index) {
      Context context = shares ? shared : engine.create_context();
      for (int round = 0; round < 20; ++round) {
        const int which = (index + round) % 8;
        EXPECT_TRUE(are_close(context.run({{"x", random_floats({which + 1, 8})}}).at("y"), expected[which]));
        EXPECT_TRUE(context.deployment_snapshot().all_input_dimensions_specified);
      }
    });
  }
}

TEST_P(Threads, OneContextOnSeveralStreamsIsOrdered) {
  Context context = build(mlp_network()).create_context();
  const Stream borrowed = device().create_stream();
  const std::array streams = {device().create_stream(), device().create_stream(), Stream(borrowed.handle()),
                              Stream()};
  std::vector<Tensor> expected;
  std::vector<std::pair<TensorView, TensorView>> buffers;
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Tensor x = random_floats({4096, 8}, seed);
    expected.push_back(context.run({{"x", x}}).at("y"));
    buffers.emplace_back(upload(x), allocate({4096, 4}));
  }
  for (size_t index = 0; index < buffers.size(); ++index) {
    context.bind("x", buffers[index].first);
    context.bind("y", buffers[index].second);
    context.enqueue(streams[index % streams.size()]);
  }
  context.synchronize();
  for (size_t index = 0; index < buffers.size(); ++index)
    EXPECT_TRUE(are_close(device().download(buffers[index].second), expected[index]));
}

TEST_P(Threads, CreateRunAndDestroyOnThreeThreads) {
  std::shared_ptr<Context> context;
  on_threads(1, [&](int) {
    context = std::make_shared<Context>(build(unary_network("Neg", {1})).create_context());
  });
  on_threads(1, [&](int) {
    EXPECT_EQ(to_doubles(context->run({{"x", floats({1}, {2})}}).at("y")), Values{-2});
  });
  on_threads(1, [&](int) { context.reset(); });
}

TEST_P(Threads, ALiveRefitGivesTheOldAnswerOrTheNew) {
  const Tensor x = random_floats({5, 8});
  const std::array networks = {mlp_network(1), mlp_network(2)};
  const std::array answers = {build(networks[0]).create_context().run({{"x", x}}).at("y"),
                              build(networks[1]).create_context().run({{"x", x}}).at("y")};
  const Engine engine = build(networks[0], {.refittable = true});
  std::atomic<int> runs = 0;
  std::atomic<bool> is_done = false;
  on_threads(4, [&](int index) {
    if (index == 0) {
      Refitter refitter = engine.create_refitter();
      for (int round = 0; round < 30 || runs < 100; ++round) {
        refitter.set_weights(networks[round % 2]);
        refitter.refit();
      }
      is_done = true;
      return;
    }
    for (Context context = engine.create_context(); !is_done; ++runs) {
      const Tensor y = context.run({{"x", x}}).at("y");
      EXPECT_TRUE(are_close(y, answers[0]) || are_close(y, answers[1]));
    }
  });
}

TEST_P(Threads, AListenerCountsCallsFromSeveralContexts) {
  const Engine engine = build(mlp_network(), {.mark_debug = {"hidden"}});
  std::latch all_inside(3);
  const DebugListener listener([&](const DebugTensor&) { all_inside.arrive_and_wait(); });
  on_threads(3, [&](int) {
    Context context = engine.create_context();
    context.set_debug_listener(listener);
    context.run({{"x", random_floats({1, 8})}});
  });
  const DebugListenerRuntimeSnapshot snapshot = listener.runtime_snapshot();
  EXPECT_EQ(snapshot.invocation_count, 3);
  EXPECT_EQ(snapshot.max_in_flight_callback_count, 3);
  EXPECT_EQ(snapshot.in_flight_callback_count, 0);
  EXPECT_EQ(snapshot.detach_count, 3);
}

TEST_P(Threads, HandlersThatDetachTogetherDoNotWaitForEachOther) {
  const Engine engine = build(mlp_network(), {.mark_debug = {"sum", "hidden"}});
  std::latch both_inside(2);
  const DebugListener listener([&](const DebugTensor&) {
    both_inside.arrive_and_wait();
    listener.detach();
  });
  on_threads(2, [&](int) {
    Context context = engine.create_context();
    context.set_debug_listener(listener);
    context.run({{"x", random_floats({1, 8})}});
  });
  EXPECT_EQ(listener.runtime_snapshot().invocation_count, 2);
}

TEST_P(Threads, DetachWaitsForACallInFlight) {
  Context context = build(mlp_network(), {.mark_debug = {"hidden"}}).create_context();
  std::latch is_inside(1);
  const DebugListener listener([&](const DebugTensor&) {
    is_inside.count_down();
    while (listener.runtime_snapshot().is_attached) std::this_thread::yield();
  });
  context.set_debug_listener(listener);
  const std::jthread runner([&] { context.run({{"x", random_floats({1, 8})}}); });
  is_inside.wait();
  EXPECT_EQ(listener.runtime_snapshot().in_flight_callback_count, 1);
  EXPECT_FALSE(listener.runtime_snapshot().real_callback_runtime());
  listener.detach();
  EXPECT_TRUE(listener.runtime_snapshot().is_real_callback_runtime_proof());
}

TEST_P(Threads, AnEndlessLoopCanBeCancelled) {
  Context context = build(case_network("loop-while")).create_context();
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) context.cancel();
    });
    EXPECT_TRUE(fails(
        [&] {
          context.run({{"x", floats({2}, {-1e30F, 0})}});
        },
        Status::runtime_error, {"cancelled"}));
  }
  EXPECT_GT(statistics_of(context.run({{"x", floats({2}, {1, 2})}}).at("y")).min, 1);
}

}  // namespace
}  // namespace tenon
