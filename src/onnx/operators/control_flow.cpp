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
           "a sequence or optional cannot leave a branch or loop that is decided at run time");
    }
    tensors.push_back(datum.tensor);
  }
  return tensors;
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
  Exprs results;
  std::string failure;  ///< Why it cannot work with these shapes.

  Branch(Call& call, std::string_view name) : region(&call.region()) {
    const Graph& graph = call.graph(name);
    try {
      results = tensors_of(call.run(graph, region, {}));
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
    Expr& first = yes.results[i];
    Expr& second = no.results[i];
    if (first.rank() == second.rank()) continue;
    if (first.size() == 1 && second.size() == 1) {
      const Shape ones(call.declared_rank(i).value_or(std::max(first.rank(), second.rank())), 1);
      first = first.reshape(ones);
      second = second.reshape(ones);
      continue;
    }
    // PyTorch exports the squeezing of a dynamic extent so.
    return assume_branch(call, call.declared_rank(i) != second.rank(), "its result has another rank");
  }
  return add_if(call.region(), condition, yes.region, yes.results, no.region, no.results);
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

/// A loop that carries sequences or optionals is spelt out, since they exist only when building.
Results unroll_loop(Call& call, Data carried) {
  const auto holds = [&](const Datum& condition) {
    const std::optional<bool> truth = known_truth(condition.tensor);
    if (!truth)
      fail(Status::not_supported, "a loop over sequences needs a condition that is known when building");
    call.mark_structure(condition);
    return *truth;
  };
  const int64_t limit = call.has(0) ? call.fixed(0) : INT64_MAX;
  const ptrdiff_t carried_count = std::ssize(carried);
  std::vector<Exprs> stacks(std::max<ptrdiff_t>(call.output_count() - carried_count, 0));
  bool goes_on = !call.has(1) || holds(call.datum(1));
  for (int64_t number = 0; goes_on && number < limit; ++number) {
    if (number == kMaxUnrolled)
      fail(Status::not_supported, "a loop over sequences may run at most {} times", kMaxUnrolled);
    const Data results = run_body(call, call.region(), scalar(call.builder(), DataType::int64, number),
                                  scalar(call.builder(), DataType::boolean, 1), carried);
    goes_on = !call.has(1) || holds(results[0]);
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
  if (std::ranges::any_of(initial, [](const Datum& datum) { return !datum.tensor; }))
    return unroll_loop(call, initial);
  const auto body = [&](Region& region, const Expr& number, const Expr& condition, const Exprs& carried) {
    const Data results = run_body(call, region, number, condition, {carried.begin(), carried.end()});
    return iteration_from(results[0].tensor, tensors_of(std::span(results).subspan(1)), carried.size());
  };
  const Expr limit = call.has(0) ? call[0].cast(DataType::int64) : Expr();
  return add_loop(call.region(), limit, call.optional(1), tensors_of(initial), body);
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
    {"Loop", loop,
     "Carried values keep their rank. One that carries a sequence needs a trip count known at build time."},
    {"Scan", scan, "At opset 8, no `sequence_lens`."},
};

}  // namespace

OperatorFamily control_flow_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
