#include <algorithm>

#include "onnx/limits.h"
#include "onnx/operators/families.h"
#include "onnx/operators/slicing.h"

namespace tenon::onnx {
namespace {

Results sequence_of(Exprs elements) {
  if (std::ssize(elements) > kMaxUnrolled)
    fail(Status::not_supported, "a sequence may hold at most {} tensors", kMaxUnrolled);
  return {Datum::sequence_of(std::move(elements))};
}

/// Counted from the start. `last` is the highest one allowed, and the default.
int64_t position_in(Call& call, int input, const Exprs& elements, int64_t last) {
  const int64_t given = call.has(input) ? call.fixed(input) : last;
  const int64_t position = given < 0 ? given + std::ssize(elements) : given;
  check(position >= 0 && position <= last, "position {} is outside a sequence of {}", given, elements.size());
  return position;
}

/// Whether the sequence and the position are both known when building, so that nothing is left to run.
bool is_settled(Call& call, int position) {
  return !call.datum(0).packed && (!call.has(position) || call.is_fixed(position));
}

/// `rank` is that of the tensors, for when there are none yet.
PackedSequence packed_input(Call& call, DataType type = DataType::float32, int rank = 0) {
  if (const auto packed = call.datum(0).packed) return *packed;
  const Exprs elements = call.sequence(0);
  return elements.empty() ? PackedSequence::empty(call.builder(), type, rank) : PackedSequence::of(elements);
}

Extent position_in(Call& call, int input, const PackedSequence& elements, const Extent& last) {
  const Extent given = call.has(input) ? call.extent(input) : last;
  const Extent position = call.has(input) ? from_end_if_negative(given, elements.length()) : last;
  call.builder().require(ir::min(ir::is_less(-1, position), ir::is_less(position, last + 1)),
                         "position {} is outside a sequence of {}", {{given}, {elements.length()}});
  return position;
}

Results element_at(Call& call) {
  if (!call.datum(0).packed) {
    const Exprs elements = call.sequence(0);
    if (call.is_fixed(1)) return elements[position_in(call, 1, elements, std::ssize(elements) - 1)];
    // Picking from a stack keeps the shape known, and needs no wait.
    const auto is_alike = [&](const Expr& element) { return element.shape() == elements[0].shape(); };
    if (std::ranges::all_of(elements, is_alike)) return stack(elements, 0).take(0, call[1].reshape({}));
  }
  const PackedSequence elements = packed_input(call);
  return elements.at(position_in(call, 1, elements, elements.length() - 1));
}

Results insert(Call& call) {
  if (!is_settled(call, 2)) {
    const PackedSequence elements = packed_input(call, call.peek(1).type(), call.peek(1).rank());
    return {elements.spliced(position_in(call, 2, elements, elements.length()), 0,
                             PackedSequence::of({call[1]}))};
  }
  Exprs elements = call.sequence(0);
  elements.insert(elements.begin() + position_in(call, 2, elements, std::ssize(elements)), call[1]);
  return sequence_of(elements);
}

Results erase(Call& call) {
  if (!is_settled(call, 1)) {
    const PackedSequence elements = packed_input(call);
    const auto none = PackedSequence::empty(call.builder(), elements.values.type(), elements.rank());
    return {elements.spliced(position_in(call, 1, elements, elements.length() - 1), 1, none)};
  }
  Exprs elements = call.sequence(0);
  elements.erase(elements.begin() + position_in(call, 1, elements, std::ssize(elements) - 1));
  return sequence_of(elements);
}

Results length_of(Call& call) {
  const auto packed = call.datum(0).packed;
  return scalar(call.builder(), DataType::int64, packed ? packed->length() : std::ssize(call.sequence(0)));
}

Results split_by_sizes(Call& call, const Expr& x, int axis) {
  if (call.peek(1).size().constant()) return sequence_of(split(x, axis, call.sizes(1)));
  const Expr lengths = call[1].cast(DataType::int64).flat();
  // A negative size counts as too large, so that it cannot make up for another.
  const Extent total = call.count(where(lengths < 0, x.dim(axis) + 1, lengths).sum({0}), 1);
  call.builder().require(ir::is_equal(total, x.dim(axis)),
                         format("the sizes do not add up to axis {} of {{}}", axis), {x.shape()});
  return {PackedSequence::split(x, axis, lengths)};
}

Results split_to_sequence(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), 0);
  if (call.has(1) && call.peek(1).rank() > 0) return split_by_sizes(call, x, axis);
  const Extent each = call.has(1) ? call.extent(1) : 1;
  call.builder().require(ir::is_less(0, each), "the size of the parts must be positive, but it is {}",
                         {{each}});
  const bool keeps_axis = each != 1 || call.flag("keepdims", true);
  const Extent count = ir::ceil_div(x.dim(axis), ir::max(each, 1));
  if (count.constant().value_or(INT64_MAX) > kMaxUnrolled) {
    const Expr lengths = minimum(x.dim(axis) - iota(call.builder(), count) * each, each);
    const PackedSequence parts = PackedSequence::split(x, axis, lengths);
    return {keeps_axis ? parts : parts.squeezed(axis)};
  }
  Exprs parts;
  for (int64_t i = 0; count != i; ++i) {
    const Expr part = x.slice(axis, each * i, ir::min(each, x.dim(axis) - each * i));
    parts.push_back(keeps_axis ? part : part.squeeze(axis));
  }
  return sequence_of(parts);
}

