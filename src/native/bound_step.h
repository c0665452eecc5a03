#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "native/device.h"
#include "native/plan.h"

namespace tenon::native {

/// One per step of a plan.
using Kernels = std::vector<std::shared_ptr<const Kernel>>;

std::vector<KernelSpec> kernel_specs(const Plan& plan);

/// Also for the null address of an empty tensor.
inline void* advanced(const void* address, int64_t bytes) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) + bytes);
}

struct Place {
  int buffer = 0;
  int64_t bytes = 0;  ///< From its start.
};

Place place_of(const View& view, ir::SymbolValues symbols);

/// Where kernels report a bad index.
class Faults {
 public:
  Faults(Device& device, const Plan& plan);

  int32_t* word() const { return static_cast<int32_t*>(word_.get()); }
  bool is_pending() const;
  /// Throws what finished work has left, once.
  void check();

 private:
  const Plan& plan_;
  Memory word_;
};

/// A step at concrete extents.
struct BoundStep {
  int index = 0;
  std::shared_ptr<Launch> launch;  ///< Null if there is nothing to do.
  std::vector<Place> operands;
  std::optional<Place> row_ends;

  /// `addresses` has the start of each buffer.
  void fill(Call& call, std::span<void* const> addresses, void* scratch, const Faults& faults) const;
};

BoundStep bind_step(const Plan& plan, const Kernels& kernels, int index, ir::SymbolValues symbols);

}  // namespace tenon::native
