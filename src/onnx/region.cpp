#include "onnx/region.h"

#include <algorithm>
#include <limits>

namespace tenon::onnx {
namespace {

using TypesAndShapes = std::vector<std::pair<DataType, Shape>>;

/// The node's outputs, standing for the same ONNX types as `models`.
Exprs outputs_of(ir::Builder& builder, const ir::Node& node, const Exprs& models) {
  Exprs outputs;
  for (size_t i = 0; i < models.size(); ++i) {
    outputs.push_back(Expr(builder, node.output(i)).standing_for(models[i].onnx_type()));
  }
  return outputs;
}

void check_alike(const Expr& a, const Expr& b, std::string_view what) {
  if (a.type() != b.type() || a.rank() != b.rank()) {
    fail(Status::not_supported, "{} must agree in type and rank, but they are {} {} and {} {}", what,
         a.type(), a.shape(), b.type(), b.shape());
  }
}

/// Which extents of each carried value change between iterations.
using Changes = std::vector<std::vector<bool>>;

Shape shape_with_changes(ir::Builder& builder, Shape shape, const std::vector<bool>& changes) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (changes[axis]) shape[axis] = builder.new_symbol("carried");
  }
  return shape;
}

bool note_changes(const Exprs& before, const Exprs& after, Changes& changes) {
  check(before.size() == after.size(), "the body gives {} carried values for {}", after.size(),
        before.size());
  bool found_more = false;
  for (size_t i = 0; i < before.size(); ++i) {
    check_alike(before[i], after[i], "a carried value and its successor");
    for (int axis = 0; axis < before[i].rank(); ++axis) {
      if (changes[i][axis] || before[i].dim(axis) == after[i].dim(axis)) continue;
      changes[i][axis] = found_more = true;
    }
  }
  return found_more;
}

/// A row's extents that only the body knows become fresh symbols.
Shape stack_shape(ir::Builder& builder, const Extent& count, const Expr& row, int first_inner_symbol) {
  Shape shape = {count};
  for (const Extent& extent : row.shape()) {
    const std::vector<int> symbols = extent.symbols();
    shape.push_back(symbols.empty() || symbols.back() < first_inner_symbol ? extent
                                                                           : builder.new_symbol("row"));
  }
  return shape;
}

}  // namespace

Region::Region(Region* outer) : outer_(outer) {
  graph_->symbols = outer->graph_->symbols;
  graph_->is_subgraph = true;
  set_origin(outer->origin_, outer->is_pinned_fp32_);
}

void Region::set_origin(const std::string& node, bool is_pinned_fp32) {
  origin_ = node;
  is_pinned_fp32_ = is_pinned_fp32;
  builder_.set_origin(node, is_pinned_fp32);
}

Expr Region::parameter(DataType type, const Shape& shape) {
  return {builder_, builder_.input({}, type, shape)};
}

Expr Region::adopt(const Expr& tensor) {
  if (!tensor || &tensor.builder() == &builder_) return tensor;
  ir::Value* outer = outer_->adopt(tensor).value();
  ir::Value*& inner = adopted_[outer];
  if (inner == nullptr) inner = copy_or_capture(outer);
  return Expr(builder_, inner).standing_for(tensor.onnx_type());
}

// Constants and shape arithmetic are repeated inside, where they can be folded and packed.
ir::Value* Region::copy_or_capture(ir::Value* outer) {
  if (const auto* weight = outer->producer->as<ir::Constant>()) {
    return builder_.constant(weight->value, weight->weight_name, weight->is_refittable);
  }
  const std::optional<Dims> dims = ir::constant_dims(outer->shape);
  if (const auto elements = outer_->builder_.known_extents(outer); elements && dims) {
    return Expr(builder_, builder_.from_extents(*elements, *dims)).cast(outer->type).value();
  }
  const size_t port = port_for(outer);
  return graph_->inputs[port].value;
}

size_t Region::port_for(ir::Value* outer) {
  const auto [entry, is_new] = ports_.try_emplace(outer, graph_->inputs.size());
  if (is_new) {
    parameter(outer->type, outer->shape);
    captured_.push_back(outer);
  }
  return entry->second;
}

void Region::add_result(const Expr& tensor) { builder_.output({}, adopt(tensor).value()); }

