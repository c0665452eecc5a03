#pragma once

#include <cuda.h>

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "cuda/compiler.h"

namespace tenon::cuda {

using TensorMaps = std::array<CUtensorMap, 3>;

/// How to launch a generated kernel at one set of extents.
struct Geometry {
  int64_t blocks = 1;
  int threads = 1;
  int64_t shared_bytes = 0;
  int cluster = 1;
  /// For kernels that take tensor maps, which hold addresses.
  std::function<TensorMaps(const native::Arguments&)> encode_maps;
  /// The size of input 1, if it is a weight and this kernel can prefetch another's.
  int64_t weight_bytes = 0;
};

/// Empty where the kernel cannot run these extents.
using Planner = std::function<std::optional<Geometry>(ir::SymbolValues)>;

/// A launch of exactly one kernel of ours.
class GeneratedLaunch final : public native::Launch {
 public:
  GeneratedLaunch(std::shared_ptr<const Function> function, Geometry geometry, Dims extents, bool overlaps);

  void run(const native::Arguments& arguments, native::Stream stream) override;
  /// Makes a graph node run this launch with these addresses.
  void update(cudaGraphExec_t graph, cudaGraphNode_t node, const native::Arguments& arguments);

  /// Whether it can take the other's graph node, whose attributes are fixed.
  bool can_replace(const GeneratedLaunch& other) const { return function_ == other.function_; }

  int64_t weight_bytes() const { return geometry_.weight_bytes; }
  /// Has the kernel bring a later kernel's weights into the L2 cache.
  void prefetch(const void* address, int64_t bytes);

 private:
  /// Lays out the Params structure that SourceWriter declares.
  void* parameters(const native::Arguments& arguments);

  std::shared_ptr<const Function> function_;
  Geometry geometry_;
  Dims extents_;
  bool overlaps_;
  const void* upcoming_ = nullptr;
  int64_t upcoming_bytes_ = 0;
  native::Arguments encoded_;
  std::vector<int64_t> words_;
};

class GeneratedKernel final : public native::Kernel {
 public:
  /// `extents` are passed to the kernel. With `overlaps`, it may start before its predecessor ends.
  GeneratedKernel(std::shared_ptr<const Function> function, ir::Shape extents, Planner planner, bool overlaps)
      : function_(std::move(function)),
        extents_(std::move(extents)),
        planner_(std::move(planner)),
        overlaps_(overlaps) {}

  std::unique_ptr<native::Launch> bind(ir::SymbolValues symbols) const override;
  std::string tactic() const override { return function_->name; }

 private:
  std::shared_ptr<const Function> function_;
  ir::Shape extents_;
  Planner planner_;
  bool overlaps_;
};

}  // namespace tenon::cuda
