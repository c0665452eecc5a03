#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "tenon/tenon.h"
#include "tenon/tenon_c.h"

namespace {

#define ASSERT_OK(call) ASSERT_EQ(call, TENON_OK) << tenon_last_error()

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

void expect_refused(tenon_status found, tenon_status status, std::string_view part) {
  EXPECT_EQ(found, status) << part;
  EXPECT_TRUE(has(tenon_last_error(), part)) << tenon_last_error();
}

template <class T>
struct Owned {
  T* handle = nullptr;
  ~Owned() { tenon_release(handle); }
  operator T*() const { return handle; }
};

using Floats = std::array<float, 2>;
constexpr std::array<int64_t, 2> kShape = {1, 2};

tenon_tensor row(const char* name, Floats& values) {
  return {name, TENON_FLOAT32, 2, kShape.data(), {values.data(), sizeof values, TENON_ON_HOST}};
}

Floats values_of(const tenon_tensor* tensor) { return *static_cast<const Floats*>(tensor->buffer.data); }

/// Counts calls and releases.
struct Counter {
  int calls = 0;
  int releases = 0;
  Floats seen{};

  tenon_user user() {
    return {this, [](void* data) { ++of(data).releases; }};
  }
  static Counter& of(void* data) { return *static_cast<Counter*>(data); }
};

/// y = LeakyRelu(x * w, alpha = 0.5), with w = [2, 3].
class C : public testing::Test {
 protected:
  void add_node(const char* op_type, std::vector<const char*> inputs, const char* output, float alpha = 0) {
    const tenon_attribute attribute{TENON_ATTRIBUTE_NUMBERS,
                                    {"alpha", TENON_FLOAT32, 0, nullptr, {&alpha, 4}}};
    const tenon_node node{op_type, op_type,    inputs.data(),
                          &output, &attribute, static_cast<int32_t>(inputs.size()),
                          1,       alpha != 0};
    ASSERT_OK(tenon_network_add_node(network, &node));
  }

  void SetUp() override {
    const std::array<int64_t, 2> dynamic = {-1, 2};
    Floats w = {2, 3};
    const tenon_tensor input{"x", TENON_FLOAT32, 2, dynamic.data()};
    const tenon_tensor weight = row("w", w);
    ASSERT_OK(tenon_network_create(21, &network.handle));
    ASSERT_OK(tenon_network_add_input(network, &input, nullptr));
    ASSERT_OK(tenon_network_add_weight(network, &weight));
    add_node("Mul", {"x", "w"}, "scaled");
    add_node("LeakyRelu", {"scaled"}, "y", 0.5F);
    ASSERT_OK(tenon_network_mark_output(network, "y"));
    const char* options =
        R"({"backend": "cpu", "refittable": true, "mark_debug": ["scaled"], "metadata": {"k": "v"},
        "profiles": [{"shapes": {"x": {"min": [1, 2], "opt": [1, 2], "max": [7, 2]}}}]})";
    ASSERT_OK(tenon_build(network, options, nullptr, &engine.handle));
    ASSERT_OK(tenon_engine_create_context(engine, nullptr, &context.handle));
  }

  Floats run() {
    Owned<tenon_tensors> outputs;
    EXPECT_EQ(tenon_context_run(context, &input, 1, &outputs.handle), TENON_OK) << tenon_last_error();
    return outputs.handle != nullptr ? values_of(tenon_tensors_items(outputs)) : Floats{};
  }

  static constexpr Floats kExpected = {2, -3};
  Floats x = {1, -2};
  tenon_tensor input = row("x", x);
  Counter counter;
  Owned<tenon_network> network;
  Owned<tenon_engine> engine;
  Owned<tenon_context> context;
};

TEST(CConstants, AreTheNumbersOfTheCppApi) {
  const std::map<std::string, int32_t> types = {
      {"float32", TENON_FLOAT32},   {"float16", TENON_FLOAT16}, {"int8", TENON_INT8},
      {"int32", TENON_INT32},       {"bool", TENON_BOOL},       {"uint8", TENON_UINT8},
      {"bfloat16", TENON_BFLOAT16}, {"int64", TENON_INT64},     {"float64", TENON_FLOAT64}};
  for (const auto& [name, number] : types) {
    int32_t found = -1;
    ASSERT_OK(tenon_data_type_named(name.c_str(), &found));
    EXPECT_EQ(found, number);
  }
  EXPECT_EQ(to_string(tenon::Status{TENON_NOT_IMPLEMENTED}), "not_implemented");
  EXPECT_EQ(tenon_version(), tenon::version());
}

TEST_F(C, RunsAfterItsEngineIsReleased) {
  tenon_release(std::exchange(engine.handle, nullptr));
  EXPECT_EQ(run(), kExpected);
}

