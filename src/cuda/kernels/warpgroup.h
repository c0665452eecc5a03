#pragma once

#include "cuda/source_writer.h"

namespace tenon::cuda {

enum class Factors : uint8_t {
  in_memory,          ///< Both are tile descriptors, with K innermost.
  left_in_registers,  ///< The left is four registers, and the right has its columns innermost.
};

/// Defines `name(sums, left, right, adds)`: one asynchronous 64 x `columns` x 16 product of a warpgroup. The
/// instruction lists its registers, so it has to be generated.
void write_warpgroup_product(SourceWriter& writer, std::string_view name, int columns, DataType type, Factors factors);

}  // namespace tenon::cuda