Results concat_from_sequence(Call& call) {
  const bool stacks = call.flag("new_axis");
  if (const auto packed = call.datum(0).packed) {
    const int axis = call.axis(packed->rank() + (stacks ? 1 : 0));
    return (stacks ? packed->unsqueezed(axis) : *packed).concatenated(axis);
  }
  const Exprs elements = call.sequence(0);
  check(!elements.empty(), "the sequence is empty");
  if (stacks) return stack(elements, call.axis(elements[0].rank() + 1));
  return concat(elements, call.axis(elements[0].rank()));
}

Results map_sequence(Call& call) {
  const size_t length = call.sequence(0).size();
  std::vector<Exprs> outputs(call.output_count());
  for (size_t i = 0; i < length; ++i) {
    std::vector<Datum> arguments;
    for (int input = 0; input < call.input_count(); ++input) {
      const Datum given = call.datum(input);
      check(given.sequence ? given.sequence->size() == length : !given.packed,
            "the sequences differ in length");
      arguments.push_back(given.sequence ? call.region().adopt(given.sequence->at(i)) : given);
    }
    const std::vector<Datum> results = call.run(call.graph("body"), call.region(), arguments);
    for (size_t output = 0; output < outputs.size(); ++output) {
      check(output < results.size() && results[output].tensor, "the body must give {} tensors",
            outputs.size());
      outputs[output].push_back(results[output].tensor);
    }
  }
  Results results;
  for (const Exprs& elements : outputs) results.push_back(Datum::sequence_of(elements));
  return results;
}

Results optional_element(Call& call) {
  check(call.has(0), "the optional is empty");
  return {call.datum(0)};
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", [](Call& call) -> Results { return {call.datum(0)}; }},
    {"OptionalGetElement", optional_element},
    {"OptionalHasElement",
     [](Call& call) -> Results { return scalar(call.builder(), DataType::boolean, call.has(0)); }},
    {"SequenceAt", element_at},
    {"SequenceConstruct", [](Call& call) { return sequence_of(call.tensors()); }},
    {"SequenceEmpty", [](Call&) { return sequence_of({}); }},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", length_of},
    {"SequenceMap", map_sequence, "The length must be known at build time."},
    {"SplitToSequence", split_to_sequence,
     "`keepdims` also applies if `split` is the number 1, as in ONNX Runtime: PyTorch exports `unbind` so."},
};

}  // namespace

OperatorFamily sequences_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
