#include "backend/load.h"

#include <algorithm>
#include <mutex>

#include "backend/tensorrt.h"
#include "base/format.h"
#include "base/os.h"
#include "cpu/device.h"
#include "native/runtime.h"
#include "onnx/import.h"

namespace tenon::backend {
namespace {

constexpr const char* kCudaModule = "libtenon_cuda.so";

std::shared_ptr<native::Device> open_cuda_device(int ordinal) {
  std::string_view remedy =
      ". It needs the CUDA, cuBLAS, cuDNN and NVRTC libraries, when Tenon is built and when it runs";
  try {
    const auto open =
        reinterpret_cast<native::OpenDevice*>(os::load_symbol(kCudaModule, native::kOpenCudaDevice));
    remedy = "";
    std::shared_ptr<native::Device> device;
    open(ordinal, device);
    return device;
  } catch (const Error& error) {
    if (error.status() != Status::dependency_missing) throw;
    fail(error.status(), "the cuda back end is unavailable: {}{}", error.what(), remedy);
  }
}

GpuSelector cuda_selector(int ordinal) {
  using WithDevice = void(int ordinal, const std::function<void()>& work);
  return std::bind_front(
      reinterpret_cast<WithDevice*>(os::load_symbol(kCudaModule, "tenon_with_cuda_device")), ordinal);
}

struct OpenedGpu {
  std::shared_ptr<Runtime> runtime;
  GpuSelector as_current;
};

/// Engines on one GPU share its library handles.
std::shared_ptr<OpenedGpu> shared_gpu(int number, const Gpu* adopted = nullptr) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<OpenedGpu>> opened;
  const std::lock_guard lock(mutex);
  if (std::shared_ptr<OpenedGpu> gpu = opened[number].lock(); gpu && adopted == nullptr) return gpu;
  const Gpu device = adopted != nullptr ? *adopted : Gpu{open_cuda_device(number), cuda_selector(number)};
  auto gpu = std::make_shared<OpenedGpu>(OpenedGpu{native::create_runtime(device.device), device.as_current});
  opened[number] = gpu;
  return gpu;
}

std::shared_ptr<Runtime> runtime_of(const std::shared_ptr<OpenedGpu>& gpu) {
  return {gpu, gpu->runtime.get()};
}

/// Only an output of the network can be given another format than the linear one.
uint32_t allowed_formats(const onnx::NodeOutput& output) {
  uint32_t formats = 1;
  if (!output.is_graph_output || !output.shape || !output.type || bit_width(*output.type) < 8) return formats;
  using enum TensorFormat;
  for (const TensorFormat format : {chw2, hwc8, chw4, chw16, chw32, dhwc8, cdhw32, hwc, hwc16, dhwc}) {
    if (std::ssize(*output.shape) > layout_of(format).spatial_rank) formats |= 1U << static_cast<int>(format);
  }
  return formats;
}

OnnxLayerOutputTensorMetadata metadata_of(const onnx::NodeOutput& output) {
  OnnxLayerOutputTensorMetadata metadata{
      .line = "native",
      .layer_name = output.node,
      .output_index = output.index,
      .tensor_name = output.tensor,
      .data_type = output.type,
      .location = output.is_shape_tensor && !output.is_execution_tensor ? Location::host : Location::device,
      .allowed_formats = allowed_formats(output),
      .is_shape_tensor = output.is_shape_tensor,
      .is_execution_tensor = output.is_execution_tensor,
      .is_network_output = output.is_graph_output};
  if (output.shape) {
    Dims& dims = metadata.shape.emplace();
    for (const ir::Extent& extent : *output.shape) dims.push_back(extent.constant().value_or(-1));
  } else {
    metadata.diagnostics.emplace_back("shape: the rank is unknown");
  }
  if (!output.type)
    metadata.diagnostics.emplace_back("data_type: it is no tensor, or follows an unsupported node");
  return metadata;
}

}  // namespace

std::shared_ptr<Runtime> open_runtime(Backend backend, int device, int threads) {
  if (threads < 0) fail(Status::invalid_argument, "the number of threads must be 0 or more, not {}", threads);
  if (backend == Backend::cuda) return runtime_of(shared_gpu(device));
  if (backend != Backend::cpu) {
    const TensorRt& library = tensorrt();
    return library.create_runtime(open_gpu(device));
  }
  if (device != 0)
    fail(Status::invalid_argument, "the cpu back end has only device 0, not device {}", device);
  return native::create_runtime(cpu::open_device(threads));
}

Gpu open_gpu(int number) {
  const std::shared_ptr<OpenedGpu> gpu = shared_gpu(number);
  return {{gpu, &gpu->runtime->device()}, gpu->as_current};
}

std::shared_ptr<Runtime> adopt_gpu(int number, std::shared_ptr<native::Device> device,
                                   GpuSelector as_current) {
  const Gpu adopted{std::move(device), std::move(as_current)};
  return runtime_of(shared_gpu(number, &adopted));
}

ParseReport parse(Backend backend, const onnx::Model& model) {
  if (backend == Backend::tensorrt) return tensorrt().parse(model);
  const onnx::ModelReport described = onnx::describe_model(model);
  ParseReport report;
  for (const onnx::NodeOutput& output : described.node_outputs)
    report.layer_outputs.push_back(metadata_of(output));
  for (const onnx::UnsupportedNode& node : described.unsupported) {
    const std::string op_type = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
    report.unsupported_nodes.push_back({node.node, op_type, node.reason});
  }
  return report;
}

}  // namespace tenon::backend
