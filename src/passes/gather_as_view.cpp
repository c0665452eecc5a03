#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// How one axis of the data is read: a slice, which some axes of the output split between them.
struct Walk {
  Extent start;
  Extent step = 1;
  Extent count = 1;
  Axes axes;
};

std::optional<Walk> walk_of(const Affine& index, const Shape& shape, const Extent& extent) {
  Walk walk{index.offset};
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const Extent& stride = index.strides[axis];
    if (stride == 0 || shape[axis] == 1) continue;
    if (walk.axes.empty()) walk.step = stride;
    if (stride != walk.step * walk.count) return std::nullopt;
    walk.count = walk.count * shape[axis];
    walk.axes.insert(walk.axes.begin(), axis);
  }
  const auto [low, high] = extremes(index, shape);
  if (is_less(high, 0) == 1) {
    walk.start = walk.start + extent;
  } else if (is_less(low, 0) != 0) {
    return std::nullopt;
  }
  return walk;
}

Extent stays_inside(const Walk& walk, const Extent& extent) {
  const Extent last = walk.start + walk.step * (walk.count - 1);
  const bool rises = walk.step.bounds().min >= 0;
  return min(is_less(-1, rises ? walk.start : min(walk.start, last)),
             is_less(rises ? last : max(walk.start, last), extent));
}

}  // namespace

Value* gather_as_view(Rewriter& rewriter, Node& node) {
  const auto* gather = node.as<Gather>();
  if (!gather) return nullptr;
  Value* data = node.inputs[0];
  const Shape& shape = node.output()->shape;

  Slice slice;
  Shape counts;
  Axes moving;
  Extent is_inside = 1;
  size_t next_input = 1;
  for (int axis = 0; axis < data->rank(); ++axis) {
    const int source = gather->sources[axis];
    std::optional<Affine> index =
        source < 0 ? affine_of(node.inputs[next_input++]) : Affine{0, Shape(shape.size(), 0)};
    if (!index) return nullptr;
    if (source >= 0) index->strides[source] = 1;
    const std::optional<Walk> walk = walk_of(*index, shape, data->shape[axis]);
    if (!walk) return nullptr;
    is_inside = min(is_inside, stays_inside(*walk, data->shape[axis]));
    slice.starts.push_back(walk->start);
    slice.steps.push_back(walk->step);
    counts.push_back(walk->count);
    moving.insert(moving.end(), walk->axes.begin(), walk->axes.end());
  }

  // The moving axes take the places that they have in the output, in the data's order.
  Axes places = moving;
  std::sort(places.begin(), places.end());
  if (is_inside == 0 || std::adjacent_find(places.begin(), places.end()) != places.end()) return nullptr;
  Shape split(shape.size(), 1);
  Axes order = identity_order(static_cast<int>(shape.size()));
  for (size_t i = 0; i < moving.size(); ++i) {
    split[places[i]] = shape[moving[i]];
    order[moving[i]] = places[i];
  }
  if (is_inside != 1) {
    rewriter.graph().requirements.push_back(
        {max(is_inside, is_equal(product(shape), 0)),
         node.origins.empty() ? "" : node.origins[0],
         "indices are out of range: taking {} elements from {} of the shape {}",
         {counts, slice.starts, data->shape}});
  }
  Value* elements = reshaped(rewriter, sliced(rewriter, data, slice, counts), split);
  return rewriter.broadcast(permuted(rewriter, elements, order), shape);
}

}  // namespace tenon::passes
