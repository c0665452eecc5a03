#pragma once

#include "cuda/source_writer.h"

/// What the attention kernels share.
namespace tenon::cuda {

/// The head size of Q, K, V or the output.
int64_t last_extent(const native::Operand& operand);
/// Whether each row can move in aligned vectors of `width` elements.
bool has_aligned_rows(const native::Operand& operand, int width);
ir::Extent block_count(const native::KernelSpec& spec, int block_queries);
/// Writes what device/attention.cuh needs, and that file.
void write_attention_problem(SourceWriter& writer, const native::KernelSpec& spec);

/// Whether the rows of Q, K and V move in pieces of 16 bytes.
bool has_aligned_factors(const native::KernelSpec& spec);

}  // namespace tenon::cuda
