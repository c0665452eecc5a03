#pragma once

#include "cuda/source_writer.h"

namespace tenon::cuda {

/// The window of a Conv, ConvTranspose or Pool, and the groups of the first two.
const ir::Window& window_of(const ir::Op& op);
int64_t groups_of(const ir::Op& op);
/// Whether each channel is convolved by itself.
bool is_depthwise(const native::KernelSpec& spec);

/// Defines `WindowAxis axis(p, number)` for the spatial axes.
void write_window_axes(SourceWriter& writer, const native::KernelSpec& spec);

}  // namespace tenon::cuda
