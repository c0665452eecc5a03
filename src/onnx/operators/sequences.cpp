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

/// A position that is known only at run time picks from the elements stacked, so they must share a shape.
Results element_at(Call& call) {
  const Exprs elements = call.sequence(0);
  const auto known = call.builder().known_extents(call.peek(1).value());
  if (!known || !ir::constant_dims(*known)) return stack(elements, 0).take(0, call[1].reshape({}));
  return elements[position_in(call, 1, elements, std::ssize(elements) - 1)];
}

Results insert(Call& call) {
  Exprs elements = call.sequence(0);
  elements.insert(elements.begin() + position_in(call, 2, elements, std::ssize(elements)), call[1]);
  return sequence_of(elements);
}

Results erase(Call& call) {
  Exprs elements = call.sequence(0);
  elements.erase(elements.begin() + position_in(call, 1, elements, std::ssize(elements) - 1));
  return sequence_of(elements);
}

Results split_to_sequence(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), 0);
  if (call.has(1) && call.peek(1).rank() > 0) return sequence_of(split(x, axis, call.sizes(1)));
  const int64_t length = x.fixed_dim(axis);
  const int64_t each = call.has(1) ? call.fixed(1) : 1;
  check(each > 0, "the size of the parts must be positive, but it is {}", each);
  Exprs parts;
  for (int64_t start = 0; start < length && std::ssize(parts) <= kMaxUnrolled;
       start += std::min(each, length - start)) {
    const Expr part = x.slice(axis, start, std::min(each, length - start));
    parts.push_back(call.has(1) || call.flag("keepdims", true) ? part : part.squeeze(axis));
  }
  return sequence_of(parts);
}

Results concat_from_sequence(Call& call) {
  const Exprs elements = call.sequence(0);
  check(!elements.empty(), "the sequence is empty");
  if (call.flag("new_axis")) return stack(elements, call.axis(elements[0].rank() + 1));
  return concat(elements, call.axis(elements[0].rank()));
}

Results map_sequence(Call& call) {
  const size_t length = call.sequence(0).size();
  std::vector<Exprs> outputs(call.output_count());
  for (size_t i = 0; i < length; ++i) {
    std::vector<Datum> arguments;
    for (int input = 0; input < call.input_count(); ++input) {
      const Datum given = call.datum(input);
      check(!given.sequence || given.sequence->size() == length, "the sequences differ in length");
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
    {"SequenceAt", element_at,
     "With a position that is known only at run time, the elements must share a shape."},
    {"SequenceConstruct", [](Call& call) { return sequence_of(call.tensors()); }},
    {"SequenceEmpty", [](Call&) { return sequence_of({}); }},
    {"SequenceErase", erase, "The position must be known at build time."},
    {"SequenceInsert", insert, "The position must be known at build time."},
    {"SequenceLength",
     [](Call& call) -> Results { return scalar(call.builder(), DataType::int64, call.sequence(0).size()); }},
    {"SequenceMap", map_sequence},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

OperatorFamily sequences_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
