#include <algorithm>
#include <cmath>
#include <limits>

#include "base/format.h"
#include "cpu/chain.h"
#include "cpu/vector/kernels.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kKeyBlock = 96;
/// Up to this many queries would leave most lanes of a panel idle, so each goes alone.
constexpr int64_t kFewQueries = 2;
constexpr int64_t kLongSequence = 384;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Takes one panel of queries through the keys block by block, with a running softmax, so that scores never
/// leave the first cache. Everything is computed transposed, with queries across the vector lanes: K and V
/// are then left factors, which need no packing, and the softmax needs no sum across lanes.
class Attender {
 public:
  Attender(const ir::Attention& op, const Site& site, ir::SymbolValues symbols)
      : pool_(site.pool),
        kernels_(vector_kernels()),
        query_(site.inputs[0]),
        key_(site.inputs[1]),
        value_(site.inputs[2]),
        output_(site.outputs[0]),
        has_mask_(site.inputs.size() > 3),
        mask_(site.inputs.back()),
        scale_(static_cast<float>(op.scale)),
        causal_offset_(op.causal_offset ? op.causal_offset->evaluate(symbols) : key_.shape[2]),
        zeroes_masked_rows_(op.zeroes_masked_rows || key_.shape[2] == 0),
        key_rows_(multiples(kKeyBlock, key_.strides[2])),
        value_rows_(multiples(value_.shape[3], 1)) {
    for (int64_t width = kernels_.lanes; width <= kernels_.panel_width; width += kernels_.lanes) {
      panel_rows_.push_back(multiples(std::max(kKeyBlock, value_.shape[3]), width));
    }
  }

  int64_t scratch_bytes() const { return pool_->size() * workspace_floats() * int64_t{sizeof(float)}; }

  void operator()(const Arguments& arguments) const {
    const int64_t heads = query_.shape[1];
    const int64_t panels = divide_up(query_.shape[2], kernels_.panel_width);
    const int64_t cycles = key_.shape[2] * (key_.shape[3] + value_.shape[3] + 16) *
                           divide_up(std::min(query_.shape[2], kernels_.panel_width), kernels_.lanes) / 2;
    pool_->for_ranges(query_.shape[0] * heads * panels, cycles, [&](int64_t begin, int64_t end, int worker) {
      float* const workspace = static_cast<float*>(arguments.scratch) + worker * workspace_floats();
      for (int64_t task = begin; task < end; ++task) {
        attend(arguments, sequence_at(arguments, task / panels / heads), task / panels % heads,
               task % panels * kernels_.panel_width, workspace);
      }
    });
  }

 private:
  static Dims multiples(int64_t count, int64_t step) {
    Dims result(count);
    for (int64_t i = 0; i < count; ++i) result[i] = i * step;
    return result;
  }

  static float* row_of(void* data, const View& view, int64_t batch, int64_t head, int64_t row) {
    return static_cast<float*>(data) + batch * view.strides[0] + head * view.strides[1] +
           row * view.strides[2];
  }

  int64_t workspace_floats() const {
    return std::max((query_.shape[3] + kKeyBlock + value_.shape[3] + 2) * kernels_.panel_width,
                    round_up(key_.shape[2], 16));
  }

  /// Where the queries and keys of one sequence lie.
  struct Sequence {
    int64_t batch;
    int64_t first_row;
    int64_t queries;
    int64_t keys;
  };

  Sequence sequence_at(const Arguments& arguments, int64_t index) const {
    if (arguments.row_ends == nullptr) return {index, 0, query_.shape[2], key_.shape[2]};
    const int64_t first_row = index == 0 ? 0 : arguments.row_ends[index - 1];
    return {0, first_row, arguments.row_ends[index] - first_row, arguments.row_ends[index] - first_row};
  }

  void attend_alone(const Arguments& arguments, const Sequence& sequence, int64_t head, int64_t row,
                    float* scores) const {
    const auto [batch, first_row, query_count, key_count] = sequence;
    const int64_t key_head = head / (query_.shape[1] / key_.shape[1]);
    const int64_t visible = std::clamp<int64_t>(row + causal_offset_ + 1, 0, key_count);
    float zero = 0;
    const Strided mask =
        has_mask_
            ? Strided{row_of(arguments.operands[3], mask_, batch, head, row) + first_row * mask_.strides[3],
                      0, mask_.strides[3]}
            : Strided{&zero, 0, 0};
    if (visible > 0) kernels_.copy({scores, 0, 1}, mask, 1, visible, sizeof(float));
    kernels_.attend_alone(
        {row_of(arguments.operands[0], query_, batch, head, first_row + row),
         {row_of(arguments.operands[1], key_, batch, key_head, first_row), key_.strides[2], 1},
         {row_of(arguments.operands[2], value_, batch, key_head, first_row), value_.strides[2], 1},
         scores,
         row_of(arguments.operands.back(), output_, batch, head, first_row + row),
         visible,
         query_.shape[3],
         value_.shape[3],
         scale_,
         zeroes_masked_rows_});
  }

