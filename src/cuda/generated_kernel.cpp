#include "cuda/generated_kernel.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/format.h"

namespace tenon::cuda {

GeneratedLaunch::GeneratedLaunch(std::shared_ptr<const Function> function, Geometry geometry, Dims extents,
                                 bool overlaps)
    : function_(std::move(function)),
      geometry_(std::move(geometry)),
      extents_(std::move(extents)),
      overlaps_(overlaps) {}

void* GeneratedLaunch::parameters(const native::Arguments& arguments) {
  if (!words_.empty() && arguments == encoded_) return words_.data();
  std::vector<int64_t> words;
  if (geometry_.encode_maps) {
    const TensorMaps maps = geometry_.encode_maps(arguments);
    words.resize(sizeof(maps) / sizeof(int64_t));
    std::memcpy(words.data(), maps.data(), sizeof(maps));
  }
  for (void* operand : arguments.operands) words.push_back(reinterpret_cast<int64_t>(operand));
  words.push_back(reinterpret_cast<int64_t>(arguments.fault));
  words.push_back(arguments.fault_code);
  words.push_back(reinterpret_cast<int64_t>(arguments.row_ends));
  words.push_back(reinterpret_cast<int64_t>(upcoming_));
  words.push_back(upcoming_bytes_);
  words.insert(words.end(), extents_.begin(), extents_.end());
  // The structure is padded to the alignment of a tensor map.
  words.resize(words.size() + 8);
  encoded_ = arguments;
  words_ = std::move(words);
  return words_.data();
}

void GeneratedLaunch::prefetch(const void* address, int64_t bytes) {
  // More would evict what is needed sooner.
  constexpr int64_t kMaxBytes = 12 << 20;
  upcoming_ = address;
  upcoming_bytes_ = std::min(bytes, kMaxBytes);
  words_.clear();
}

void GeneratedLaunch::run(const native::Arguments& arguments, native::Stream stream) {
  std::array<cudaLaunchAttribute, 2> attributes{};
  cudaLaunchConfig_t config{
      dim3(geometry_.blocks), dim3(geometry_.threads), static_cast<size_t>(geometry_.shared_bytes),
      stream_of(stream),      attributes.data(),       0};
  if (overlaps_) {
    cudaLaunchAttribute& attribute = attributes.at(config.numAttrs++);
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
  }
  if (geometry_.cluster > 1) {
    cudaLaunchAttribute& attribute = attributes.at(config.numAttrs++);
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {static_cast<unsigned>(geometry_.cluster), 1, 1};
  }
  void* values = parameters(arguments);
  const cudaError_t result = cudaLaunchKernelExC(&config, function_->kernel, &values);
  if (result != cudaSuccess) check(result, "launching " + function_->name);
}

void GeneratedLaunch::update(cudaGraphExec_t graph, cudaGraphNode_t node,
                             const native::Arguments& arguments) {
  void* values = parameters(arguments);
  const cudaKernelNodeParams description{function_->kernel,
                                         dim3(geometry_.blocks),
                                         dim3(geometry_.threads),
                                         static_cast<unsigned>(geometry_.shared_bytes),
                                         &values,
                                         nullptr};
  check(cudaGraphExecKernelNodeSetParams(graph, node, &description), "giving a graph new addresses");
}

std::unique_ptr<native::Launch> GeneratedKernel::bind(ir::SymbolValues symbols) const {
  std::optional<Geometry> geometry = planner_(symbols);
  if (!geometry) return nullptr;
  if (geometry->blocks > std::numeric_limits<int32_t>::max()) {
    fail(Status::not_supported, "{} would need {} blocks, more than one launch can have", function_->name,
         geometry->blocks);
  }
  return std::make_unique<GeneratedLaunch>(function_, std::move(*geometry), ir::evaluate(extents_, symbols),
                                           overlaps_);
}

}  // namespace tenon::cuda
