#include <algorithm>

#include "onnx/limits.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

using Data = std::vector<Datum>;

Exprs tensors_of(std::span<const Datum> data) {
  Exprs tensors;
  for (const Datum& datum : data) {
    if (!datum.tensor) {
      fail(Status::not_supported,
           "found a sequence or an empty optional where a branch or loop must give a tensor");
    }
    tensors.push_back(datum.tensor);
  }
  return tensors;
}

bool is_empty_sequence(const Datum& datum) { return datum.sequence && datum.sequence->empty(); }

/// The tensors that carry data through a branch or loop: two for a sequence. An empty sequence has the type
/// and rank of the one at its place in `others`.
Exprs flattened(Region& region, const Data& data, const Data& others) {
  Exprs tensors;
  for (size_t i = 0; i < data.size(); ++i) {
    const Datum& datum = data[i];
    const Datum& other = i < others.size() ? others[i] : datum;
    if (datum.is_sequence() != other.is_sequence() || !(datum.tensor || datum.is_sequence()))
      fail(Status::not_supported, "whether an optional is empty must be known when building");
    if (datum.tensor) {
      tensors.push_back(datum.tensor);
      continue;
    }
    PackedSequence packed;
    if (datum.packed) {
      packed = datum.packed->in(region);
    } else if (!is_empty_sequence(datum)) {
      Exprs elements;
      for (const Expr& element : *datum.sequence) elements.push_back(region.adopt(element));
      packed = PackedSequence::of(elements);
    } else if (other.packed) {
      packed = PackedSequence::empty(region.builder(), other.packed->values.type(), other.packed->rank());
    } else {
      const Expr like =
          is_empty_sequence(other) ? scalar(region.builder(), DataType::float32, 0) : other.sequence->front();
      packed = PackedSequence::empty(region.builder(), like.type(), like.rank());
    }
    tensors.insert(tensors.end(), {packed.values, packed.shapes});
  }
  return tensors;
}

/// The reverse, for tensors that begin with data of the kinds of `models`.
Data unflattened(const Exprs& tensors, const Data& models) {
  Data data;
  for (size_t next = 0; next < tensors.size(); ++next) {
    if (data.size() < models.size() && models[data.size()].is_sequence()) {
      data.emplace_back(PackedSequence{tensors[next], tensors[next + 1]});
      ++next;
    } else {
      data.emplace_back(tensors[next]);
    }
  }
  return data;
}

Results inline_branch(Call& call, bool takes_then) {
  return call.run(call.graph(takes_then ? "then_branch" : "else_branch"), call.region(), {});
}

/// For an If of which only one branch can be built: the other is an error if a run ever takes it.
Results assume_branch(Call& call, bool takes_then, const std::string& reason) {
  const Extent truth = ir::is_equal(call.extent(0), 0);
  call.builder().require(
      takes_then ? 1 - truth : truth,
      format("the inputs choose the {} branch, which cannot run: {}", takes_then ? "else" : "then", reason));
  return inline_branch(call, takes_then);
}

struct Branch {
  Region region;
  Data results;
  std::string failure;  ///< Why it cannot work with these shapes.

  Branch(Call& call, std::string_view name) : region(&call.region()) {
    const Graph& graph = call.graph(name);
    try {
      results = call.run(graph, region, {});
    } catch (const Error& error) {
      if (error.status() != Status::invalid_argument) throw;
      failure = error.what();
    }
  }
};

