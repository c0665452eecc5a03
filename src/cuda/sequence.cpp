#include "cuda/sequence.h"

#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "cuda/generated_kernel.h"

namespace tenon::cuda {
namespace {

std::atomic<bool> has_cache_windows = false;

cudaStreamAttrValue cache_window(native::Stream stream) {
  cudaStreamAttrValue value;
  std::memset(&value, 0, sizeof(value));
  if (has_cache_windows.load(std::memory_order_relaxed)) {
    check(cudaStreamGetAttribute(stream_of(stream), cudaStreamAttributeAccessPolicyWindow, &value),
          "reading a stream's L2 window");
  }
  return value;
}

cudaGraphNode_t last_captured_node(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count),
        "capturing a graph");
  return count == 1 ? nodes[0] : nullptr;
}

// A model's weights outgrow the L2 cache, so each product fetches those of the next one while it runs.
void link_prefetches(std::span<const native::Call> calls) {
  GeneratedLaunch* previous = nullptr;
  for (const native::Call& call : calls) {
    auto* launch = dynamic_cast<GeneratedLaunch*>(call.launch);
    if (launch == nullptr || launch->weight_bytes() == 0) continue;
    if (previous != nullptr) previous->prefetch(call.arguments.operands[1], launch->weight_bytes());
    previous = launch;
  }
}

class GraphSequence final : public native::Sequence {
 public:
  GraphSequence(int ordinal, bool is_reused) : ordinal_(ordinal), is_reused_(is_reused) {}

  void run(std::span<const native::Call> calls, bool has_new_arguments, native::Stream stream) override {
    if (calls.empty()) return;
    const DeviceScope scope(ordinal_);
    const bool is_first = !std::exchange(has_run_, true);
    if (is_first && is_reused_) link_prefetches(calls);
    is_current_ = is_current_ && !has_new_arguments;
    if (!is_reused_ || is_first || is_capturing(stream)) return launch(calls, stream);

    const cudaStreamAttrValue window = cache_window(stream);
    if (window.accessPolicyWindow.base_ptr != window_.base_ptr ||
        window.accessPolicyWindow.num_bytes != window_.num_bytes) {
      executable_.reset();
      is_current_ = false;
    }
    if (!is_current_ && !(executable_ && patch(calls))) {
      // While addresses keep changing under a library's kernel, launching directly beats capturing each time.
      if (executable_ && has_new_arguments && !have_libraries_settled(calls)) return launch(calls, stream);
      record(calls, window);
    }
    is_current_ = true;
    check(cudaGraphLaunch(executable_.get(), stream_of(stream)), "launching a graph");
  }

 private:
  using LibraryCalls = std::vector<std::pair<const native::Launch*, native::Arguments>>;

  struct Recorded {
    native::Arguments arguments;
    const native::Launch* launch = nullptr;
    /// Keeps a launch of a changing sequence alive, so that no other gets its address.
    std::shared_ptr<const native::Launch> owner;
    cudaGraphNode_t node = nullptr;
  };

  static void launch(std::span<const native::Call> calls, native::Stream stream) {
    for (const native::Call& call : calls) call.launch->run(call.arguments, stream);
  }

  void record(std::span<const native::Call> calls, const cudaStreamAttrValue& window) {
    executable_.reset();
    recorded_.clear();
    library_calls_.clear();
    // The caller's stream may be the default one, which cannot be captured.
    const std::shared_ptr<CUstream_st> stream = create_stream();
    window_ = window.accessPolicyWindow;
    if (window_.num_bytes > 0)
      check(cudaStreamSetAttribute(stream.get(), cudaStreamAttributeAccessPolicyWindow, &window),
            "setting an L2 window");
    graph_ = capture(stream.get(), [&] {
      for (const native::Call& call : calls) {
        call.launch->run(call.arguments, stream.get());
        recorded_.push_back({call.arguments, call.launch, call.launch->weak_from_this().lock(),
                             last_captured_node(stream.get())});
      }
    });
    executable_ = instantiate(graph_.get());
  }

  // Whether the calls that cannot be patched are as they were when this was last asked.
  bool have_libraries_settled(std::span<const native::Call> calls) {
    LibraryCalls found;
    for (const native::Call& call : calls) {
      if (dynamic_cast<GeneratedLaunch*>(call.launch) == nullptr)
        found.emplace_back(call.launch, call.arguments);
    }
    return std::exchange(library_calls_, found) == found;
  }

  // Only our own kernels' nodes can be patched.
  bool patch(std::span<const native::Call> calls) {
    if (calls.size() != recorded_.size()) return false;
    for (size_t i = 0; i < calls.size(); ++i) {
      Recorded& recorded = recorded_[i];
      const native::Call& call = calls[i];
      if (recorded.launch == call.launch && recorded.arguments == call.arguments) continue;
      auto* launch = dynamic_cast<GeneratedLaunch*>(call.launch);
      const auto* previous = dynamic_cast<const GeneratedLaunch*>(recorded.launch);
      if (launch == nullptr || previous == nullptr || recorded.node == nullptr) return false;
      if (!launch->can_replace(*previous)) {
        executable_.reset();
        return false;
      }
      launch->update(executable_.get(), recorded.node, call.arguments);
      recorded.arguments = call.arguments;
      recorded.launch = launch;
      recorded.owner = launch->weak_from_this().lock();
    }
    return true;
  }

  int ordinal_;
  bool is_reused_;
  bool has_run_ = false;
  bool is_current_ = false;  ///< The graph holds the calls' present addresses.
  cudaAccessPolicyWindow window_{};
  std::vector<Recorded> recorded_;
  LibraryCalls library_calls_;
  std::shared_ptr<CUgraph_st> graph_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace

std::shared_ptr<CUgraph_st> capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "starting a capture");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "capturing a graph");
  return {graph, cudaGraphDestroy};
}

std::shared_ptr<CUgraphExec_st> instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph), "instantiating a graph");
  return {executable, cudaGraphExecDestroy};
}

bool is_capturing(native::Stream stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream_of(stream), &status), "asking whether a stream is being captured");
  return status != cudaStreamCaptureStatusNone;
}

void expect_cache_windows() { has_cache_windows = true; }

std::unique_ptr<native::Sequence> create_sequence(int ordinal, bool is_reused) {
  return std::make_unique<GraphSequence>(ordinal, is_reused);
}

}  // namespace tenon::cuda