  void attend(const Arguments& arguments, const Sequence& sequence, int64_t head, int64_t first,
              float* workspace) const {
    const auto [batch, first_row, query_count, key_count] = sequence;
    const int64_t count = std::min(kernels_.panel_width, query_count - first);
    if (count <= 0) return;
    if (count <= kFewQueries) {
      for (int64_t row = first; row < first + count; ++row)
        attend_alone(arguments, sequence, head, row, workspace);
      return;
    }
    const int64_t width = round_up(count, kernels_.lanes);
    const int64_t depth = query_.shape[3];
    const int64_t key_head = head / (query_.shape[1] / key_.shape[1]);
    const int64_t* const panel_rows = panel_rows_[width / kernels_.lanes - 1].data();

    float* const queries = workspace;
    RunningSoftmax state{.scores = queries + depth * width, .depth = value_.shape[3], .width = width};
    state.sums = state.scores + kKeyBlock * width;
    state.total = state.sums + state.depth * width;
    state.largest = state.total + width;
    std::fill(count < width ? queries : state.sums, state.largest, 0.0F);
    std::fill_n(state.largest, width, -kInfinity);
    kernels_.copy(
        {queries, width, 1},
        {row_of(arguments.operands[0], query_, batch, head, first_row + first), 1, query_.strides[2]}, depth,
        count, sizeof(float));
    kernels_.scale_columns(queries, depth, width, &scale_, 0);

    const int64_t visible = std::min(key_count, first + count + causal_offset_);
    const int64_t block = visible > 0 ? divide_up(visible, divide_up(visible, kKeyBlock)) : 0;
    for (int64_t start = 0; start < visible; start += block) {
      state.keys = std::min(block, visible - start);
      if (has_mask_) {
        float* const mask =
            row_of(arguments.operands[3], mask_, batch, head, first) + (first_row + start) * mask_.strides[3];
        kernels_.copy({state.scores, width, 1}, {mask, mask_.strides[3], mask_.strides[2]}, state.keys, count,
                      sizeof(float));
      }
      const Segment head_size{0, 0, depth};
      kernels_.multiply({.left = row_of(arguments.operands[1], key_, batch, key_head, first_row + start),
                         .left_rows = key_rows_.data(),
                         .left_step = 1,
                         .panel = queries,
                         .segments = &head_size,
                         .segment_count = depth > 0 ? 1 : 0,
                         .out = state.scores,
                         .out_rows = panel_rows,
                         .rows = state.keys,
                         .columns = count,
                         .addend = has_mask_ ? state.scores : nullptr},
                        DataType::float32);
      for (int64_t key = std::max<int64_t>(first + causal_offset_ + 1 - start, 0); key < state.keys; ++key) {
        std::fill_n(state.scores + key * width, std::min(start + key - causal_offset_ - first, count),
                    -kInfinity);
      }
      kernels_.advance_softmax(state);
      const Segment keys{0, 0, state.keys};
      kernels_.multiply({.left = row_of(arguments.operands[2], value_, batch, key_head, first_row + start),
                         .left_rows = value_rows_.data(),
                         .left_step = value_.strides[2],
                         .panel = state.scores,
                         .segments = &keys,
                         .segment_count = 1,
                         .out = state.sums,
                         .out_rows = panel_rows,
                         .rows = state.depth,
                         .columns = count,
                         .addend = state.sums},
                        DataType::float32);
    }

    for (int64_t i = 0; i < count; ++i) {
      state.total[i] = state.total[i] == 0 && zeroes_masked_rows_ ? 0 : 1 / state.total[i];
    }
    kernels_.scale_columns(state.sums, state.depth, width, state.total, 1);
    kernels_.copy(
        {row_of(arguments.operands.back(), output_, batch, head, first_row + first), output_.strides[2], 1},
        {state.sums, 1, width}, count, state.depth, sizeof(float));
  }

  std::shared_ptr<ThreadPool> pool_;
  const VectorKernels& kernels_;
  View query_;
  View key_;
  View value_;
  View output_;
  bool has_mask_;
  View mask_;
  float scale_;
  int64_t causal_offset_;
  bool zeroes_masked_rows_;
  Dims key_rows_;
  Dims value_rows_;
  std::vector<Dims> panel_rows_;  ///< For each width of a panel.
};

/// Every panel of queries reads all of a head's keys and values. They stay in the cache only if the other
/// heads do not lie between them. Sequences still follow each other, as packed rows need.
Chain::Buffer separate_heads(Chain& chain, const Chain::Buffer& input) {
  const Dims& shape = input.view.shape;
  if (input.view.strides[2] == shape[3]) return input;
  const int64_t sequence = shape[2] * shape[3];
  Chain::Buffer copy =
      chain.temporary({DataType::float32, shape, {sequence, shape[0] * sequence, shape[3], 1}});
  chain.add_copy(input, copy);
  return copy;
}

}  // namespace

LaunchPointer bind(const ir::Attention& op, const Site& site, ir::SymbolValues symbols) {
  if (site.inputs[0].type == DataType::float64)
    fail(Status::not_supported, "fused attention takes no float64");
  Chain chain(site);
  Chain::Buffers inputs = chain.inputs_from(0, {});
  if (site.inputs[0].shape[2] >= kLongSequence && site.inputs[1].shape[2] >= kLongSequence) {
    for (const int index : {1, 2}) inputs[index] = separate_heads(chain, inputs[index]);
  }
  for (Chain::Buffer& input : inputs) input = chain.converted(input, DataType::float32);
  chain.add(inputs, chain.result(DataType::float32),
            [&](const Site& step) { return make_launch(Attender(op, step, symbols)); });
  return chain.finish();
}

}  // namespace tenon::cpu