std::shared_ptr<ir::Graph> Region::finish(const ir::Values& captured) {
  std::vector<ir::Port> inputs(graph_->inputs.begin(), graph_->inputs.end() - std::ssize(captured_));
  for (ir::Value* outer : captured) {
    const size_t port = port_for(outer);
    inputs.push_back(graph_->inputs[port]);
  }
  graph_->inputs = std::move(inputs);
  return graph_;
}

std::optional<bool> known_truth(const Expr& condition) {
  const auto elements = condition.builder().known_extents(condition.value());
  const auto value = elements && elements->size() == 1 ? elements->front().constant() : std::nullopt;
  return value ? std::optional(*value != 0) : std::nullopt;
}

Exprs add_loop(Region& region, const Expr& limit, const Expr& condition, const Exprs& initial,
               const LoopBody& body) {
  ir::Builder& builder = region.builder();
  const Expr trips =
      limit ? limit.reshape({}) : scalar(builder, DataType::int64, std::numeric_limits<int64_t>::max());
  const Expr starts = condition ? condition.reshape({}) : scalar(builder, DataType::boolean, 1);
  Changes changes;
  for (const Expr& value : initial) changes.emplace_back(value.rank(), false);

  for (;;) {
    const int first_inner_symbol = static_cast<int>(builder.graph().symbols->size());
    Region inner(&region);
    const Expr number = inner.parameter(DataType::int64, {});
    inner.parameter(DataType::boolean, {});
    Exprs carried;
    for (size_t i = 0; i < initial.size(); ++i) {
      const Shape shape = shape_with_changes(builder, initial[i].shape(), changes[i]);
      carried.push_back(inner.parameter(initial[i].type(), shape).standing_for(initial[i].onnx_type()));
    }
    // The body runs only while the condition holds.
    const Expr holds = scalar(inner.builder(), DataType::boolean, 1);
    const Iteration next = body(inner, number, holds, carried);
    if (note_changes(carried, next.carried, changes)) continue;

    const Expr goes_on = condition ? next.condition.reshape({}) : holds;
    Exprs results = next.carried;
    results.insert(results.end(), next.rows.begin(), next.rows.end());
    inner.add_result(goes_on);
    for (const Expr& result : results) inner.add_result(result);

    TypesAndShapes outputs;
    for (size_t i = 0; i < initial.size(); ++i) {
      outputs.emplace_back(initial[i].type(), shape_with_changes(builder, initial[i].shape(), changes[i]));
    }
    if (!next.rows.empty()) {
      const auto known_trips = builder.known_extents(trips.value());
      const bool runs_out = known_trips && known_truth(starts) == true && known_truth(goes_on) == true;
      const Extent count = runs_out ? ir::max(known_trips->front(), 0) : builder.new_symbol("iterations");
      for (const Expr& row : next.rows) {
        outputs.emplace_back(row.type(), stack_shape(builder, count, row, first_inner_symbol));
      }
    }
    ir::Values inputs = values_of({trips, starts});
    for (const Expr& value : initial) inputs.push_back(value.value());
    const ir::Values captured = inner.captured();
    inputs.insert(inputs.end(), captured.begin(), captured.end());
    return outputs_of(
        builder, *builder.append(ir::Loop{inner.finish(captured), initial.size()}, inputs, outputs), results);
  }
}

Exprs add_if(Region& region, const Expr& condition, Region& then_branch, const Exprs& then_results,
             Region& else_branch, const Exprs& else_results) {
  ir::Builder& builder = region.builder();
  check(then_results.size() == else_results.size(), "the branches give {} and {} results",
        then_results.size(), else_results.size());
  TypesAndShapes outputs;
  for (size_t i = 0; i < then_results.size(); ++i) {
    check_alike(then_results[i], else_results[i], "the results of the branches");
    then_branch.add_result(then_results[i]);
    else_branch.add_result(else_results[i]);
    Shape shape = then_results[i].shape();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != else_results[i].dim(axis)) shape[axis] = builder.new_symbol("chosen");
    }
    outputs.emplace_back(then_results[i].type(), shape);
  }
  ir::Values captured = then_branch.captured();
  for (ir::Value* value : else_branch.captured()) {
    if (std::ranges::find(captured, value) == captured.end()) captured.push_back(value);
  }
  ir::Values inputs = {condition.reshape({}).value()};
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  const ir::If op{then_branch.finish(captured), else_branch.finish(captured)};
  return outputs_of(builder, *builder.append(op, inputs, outputs), then_results);
}

}  // namespace tenon::onnx
