#pragma once

#include <functional>
#include <memory>

#include "cuda/gpu.h"

namespace tenon::cuda {

/// Records what `enqueue` puts on `stream`, which must be idle, as a graph.
std::shared_ptr<CUgraph_st> capture(cudaStream_t stream, const std::function<void()>& enqueue);
std::shared_ptr<CUgraphExec_st> instantiate(cudaGraph_t graph);

bool is_capturing(native::Stream stream);

/// Notes that some stream now has a persisting L2 window, which graphs must then follow.
void expect_cache_windows();

/// Launches directly the first time, so that a shape seen once costs no graph. With `is_reused`, later runs
/// replay a graph, and new addresses are patched into it.
std::unique_ptr<native::Sequence> create_sequence(int ordinal, bool is_reused);

}  // namespace tenon::cuda
