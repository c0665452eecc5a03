#include "cuda/kernels/cudnn_graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/format.h"
#include "cuda/kernels/library_product.h"

namespace tenon::cuda {
namespace {

constexpr size_t kMaxRememberedProblems = 4096;
constexpr int64_t kMaxConfigurations = 32;

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail(Status::runtime_error, "cuDNN failed: {}", cudnnGetErrorString(status));
}

CudnnDescriptor create(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  check(cudnnBackendCreateDescriptor(type, &descriptor));
  return {descriptor, cudnnBackendDestroyDescriptor};
}

/// Fills in one descriptor.
class Describe {
 public:
  explicit Describe(cudnnBackendDescriptorType_t type) : descriptor_(create(type)) {}

  template <class T>
  Describe& list(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                 const std::vector<T>& values) {
    check(cudnnBackendSetAttribute(descriptor_.get(), name, type, std::ssize(values), values.data()));
    return *this;
  }
  template <class T>
  Describe& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    check(cudnnBackendSetAttribute(descriptor_.get(), name, type, 1, &value));
    return *this;
  }
  Describe& set(cudnnBackendAttributeName_t name, const Dims& values) {
    return list(name, CUDNN_TYPE_INT64, values);
  }
  Describe& set(cudnnBackendAttributeName_t name, const CudnnDescriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
  }

  /// Null if cuDNN does not support what was described.
  CudnnDescriptor if_supported() {
    return cudnnBackendFinalize(descriptor_.get()) == CUDNN_STATUS_SUCCESS ? descriptor_ : nullptr;
  }
  CudnnDescriptor done() {
    check(cudnnBackendFinalize(descriptor_.get()));
    return descriptor_;
  }

 private:
  CudnnDescriptor descriptor_;
};

std::vector<void*> raw(const std::vector<CudnnDescriptor>& descriptors) {
  std::vector<void*> pointers(descriptors.size());
  std::transform(descriptors.begin(), descriptors.end(), pointers.begin(),
                 [](const auto& owner) { return owner.get(); });
  return pointers;
}

template <class T>
std::vector<T> read_list(const CudnnDescriptor& from, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, std::vector<T> room) {
  int64_t count = 0;
  if (cudnnBackendGetAttribute(from.get(), name, type, std::ssize(room), &count, room.data()) !=
      CUDNN_STATUS_SUCCESS)
    count = 0;
  room.resize(std::min<size_t>(count, room.size()));
  return room;
}

cudnnDataType_t library_type(DataType type) {
  return type == DataType::float16    ? CUDNN_DATA_HALF
         : type == DataType::bfloat16 ? CUDNN_DATA_BFLOAT16
                                      : CUDNN_DATA_FLOAT;
}

/// Builds a problem's operation graph. Real tensors are numbered from 0 in the order of Cudnn::run's
/// addresses.
class GraphBuilder {
 public:
  explicit GraphBuilder(const CudnnProblem& problem)
      : problem_(problem), steps_left_(1 + problem.has_residual + problem.has_bias + problem.has_relu) {}

  /// The graph comes last, after the descriptors that it refers to. It is null if cuDNN refuses it.
  std::vector<CudnnDescriptor> build(cudnnHandle_t handle) {
    CudnnDescriptor value = convolve();
    if (problem_.has_residual)
      value = apply(CUDNN_POINTWISE_ADD, value, tensor(problem_.output, 2 + problem_.has_bias));
    if (problem_.has_bias) {
      Dims shape(problem_.output.size(), 1);
      shape[1] = problem_.output[1];
      value = apply(CUDNN_POINTWISE_ADD, value, tensor(shape, 2));
    }
    if (problem_.has_relu) apply(CUDNN_POINTWISE_RELU_FWD, value, nullptr);
    if (!operations_.front()) return {nullptr};
    keep(Describe(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
             .list(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw(operations_))
             .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
             .if_supported());
    return kept_;
  }

 private:
  CudnnDescriptor keep(const CudnnDescriptor& descriptor) { return kept_.emplace_back(descriptor); }

  CudnnDescriptor tensor(const Dims& shape, int64_t id, bool is_virtual = false) {
    Dims strides(shape.size(), 1);
    int64_t stride = shape[1];
    for (size_t axis = shape.size() - 1; axis > 1; --axis)
      strides[axis] = std::exchange(stride, stride * shape[axis]);
    strides[0] = stride;
    return keep(Describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                    .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
                         is_virtual ? CUDNN_DATA_FLOAT : library_type(problem_.type))
                    .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
                    .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
                    .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Dims{id})
                    .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Dims{16})
                    .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
                    .done());
  }

  CudnnDescriptor next_result() {
    --steps_left_;
    return tensor(problem_.output, 2 + problem_.has_bias + problem_.has_residual + steps_left_,
                  steps_left_ > 0);
  }

  CudnnDescriptor convolve() {
    const CudnnDescriptor window =
        keep(Describe(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                 .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                 .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
                 .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Dims{std::ssize(problem_.strides)})
                 .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem_.pads_before)
                 .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem_.pads_after)
                 .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem_.dilations)
                 .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem_.strides)
                 .done());
    // A transposed convolution is the gradient of a convolution with respect to its input.
    const bool back = problem_.is_transposed;
    CudnnDescriptor result = next_result();
    operations_.push_back(keep(Describe(back ? CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
                                             : CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                        tensor(problem_.input, 0))
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                        tensor(problem_.filter, 1))
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                                        result)
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                        window)
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                        CUDNN_TYPE_FLOAT, 1.0F)
                                   .set(back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                                        CUDNN_TYPE_FLOAT, 0.0F)
                                   .if_supported()));
    return result;
  }

  CudnnDescriptor apply(cudnnPointwiseMode_t mode, const CudnnDescriptor& x, const CudnnDescriptor& other) {
    Describe function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    CudnnDescriptor result = next_result();
    Describe operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, keep(function.done()))
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (other) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, other);
    operations_.push_back(keep(operation.done()));
    return result;
  }

  const CudnnProblem& problem_;
  int steps_left_;
  std::vector<CudnnDescriptor> kept_;
  std::vector<CudnnDescriptor> operations_;
};

