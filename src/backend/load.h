#pragma once

#include "backend/backend.h"
#include "tenon/layer_output.h"

namespace tenon::backend {

/// A back end that cannot run here is `dependency_missing`, with what is missing and how to get it.
std::shared_ptr<Runtime> open_runtime(Backend backend, int device, int threads);

/// Runs `work` with a GPU current on the calling thread, and puts the caller's back afterwards.
using GpuSelector = std::function<void(const std::function<void()>& work)>;

/// One of the cuda back end's devices, for a library that makes its own CUDA calls.
struct Gpu {
  std::shared_ptr<native::Device> device;
  GpuSelector as_current;
};

Gpu open_gpu(int number);

/// Makes a device of the caller's the cuda back end's device `number`, for as long as the result is held.
std::shared_ptr<Runtime> adopt_gpu(
    int number, std::shared_ptr<native::Device> device,
    GpuSelector as_current = [](const std::function<void()>& work) { work(); });

struct ParseReport {
  std::vector<OnnxLayerOutputTensorMetadata> layer_outputs;
  std::vector<UnsupportedNode> unsupported_nodes;
};

/// What a back end's parser makes of a model. It needs no device.
ParseReport parse(Backend backend, const onnx::Model& model);

}  // namespace tenon::backend