Results if_else(Call& call) {
  const Expr condition = call[0];
  if (const std::optional<bool> truth = known_truth(condition)) {
    call.mark_structure(call.datum(0));
    return inline_branch(call, *truth);
  }
  Branch yes(call, "then_branch");
  Branch no(call, "else_branch");
  check(yes.failure.empty() || no.failure.empty(), "{}", yes.failure);
  if (!yes.failure.empty()) return assume_branch(call, false, yes.failure);
  if (!no.failure.empty()) return assume_branch(call, true, no.failure);
  for (int i = 0; i < std::min(std::ssize(yes.results), std::ssize(no.results)); ++i) {
    Expr& first = yes.results[i].tensor;
    Expr& second = no.results[i].tensor;
    if (!first || !second || first.rank() == second.rank()) continue;
    if (first.size() == 1 && second.size() == 1) {
      const Shape ones(call.declared_rank(i).value_or(std::max(first.rank(), second.rank())), 1);
      first = first.reshape(ones);
      second = second.reshape(ones);
      continue;
    }
    // PyTorch exports the squeezing of a dynamic extent so.
    return assume_branch(call, call.declared_rank(i) != second.rank(), "its result has another rank");
  }
  const Exprs chosen =
      add_if(call.region(), condition, yes.region, flattened(yes.region, yes.results, no.results), no.region,
             flattened(no.region, no.results, yes.results));
  return unflattened(chosen, yes.results);
}

/// Runs a Loop's body on the iteration number, the condition and the carried values.
Data run_body(Call& call, Region& region, const Expr& number, const Expr& condition, const Data& carried) {
  const Graph& body = call.graph("body");
  Data arguments = {number, condition};
  for (size_t i = 0; i < 2 && i < body.inputs.size(); ++i) {
    const auto& declared = body.inputs[i].shape;
    if (declared) arguments[i] = arguments[i].tensor.reshape(Shape(declared->size(), 1));
  }
  arguments.insert(arguments.end(), carried.begin(), carried.end());
  Data results = call.run(body, region, arguments);
  check(results.size() > carried.size() && results[0].tensor,
        "the body must give a condition and {} carried values", carried.size());
  return results;
}

/// Spelling a loop out keeps the lengths and shapes of its sequences known.
Results unroll_loop(Call& call, Data carried) {
  const int64_t limit = call.fixed(0);
  const ptrdiff_t carried_count = std::ssize(carried);
  std::vector<Exprs> stacks(std::max<ptrdiff_t>(call.output_count() - carried_count, 0));
  for (int64_t number = 0; number < limit; ++number) {
    const Data results = run_body(call, call.region(), scalar(call.builder(), DataType::int64, number),
                                  scalar(call.builder(), DataType::boolean, 1), carried);
    carried.assign(results.begin() + 1, results.begin() + 1 + carried_count);
    const Exprs rows = tensors_of(std::span(results).subspan(1 + carried_count));
    for (size_t i = 0; i < std::min(rows.size(), stacks.size()); ++i) stacks[i].push_back(rows[i]);
  }
  for (const Exprs& rows : stacks) carried.emplace_back(stack(rows, 0));
  return carried;
}

Iteration iteration_from(const Expr& condition, const Exprs& results, size_t carried_count) {
  check(results.size() >= carried_count, "the body gives {} results for {} carried values", results.size(),
        carried_count);
  const auto rows = results.begin() + static_cast<ptrdiff_t>(carried_count);
  return {condition, {results.begin(), rows}, {rows, results.end()}};
}

Results loop(Call& call) {
  Data initial;
  for (int input = 2; input < call.input_count(); ++input) initial.push_back(call.datum(input));
  const ptrdiff_t count = std::ssize(initial);
  Region trial(&call.region());
  Data successors = initial;
  if (std::ranges::any_of(initial, [](const Datum& datum) { return !datum.tensor; })) {
    // A trial of the body shows whether it can end the loop, and what empty sequences get.
    const Data results = run_body(call, trial, trial.parameter(DataType::int64, {}),
                                  scalar(trial.builder(), DataType::boolean, 1), initial);
    const bool runs_out =
        !call.has(1) || (known_truth(call.peek(1)) == true && known_truth(results[0].tensor) == true);
    if (runs_out && call.has(0) && call.is_fixed(0) && call.fixed(0) <= kMaxUnrolled)
      return unroll_loop(call, initial);
    successors.assign(results.begin() + 1, results.begin() + 1 + count);
  }
  const auto body = [&](Region& region, const Expr& number, const Expr& condition, const Exprs& tensors) {
    const Data carried = unflattened(tensors, initial);
    const Data results = run_body(call, region, number, condition, carried);
    return Iteration{results[0].tensor,
                     flattened(region, {results.begin() + 1, results.begin() + 1 + count}, carried),
                     tensors_of(std::span(results).subspan(1 + count))};
  };
  const Expr limit = call.has(0) ? call[0].cast(DataType::int64) : Expr();
  const Exprs tensors = flattened(call.region(), initial, successors);
  return unflattened(add_loop(call.region(), limit, call.optional(1), tensors, body), initial);
}

