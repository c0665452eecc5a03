#include "passes/live_rows.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {
namespace {

/// A key whose mask lies this far below the highest of its sequence gets no weight. So where all keys are
/// masked alike none is hidden, and the sequence is computed in full.
constexpr double kHidingGap = 1e4;
constexpr DataType kIndex = DataType::int32;

/// Where live rows go, computed on the device. Every sequence has at least one.
class Packing {
 public:
  Packing(Builder& builder, const LiveRows& live)
      : builder_(builder), batch_(live.key_mask->shape[0]), length_(live.key_mask->shape[3]) {
    Value* is_live = liveness(live);
    Value* flags = builder.cast(is_live, kIndex);
    Value* counts = builder.reduce(flags, Reduction::sum, {1});
    Value* totals = builder.scan(counts, {Reduction::sum, 0});
    ends = builder.reshape(totals, {batch_});

    // A dead row takes the place of a live one of its own sequence.
    Value* one = builder.scalar(kIndex, 1);
    Value* ordinals = apply(ScalarOp::max, builder.scan(flags, {Reduction::sum, 1}), one);
    places_ = apply(ScalarOp::add, apply(ScalarOp::sub, totals, counts), apply(ScalarOp::sub, ordinals, one));

    // Dead rows all write to the last place, which is free if there is any.
    const Extent rows = batch_ * length_;
    Value* targets = builder.apply(ScalarOp::select, {is_live, places_, builder.scalar(kIndex, -1)});
    Value* sources = builder.scatter(builder.broadcast(builder.scalar(kIndex, 0), {rows}),
                                     in_rows(builder.cast(builder.iota(rows), kIndex)), {targets}, {{-1}});
    sources_ = in_rows(sources);
  }

  Value* packed(Value* x, RowAxes rows) { return moved(x, rows, sources_); }
  Value* unpacked(Value* x, RowAxes rows) { return moved(x, rows, places_); }

  Value* ends = nullptr;

 private:
  Value* apply(ScalarOp op, Value* a, Value* b) { return builder_.apply(op, {a, b}); }
  Value* in_rows(Value* x) { return builder_.reshape(x, {batch_, length_}); }

  Value* liveness(const LiveRows& live) {
    Value* mask = in_rows(live.key_mask);
    Value* gap = apply(ScalarOp::sub, builder_.reduce(mask, Reduction::max, {1}), mask);
    Value* is_dead = apply(ScalarOp::less_equal, builder_.scalar(mask->type, kHidingGap), gap);
    for (Value* weights : live.weights) {
      Value* is_zero = apply(ScalarOp::equal, in_rows(weights), builder_.scalar(weights->type, 0));
      is_dead = apply(ScalarOp::bit_and, is_dead, is_zero);
    }
    for (const Extent& position : live.positions) {
      Value* is_read = apply(ScalarOp::equal, builder_.iota(length_), builder_.from_extents({position}, {}));
      is_dead = apply(ScalarOp::bit_and, is_dead, builder_.apply(ScalarOp::bit_not, {is_read}));
    }
    return builder_.apply(ScalarOp::bit_not, {is_dead});
  }

  /// Row r of the result is row `numbers[r]` of `x`. Other axes that `x` only repeats are not spread out.
  Value* moved(Value* x, RowAxes rows, Value* numbers) {
    Axes order = identity_order(x->rank());
    std::erase_if(order, [&](int axis) { return axis == rows.batch || axis == rows.position; });
    order.insert(order.begin(), {rows.batch, rows.position});
    Value* data = permuted(builder_, unbroadcast(x), order);
    if (data->shape[0] == 1 && data->shape[1] == 1) return x;

    Shape shape = data->shape;
    shape[0] = batch_;
    shape[1] = length_;
    if (data->shape[0] == 1 && batch_ != 1 && data->shape[1] == length_) {
      numbers = apply(ScalarOp::rem, numbers, builder_.cast(builder_.from_extents({length_}, {}), kIndex));
    } else {
      data = builder_.broadcast(data, shape);
    }
    Shape flat(data->shape.begin() + 1, data->shape.end());
    flat[0] = flat[0] * data->shape[0];
    Axes sources = identity_order(x->rank());
    sources.erase(sources.begin());
    sources[0] = -1;
    Shape per_row(shape.size(), 1);
    std::copy_n(shape.begin(), 2, per_row.begin());
    Value* result =
        builder_.gather(reshaped(builder_, data, flat), {builder_.reshape(numbers, per_row)}, sources, shape);
    return builder_.broadcast(permuted(builder_, result, inverse(order)), x->shape);
  }

  Builder& builder_;
  Extent batch_;
  Extent length_;
  Value* places_ = nullptr;   ///< [B, S]: where each row is found once packed.
  Value* sources_ = nullptr;  ///< [B, S]: which row each place holds.
};

/// Moves to the front what the packing follows from, and gives those nodes.
std::unordered_set<const Node*> hoist_masks(Graph& graph, const LiveRows& live) {
  std::unordered_set<const Node*> early{live.key_mask->producer};
  for (const Value* weights : live.weights) early.insert(weights->producer);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!early.contains(node->get())) continue;
    for (const Value* input : (*node)->inputs) early.insert(input->producer);
  }
  std::ranges::stable_partition(graph.nodes, [&](const auto& node) { return early.contains(node.get()); });
  return early;
}

/// Whether a kernel's own idea of rows is the packing's.
bool may_skip_rows(const Node& node, RowAxes rows) {
  const bool is_kernel = node.as<MatMul>() || node.as<Norm>() || node.as<Pointwise>() || node.as<Gather>();
  return is_kernel && rows == RowAxes{} && node.output()->rank() == 3 && is_floating(node.output()->type);
}

}  // namespace

void pack_rows(Graph& graph, const Options& options) {
  if (!options.packs_rows) return;
  sweep(graph, options, {});  // A dead node would seem to read every row.
  const std::optional<LiveRows> live = find_live_rows(graph);
  if (!live) return;

  const std::unordered_set<const Node*> early = hoist_masks(graph, *live);
  std::optional<Packing> packing;
  edit_in_place(graph, [&](Builder& builder, Node& node) {
    if (early.contains(&node)) return;
    if (!packing) {
      builder.set_origin("packing of live rows");
      packing.emplace(builder, *live);
    }
    const auto inside = live->region.find(&node);
    const bool is_inside = inside != live->region.end();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value*& input = node.inputs[i];
      const auto read = live->reads.find({&node, i});
      if (read == live->reads.end() || is_inside == live->region.contains(input->producer)) continue;
      Value* moved =
          is_inside ? packing->packed(input, read->second) : packing->unpacked(input, read->second);
      Node& gather = *chain_of(moved).base->producer;
      if (is_inside && moved != input && may_skip_rows(gather, {})) gather.row_ends = packing->ends;
      input = moved;
    }
    if (!is_inside) return;
    for (const auto& output : node.outputs)
      output->names.clear();  // These are no longer the model's tensors.
    if (!node.as<Attention>() && !may_skip_rows(node, inside->second)) return;
    node.row_ends = packing->ends;
    node.notes.emplace_back("skips padding that no output depends on");
  });
  pick_early(graph, options);
  sweep(graph, options, {share_common_nodes()});
  sweep(graph, options, {fuse_pointwise});
}

}  // namespace tenon::passes
