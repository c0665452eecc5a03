#pragma once

#include <vector>

#include "cuda/toolbox.h"

namespace tenon::cuda {

/// Several kernels as one, with the tensors between them in scratch memory.
class Chain final : public native::Kernel {
 public:
  struct Part {
    KernelPointer kernel;
    /// Numbers of the chain's own operands; its temporaries are numbered after those.
    std::vector<size_t> operands;
  };

  /// The temporaries are dense.
  Chain(std::vector<Part> parts, std::vector<native::Operand> temporaries)
      : parts_(std::move(parts)), temporaries_(std::move(temporaries)) {}

  /// Null if any part's is.
  std::unique_ptr<native::Launch> bind(ir::SymbolValues symbols) const override;
  std::string tactic() const override;

 private:
  std::vector<Part> parts_;
  std::vector<native::Operand> temporaries_;
};

/// From `first` up to but not including `end`.
std::vector<size_t> operand_range(size_t first, size_t end);

}  // namespace tenon::cuda
