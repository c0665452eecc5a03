// A caller with a CUDA runtime, streams and memory of its own.
#include <cuda_runtime_api.h>

#include <utility>

#include "api/harness.h"

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

namespace tenon {
namespace {

class CudaCaller : public OnEveryBackend {
 protected:
  void SetUp() override {
    OnEveryBackend::SetUp();
    if (IsSkipped()) return;
    ASSERT_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  void TearDown() override {
    if (graph_ != nullptr) cudaGraphExecDestroy(graph_);
    if (stream_ != nullptr) cudaStreamDestroy(stream_);
  }

  void capture(const std::function<void()>& work) {
    cudaGraph_t graph = nullptr;
    ASSERT_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    EXPECT_NO_THROW(work());
    ASSERT_CUDA(cudaStreamEndCapture(stream_, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&graph_, graph, 0));
    ASSERT_CUDA(cudaGraphDestroy(graph));
  }
  Tensor replay(const TensorView& output) {
    EXPECT_EQ(cudaMemsetAsync(output.buffer.data, 0xFF, output.buffer.byte_size, stream_), cudaSuccess);
    EXPECT_EQ(cudaGraphLaunch(graph_, stream_), cudaSuccess);
    return device().download(output, stream_);
  }

  cudaStream_t stream_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, CudaCaller, testing::Values(Target::cuda), target_name);

Tensor cpu_answer(const Network& network, const Tensor& x) {
  return build(network, {.backend = Backend::cpu}).create_context().run({{"x", x}}).at("y");
}

TEST_P(CudaCaller, ACapturedEnqueueFollowsInputsAndRefitsAndOutlivesTrim) {
  const Engine engine = build(mlp_network(1), {.refittable = true});
  Context context = engine.create_context();
  const TensorView x = upload(random_floats({5, 8}));
  const TensorView y = allocate({5, 4});
  context.bind("x", x);
  context.bind("y", y);
  ASSERT_NO_FATAL_FAILURE(capture([&] { context.enqueue(stream_); }));
  EXPECT_TRUE(are_close(replay(y), cpu_answer(mlp_network(1), random_floats({5, 8}))));

  const Tensor next = random_floats({5, 8}, 2);
  device().copy(x.buffer, buffer_of(next), stream_);
  context.run({{"x", random_floats({5000, 8})}});
  context.trim();
  Refitter refitter = engine.create_refitter();
  refitter.set_weights(mlp_network(2));
  refitter.refit();
  EXPECT_TRUE(are_close(replay(y), cpu_answer(mlp_network(2), next)));
}

TEST_P(CudaCaller, RealModelsAreCapturedBeforeAndAfterTheirOwnGraphExists) {
  for (const std::string name : {"bert-dynamo-20", "resnet-torchscript-13"}) {
    const Network network = Network::from_onnx("tests/data/models/" + name + "/model.onnx");
    const Engine engine = build(network, {.precision = Precision::fp16});
    const std::string data = "tests/data/models/" + name + "/test_data_set_1";
    const NamedTensors expected = load_tensor_folder(data, "output", network.output_names());
    for (const int earlier_enqueues : {0, 3}) {
      Context context = engine.create_context();
      for (const auto& [input, tensor] : load_tensor_folder(data, "input", network.input_names()))
        context.bind(input, upload(tensor));
      TensorView last;
      for (const auto& [output, tensor] : expected) context.bind(output, last = allocate(tensor.shape()));
      for (int count = 0; count < earlier_enqueues; ++count) context.enqueue(stream_);
      context.synchronize();
      ASSERT_NO_FATAL_FAILURE(capture([&] { context.enqueue(stream_); }));
      EXPECT_TRUE(are_close(replay(last), expected.rbegin()->second, 2e-2)) << name;
      ASSERT_CUDA(cudaGraphExecDestroy(std::exchange(graph_, nullptr)));
    }
  }
}

TEST_P(CudaCaller, AnEngineThatNeedsTheHostLeavesTheCaptureValid) {
  Context context = build(case_network("nonzero-counts")).create_context();
  context.bind("x", upload(floats({4}, {0, 1, 0, 1})));
  context.bind("y", allocate({1, 4}, DataType::int64));
  capture(
      [&] { EXPECT_TRUE(fails([&] { context.enqueue(stream_); }, Status::not_supported, {"captured"})); });
  context.enqueue(stream_);
  EXPECT_EQ(context.shape("y"), (Dims{1, 2}));
}

TEST_P(CudaCaller, ItsMemoryAndEventAreBorrowed) {
  void* memory = nullptr;
  cudaEvent_t consumed = nullptr;
  ASSERT_CUDA(cudaMalloc(&memory, 8));
  ASSERT_CUDA(cudaEventCreate(&consumed));
  ASSERT_CUDA(cudaMemcpyAsync(memory, Floats{1, -2}.data(), 8, cudaMemcpyDefault, stream_));
  {
    Context context = build(unary_network("Neg", {2})).create_context();
    const TensorView pinned{DataType::float32, {2}, device().allocate_pinned(8)};
    context.bind("x", TensorView{DataType::float32, {2}, {memory, 8}});
    context.bind("y", pinned);
    context.set_input_consumed_event(consumed);
    context.enqueue(stream_);
    EXPECT_EQ(read(context, pinned), (Values{-1, 2}));
  }
  ASSERT_CUDA(cudaEventQuery(consumed));
  ASSERT_CUDA(cudaEventDestroy(consumed));
  ASSERT_CUDA(cudaFree(memory));
}

TEST_P(CudaCaller, ThePersistentCacheLimitSetsL2Aside) {
  ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 0));
  Context context = build(mlp_network()).create_context();
  context.set_persistent_cache_limit(1 << 20);
  const Tensor x = random_floats({4096, 8});
  for (int count = 0; count < 3; ++count)
    EXPECT_TRUE(are_close(context.run({{"x", x}}).at("y"), cpu_answer(mlp_network(), x)));
  size_t bytes = 0;
  ASSERT_CUDA(cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize));
  EXPECT_GE(bytes, 1 << 20);
}

TEST_P(CudaCaller, ItsCurrentDeviceIsUnchanged) {
  int count = 0;
  ASSERT_CUDA(cudaGetDeviceCount(&count));
  if (count < 2) GTEST_SKIP() << "it needs two GPUs";
  ASSERT_CUDA(cudaSetDevice(1));
  build(mlp_network()).create_context().run({{"x", random_floats({2, 8})}});
  int current = 0;
  ASSERT_CUDA(cudaGetDevice(&current));
  EXPECT_EQ(current, 1);
  ASSERT_CUDA(cudaSetDevice(0));
}

}  // namespace
}  // namespace tenon
