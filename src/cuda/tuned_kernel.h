#pragma once

#include <vector>

#include "cuda/kernels/kernels.h"

namespace tenon::cuda {

/// How much work a spec is at some extents. Extents of about the same size share a tactic.
double work_size(const KernelSpec& spec, ir::SymbolValues symbols);

/// A spec's best kernel at each of a few sizes. Other extents get the one whose size is nearest.
class TunedKernel final : public native::Kernel {
 public:
  struct Choice {
    double size = 0;
    KernelPointer kernel;
  };

  /// `fallbacks` are tried in order for extents that no choice can run. It requests a kernel if it packs a
  /// bias.
  TunedKernel(KernelSpec spec, std::vector<Choice> choices, std::vector<KernelPointer> fallbacks,
              Toolbox& toolbox);

  std::unique_ptr<native::Launch> bind(ir::SymbolValues symbols) const override;
  std::string tactic() const override;
  std::vector<native::Packing> packings() const override;
  void pack(size_t input, const void* source, void* packed, native::Stream stream) const override;

 private:
  KernelSpec spec_;
  int ordinal_;
  std::vector<Choice> choices_;
  std::vector<KernelPointer> fallbacks_;
  KernelPointer narrow_bias_;
};

}  // namespace tenon::cuda