TEST_F(C, EnqueuesIntoMemoryThatItKeeps) {
  Floats y{};
  tenon_tensor output = row("y", y);
  tenon_memory* memory = nullptr;
  ASSERT_OK(tenon_memory_adopt(&output.buffer, counter.user(), &memory));
  ASSERT_OK(tenon_memory_buffer(memory, &output.buffer));
  ASSERT_OK(tenon_context_bind(context, &input));
  ASSERT_OK(tenon_context_bind(context, &output));
  tenon_release(memory);
  ASSERT_OK(tenon_context_enqueue(context, nullptr));
  EXPECT_EQ(y, kExpected);
  EXPECT_EQ(counter.releases, 0);
  tenon_release(std::exchange(context.handle, nullptr));
  EXPECT_EQ(counter.releases, 1);
}

TEST_F(C, GivesAllFiveSnapshots) {
  Owned<tenon_report> binding, deployment, listening, refitting, parsed, absent;
  Owned<tenon_refitter> refitter;
  Owned<tenon_debug_listener> listener;
  const auto handler = [](void* data, const tenon_tensor*, const tenon_debug_tensor* source) {
    Owned<tenon_tensors> values;
    const tenon_status status = tenon_debug_tensor_values(source, &values.handle);
    Counter::of(data).seen = values_of(tenon_tensors_items(values));
    return status;
  };
  ASSERT_OK(tenon_debug_listener_create(handler, counter.user(), &listener.handle));
  ASSERT_OK(tenon_context_set_debug_listener(context, listener));
  run();
  EXPECT_EQ(counter.seen, (Floats{2, -6}));

  ASSERT_OK(tenon_engine_binding(engine, "x", 0, &binding.handle));
  ASSERT_OK(tenon_context_deployment_snapshot(context, &deployment.handle));
  ASSERT_OK(tenon_debug_listener_runtime_snapshot(listener, &listening.handle));
  ASSERT_OK(tenon_engine_create_refitter(engine, &refitter.handle));
  ASSERT_OK(tenon_refitter_diagnostic_snapshot(refitter, &refitting.handle));
  ASSERT_OK(tenon_network_layer_output(network, "Mul", 0, nullptr, &parsed.handle));
  ASSERT_OK(tenon_network_layer_output(network, "Mul", 1, nullptr, &absent.handle));
  EXPECT_TRUE(has(tenon_report_json(binding), R"("profile_max_shape":[7,2])"));
  EXPECT_TRUE(has(tenon_report_json(deployment), R"("has_debug_listener":true)"));
  EXPECT_TRUE(has(tenon_report_json(tenon_report_summary(deployment)), R"("tensor_state_count":2)"));
  EXPECT_TRUE(has(tenon_report_json(listening), R"("invocation_count":1)"));
  EXPECT_TRUE(has(tenon_report_json(refitting), R"("all_named_weights":["w"])"));
  EXPECT_TRUE(has(tenon_report_text(parsed), "scaled"));
  EXPECT_EQ(absent.handle, nullptr);
}

TEST_F(C, ABindingCanBeMadeByHand) {
  const char* json = R"({"data_type": "int8", "format": "chw32", "engine_shape": [-1, 3, 8, 8]})";
  const std::array<int64_t, 4> shape = {1, 3, 8, 8};
  int64_t bytes = 0;
  ASSERT_OK(tenon_binding_estimate_byte_size(json, shape.data(), 4, &bytes));
  EXPECT_EQ(bytes, 2048);
}

TEST_F(C, Refits) {
  Floats w = {5, 1};
  const tenon_tensor weight = row("w", w);
  Owned<tenon_refitter> refitter;
  ASSERT_OK(tenon_engine_create_refitter(engine, &refitter.handle));
  ASSERT_OK(tenon_refitter_set_weights(refitter, &weight));
  ASSERT_OK(tenon_refitter_refit(refitter));
  EXPECT_EQ(run(), (Floats{5, -1}));
}

TEST_F(C, BadArgumentsAreNamed) {
  Owned<tenon_engine> other;
  const auto build = [&](const char* options) {
    return tenon_build(network, options, nullptr, &other.handle);
  };
  expect_refused(build("{"), TENON_INVALID_ARGUMENT, "not JSON");
  expect_refused(build(R"({"precison": "fp16"})"), TENON_INVALID_ARGUMENT, "no field 'precison'");
  expect_refused(build(R"({"precision": "half"})"), TENON_INVALID_ARGUMENT, "fp32 tf32 fp16 bf16");
  expect_refused(build(R"({"threads": 4294967297})"), TENON_INVALID_ARGUMENT, "BuildOptions.threads");
  expect_refused(tenon_build(nullptr, nullptr, nullptr, &other.handle), TENON_INVALID_ARGUMENT, "null");
  expect_refused(tenon_engine_load("absent.tenon", nullptr, nullptr, &other.handle), TENON_NOT_FOUND,
                 "absent");
  expect_refused(tenon_engine_create_context(engine, nullptr, nullptr), TENON_INVALID_ARGUMENT, "null");
  expect_refused(tenon_set_logger(network.handle, nullptr), TENON_INVALID_ARGUMENT, "only an engine");
  EXPECT_EQ(other.handle, nullptr);

  Owned<tenon_tensors> outputs;
  const auto run_changed = [&](auto change) {
    tenon_tensor changed = input;
    change(changed);
    return tenon_context_run(context, &changed, 1, &outputs.handle);
  };
  expect_refused(run_changed([](auto& t) { t.buffer.byte_size = 7; }), TENON_BUFFER_TOO_SMALL, "'x'");
  expect_refused(run_changed([](auto& t) { t.buffer.data = nullptr; }), TENON_BUFFER_TOO_SMALL, "'x'");
  expect_refused(run_changed([](auto& t) { t.data_type = 77; }), TENON_INVALID_ARGUMENT, "77");
  expect_refused(run_changed([](auto& t) { t.data_type = TENON_INT32; }), TENON_INVALID_ARGUMENT, "int32");
  expect_refused(run_changed([](auto& t) { t.rank = -1; }), TENON_INVALID_ARGUMENT, "-1");

  int32_t rank = 0;
  expect_refused(tenon_context_shape(context, "y", nullptr, 0, &rank), TENON_BUFFER_TOO_SMALL, "rank 2");
  EXPECT_EQ(rank, 2);
}