bool is_usable(const CudnnDescriptor& configuration, const CudnnProblem& problem) {
  const CudnnDescriptor engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  if (read_list(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw({engine}))
          .empty())
    return false;
  for (const auto note : read_list(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                   std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT))) {
    if (note == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return false;
  }
  const bool is_strict = problem.type == DataType::float32 && !problem.allows_tf32;
  for (const auto note :
       read_list(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT))) {
    if (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
        note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
        (is_strict && note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE)) {
      return false;
    }
  }
  return true;
}

// Best last.
std::vector<CudnnDescriptor> configurations_for(const CudnnDescriptor& graph) {
  std::vector<CudnnDescriptor> all;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    const CudnnDescriptor heuristic = Describe(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                          .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                                          .if_supported();
    if (!heuristic) continue;
    std::vector<CudnnDescriptor> found(kMaxConfigurations);
    std::generate(found.begin(), found.end(), [] { return create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR); });
    found.resize(
        read_list(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw(found))
            .size());
    all.insert(all.begin(), found.rbegin(), found.rend());
  }
  return all;
}

}  // namespace

std::shared_ptr<const CudnnPlan> Cudnn::plan(const CudnnProblem& problem, size_t rank) {
  const std::scoped_lock lock(mutex_);
  const CaptureExemption exemption;
  if (!handle_) {
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle));
    handle_ = {handle, cudnnDestroy};
  }
  if (choices_.size() >= kMaxRememberedProblems) choices_.clear();
  Choices& choices = choices_[problem];
  if (choices.graph.empty()) {
    choices.graph = GraphBuilder(problem).build(handle_.get());
    if (choices.graph.back()) choices.untried = configurations_for(choices.graph.back());
  }
  for (; choices.plans.size() <= rank && !choices.untried.empty(); choices.untried.pop_back()) {
    if (!is_usable(choices.untried.back(), problem)) continue;
    const CudnnDescriptor plan = Describe(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                                     .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())
                                     .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choices.untried.back())
                                     .if_supported();
    if (!plan) continue;
    const int64_t bytes =
        read_list(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Dims{0}).at(0);
    const int64_t activation_bytes =
        byte_size(problem.type, element_count(problem.input) + element_count(problem.output));
    if (bytes <= kMaxWorkspaceBytes + activation_bytes)
      choices.plans.push_back(std::make_shared<CudnnPlan>(CudnnPlan{plan, bytes}));
  }
  return rank < choices.plans.size() ? choices.plans[rank] : nullptr;
}

void Cudnn::run(const CudnnPlan& plan, const std::vector<void*>& addresses, void* workspace,
                native::Stream stream) {
  Dims ids(addresses.size());
  std::iota(ids.begin(), ids.end(), 0);
  const CudnnDescriptor pack =
      Describe(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
          .list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .done();
  const std::scoped_lock lock(mutex_);
  check(cudnnSetStream(handle_.get(), stream_of(stream)));
  check(cudnnBackendExecute(handle_.get(), plan.descriptor.get(), pack.get()));
}

}  // namespace tenon::cuda
