#include "cuda/kernels/kernels.h"
#include "cuda/tail.h"

namespace tenon::cuda {

KernelPointer plain_matmul_kernel(const KernelSpec& spec, Toolbox& toolbox) {
  constexpr int kTile = 32;
  const ir::Shape& shape = spec.outputs[0].shape;
  const int rank = std::ssize(shape);
  const int right_rank = std::ssize(spec.inputs[1].shape);
  const ir::Extent batches = right_rank == 2 ? 1 : ir::product(std::span(shape).first(rank - 2));
  const ir::Extent height = right_rank == 2 ? ir::product(std::span(shape).first(rank - 1)) : shape[rank - 2];

  SourceWriter writer(spec, toolbox, SourceWriter::Sizes::parameters);
  writer.line("using Real = {};", register_name(sum_type(spec)));
  writer.size_function("height", height);
  writer.size_function("columns", shape.back());
  writer.size_function("depth", spec.inputs[0].shape.back());
  writer.read_function("left", {spec, 0, AxisGroups::trailing(rank, 1)}, 1);
  writer.read_function("right", {spec, 1, AxisGroups::trailing(right_rank, 1)}, 1);
  Tail::of_product(spec).write(writer, 1);
  write_moments(writer, spec);
  writer.include("plain_matmul");
  const ir::Extent tiles = batches * ir::ceil_div(height, kTile) * ir::ceil_div(shape.back(), kTile);
  return writer.finish("plain_matmul", kTile * kTile, tiles * (kTile * kTile));
}

}  // namespace tenon::cuda
