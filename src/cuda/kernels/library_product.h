#pragma once

#include "cuda/kernels/kernels.h"

/// What cuBLASLt and cuDNN have in common: they fuse a bias, a residual and an activation, and nothing else.
namespace tenon::cuda {

/// Makes a library's kernel for a spec whose tail is empty, a ReLU or (for cuBLASLt) a GELU. Its bias, if
/// any, is read in the output's type from `bias_offset` bytes past the bias's address.
using LibraryFactory = std::function<KernelPointer(const KernelSpec& spec, int64_t bias_offset)>;

/// Adds a tactic in which the library fuses what it can. A pointwise kernel does the rest of the epilogue.
void add_fused_tactic(Tactics& tactics, const std::string& name, const KernelSpec& spec, Toolbox& toolbox,
                      const LibraryFactory& factory);
/// Adds one in which the library only multiplies.
void add_bare_tactic(Tactics& tactics, const std::string& name, const KernelSpec& spec, Toolbox& toolbox,
                     const LibraryFactory& factory);

/// Makes fallbacks of the tactics that take the library's first suggestion.
void keep_first_choices(Tactics& tactics);

/// Libraries want a bias in the output's type and our kernels want float32, so such a bias is packed as both.
/// This gives the offset of the narrow copy, if the spec has one.
std::optional<int64_t> narrow_bias_offset(const KernelSpec& spec);

/// The largest power of two, up to 16, that divides the operand's address.
int address_alignment(const native::Operand& operand, ir::SymbolValues symbols);

/// The most scratch memory that a library may ask for.
inline constexpr int64_t kMaxWorkspaceBytes = 32 << 20;

}  // namespace tenon::cuda
