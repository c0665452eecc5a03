#pragma once

#include "cuda/source_writer.h"

namespace tenon::cuda {

enum class Factors : uint8_t {
  in_memory,          ///< Both are tile descriptors, with K innermost.
  left_in_registers,  ///< The left is four registers, and the right has its columns innermost.
};

/// Defines `name(sums, left, right, adds)`: one asynchronous product of a warpgroup, of 64 rows, `columns`
/// and 32 bytes of depth, in the types of the spec's first two inputs. The instruction lists its registers,
/// so it has to be generated.
void write_warpgroup_product(SourceWriter& writer, std::string_view name, int columns,
                             const native::KernelSpec& spec, Factors factors);

}  // namespace tenon::cuda