int64_t listed(const Call& call, std::string_view attribute, size_t index) {
  const Dims values = call.integers(attribute, Dims());
  return index < values.size() ? values[index] : 0;
}

/// `inputs` are the initial states, and then the tensors to scan.
Exprs scan_in(Call& call, Region& outer, const Exprs& inputs) {
  const int64_t scanned_count = call.positive("num_scan_inputs");
  check(scanned_count <= std::ssize(inputs), "num_scan_inputs is {}, but there are {} inputs", scanned_count,
        inputs.size());
  const Exprs states(inputs.begin(), inputs.end() - scanned_count);
  Exprs scanned;
  for (int64_t i = 0; i < scanned_count; ++i) {
    const Expr& input = inputs[states.size() + i];
    const Expr x = input.move_axis(resolve_axis(listed(call, "scan_input_axes", i), input.rank()), 0);
    scanned.push_back(
        listed(call, call.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? x.reversed(0) : x);
    outer.builder().require(ir::is_equal(x.dim(0), scanned[0].dim(0)),
                            "the scanned inputs {} and {} differ in length", {scanned[0].shape(), x.shape()});
  }
  const auto body = [&](Region& region, const Expr& number, const Expr& /*condition*/, const Exprs& carried) {
    Data arguments(carried.begin(), carried.end());
    for (const Expr& x : scanned) arguments.emplace_back(region.adopt(x).take(0, number));
    return iteration_from({}, tensors_of(call.run(call.graph("body"), region, arguments)), carried.size());
  };
  Exprs results =
      add_loop(outer, scalar(outer.builder(), DataType::int64, scanned[0].dim(0)), {}, states, body);
  for (size_t i = 0; states.size() + i < results.size(); ++i) {
    Expr& rows = results[states.size() + i];
    if (listed(call, "scan_output_directions", i) != 0) rows = rows.reversed(0);
    rows = rows.move_axis(0, resolve_axis(listed(call, "scan_output_axes", i), rows.rank()));
  }
  return results;
}

Results scan(Call& call) {
  if (call.opset() >= 9) return scan_in(call, call.region(), call.tensors());
  // Opset 8 scans each row of a batch on its own.
  if (call.has(0))
    fail(Status::not_supported, "sequence_lens is not supported; convert the model to opset 9 or later");
  const auto body = [&](Region& region, const Expr& row, const Expr& /*condition*/,
                        const Exprs& /*carried*/) {
    Exprs inputs;
    for (const Expr& batch : call.tensors(1)) inputs.push_back(region.adopt(batch).take(0, row));
    return Iteration{.rows = scan_in(call, region, inputs)};
  };
  return add_loop(call.region(), scalar(call.builder(), DataType::int64, call.peek(1).dim(0)), {}, {}, body);
}

constexpr Operator kOperators[] = {
    {"If", if_else,
     "If the branches' results differ in rank, the one of the declared rank (or else `then`) must be taken. "
     "Single elements instead take the declared, or else the higher, rank."},
    {"Loop", loop, "Carried values keep their rank."},
    {"Scan", scan, "At opset 8, no `sequence_lens`."},
};

}  // namespace

OperatorFamily control_flow_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