TEST_F(C, EachThreadHasItsOwnLastError) {
  expect_refused(tenon_context_unbind(context, "here"), TENON_NOT_FOUND, "here");
  std::thread([&] {
    expect_refused(tenon_context_unbind(context, "yonder"), TENON_NOT_FOUND, "yonder");
  }).join();
  EXPECT_FALSE(has(tenon_last_error(), "yonder"));
}

TEST_F(C, ACallbackCancelsABuildWithItsOwnError) {
  const tenon_hooks hooks{[](void*, const char*, int64_t, int64_t) {
    return tenon_set_last_error(TENON_INVALID_STATE, "enough");
  }};
  Owned<tenon_engine> other;
  expect_refused(tenon_build(network, R"({"backend": "cpu"})", &hooks, &other.handle), TENON_INVALID_STATE,
                 "enough");
}

TEST_F(C, UserDataIsReleasedOnceWhetherKeptOrRefused) {
  const auto profiler = [](void* data, const char* layers) -> tenon_status {
    Counter::of(data).calls += has(layers, "milliseconds");
    return TENON_OK;
  };
  ASSERT_OK(tenon_context_set_profiler(context, profiler, counter.user()));
  run();
  EXPECT_EQ(std::pair(counter.calls, counter.releases), std::pair(1, 0));
  ASSERT_OK(tenon_context_set_profiler(context, nullptr, {}));
  EXPECT_NE(tenon_context_set_profiler(nullptr, profiler, counter.user()), TENON_OK);
  EXPECT_NE(tenon_context_set_output_allocator(context, "absent", nullptr, counter.user()), TENON_OK);
  EXPECT_NE(tenon_logger_create(nullptr, counter.user(), nullptr), TENON_OK);
  EXPECT_EQ(counter.releases, 4);
}

TEST_F(C, AnOutputAllocatorHandsOverItsMemory) {
  const auto allocate = [](void* data, const int64_t*, int32_t, int64_t, tenon_buffer* buffer) {
    const tenon_buffer mine = row("", Counter::of(data).seen).buffer;
    tenon_memory* memory = nullptr;
    tenon_memory_adopt(&mine, Counter::of(data).user(), &memory);
    return tenon_memory_buffer(memory, buffer);
  };
  ASSERT_OK(tenon_context_set_output_allocator(context, "y", allocate, {&counter}));
  ASSERT_OK(tenon_context_bind(context, &input));
  ASSERT_OK(tenon_context_enqueue(context, nullptr));
  EXPECT_EQ(counter.seen, kExpected);
  tenon_release(std::exchange(context.handle, nullptr));
  EXPECT_EQ(counter.releases, 1);
}

TEST_F(C, RunsAnOperatorOfTheCallers) {
  const auto infer = [](void*, const tenon_operands* operands, tenon_tensors* outputs) {
    return tenon_tensors_add(outputs, operands->inputs);
  };
  const auto compute = [](void*, const tenon_operands* operands, tenon_tensors* outputs) {
    const double alpha = *static_cast<const double*>(operands->attributes->value.buffer.data);
    Floats sums = values_of(operands->inputs);
    for (float& sum : sums) sum += static_cast<float>(alpha);
    const tenon_tensor result = row(nullptr, sums);
    return tenon_tensors_add(outputs, &result);
  };
  const tenon_operator definition{"", "AddAlpha", infer, compute};
  ASSERT_OK(tenon_register_operator(&definition, {}));
  add_node("AddAlpha", {"y"}, "z", 10);
  ASSERT_OK(tenon_network_mark_output(network, "z"));
  ASSERT_OK(tenon_network_unmark_output(network, "y"));
  Owned<tenon_engine> extended;
  ASSERT_OK(tenon_build(network, R"({"backend": "cpu"})", nullptr, &extended.handle));
  tenon_release(context.handle);
  ASSERT_OK(tenon_engine_create_context(extended, nullptr, &context.handle));
  EXPECT_EQ(run(), (Floats{12, 7}));
}

}  // namespace
