#include "native/plan_writer.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/format.h"
#include "native/usage.h"

namespace tenon::native {
namespace {

void add_symbols(const ir::Shape& extents, std::set<int>& symbols) {
  for (const ir::Extent& extent : extents) {
    for (const int symbol : extent.symbols()) symbols.insert(symbol);
  }
}

std::vector<int> symbols_in(const Step& step) {
  std::set<int> symbols;
  add_symbols(extents_in(step.op), symbols);
  if (step.cache_capacity >= 0) symbols.insert(step.cache_capacity);
  for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
    for (const View& view : *views) {
      add_symbols(view.layout.shape, symbols);
      add_symbols(view.layout.strides, symbols);
      add_symbols({view.layout.offset}, symbols);
    }
  }
  return {symbols.begin(), symbols.end()};
}

}  // namespace

std::string name_of(const ir::Node& node) {
  constexpr size_t kShownOrigins = 4;
  const std::span<const std::string> origins = node.origins;
  if (origins.empty()) return std::string(ir::kind_name(node.op));
  if (origins.size() <= kShownOrigins) return join(origins, " + ");
  return format("{} + {} more + {}", join(origins.first(2), " + "), origins.size() - 3, origins.back());
}

PlanWriter::PlanWriter(const ir::Graph& graph, std::span<const int> symbols)
    : defined_(graph.symbols->size()) {
  plan_.graph = &graph;
  for (const int symbol : symbols) define(symbol);
  for (const ir::Port& port : graph.inputs) {
    plan_.inputs.push_back({.type = port.type, .shape = define(port.shape)});
    for (const int symbol : port.value_symbols) define(symbol);
  }
  plan_.is_data_dependent = defined_;
  plan_.is_data_dependent.flip();
}

int PlanWriter::add_buffer(Storage buffer) {
  plan_.buffers.push_back(std::move(buffer));
  lives_.push_back({.depth = scopes_.size() - 1});
  return static_cast<int>(plan_.buffers.size()) - 1;
}

View PlanWriter::add_dense(Phase phase, DataType type, Layout layout) {
  return {add_buffer({phase, ir::product(layout.shape) * byte_size(type)}), type, std::move(layout)};
}

void PlanWriter::use(int buffer) {
  Life& life = lives_[buffer];
  if (plan_.buffers[buffer].phase == Phase::load) return;
  life.last = scopes_[life.depth].block.segments.back();
  if (life.first < 0) life.first = life.last;
  life.crosses |= life.first != life.last || life.depth + 1 != scopes_.size();
}

void PlanWriter::use_on_host(int buffer) {
  if (plan_.buffers[buffer].phase == Phase::load) plan_.kept_weights.push_back(buffer);
  use(buffer);
  lives_[buffer].crosses = true;
}

void PlanWriter::supply(int buffer) {
  use_on_host(buffer);
  lives_[buffer].is_supplied = true;
}

void PlanWriter::add_step(Step step) {
  step.phase = buffer(step.outputs.front()).phase;
  for (const View& view : step.outputs) use(view.buffer);
  const auto is_empty = [](const View& view) { return ir::product(view.layout.shape) == 0; };
  if (std::ranges::all_of(step.outputs, is_empty)) return;

  for (const View& view : step.inputs) use(view.buffer);
  if (step.phase != Phase::load) {
    const int index = static_cast<int>(plan_.steps.size());
    std::vector<int>& steps = plan_.segments[segment_index()].steps;
    steps.push_back(index);
    for (const View& view : step.outputs) {
      lives_[view.buffer].written_in = segment_index();
      lives_[view.buffer].written_at = steps.size();
    }
    step.symbols = symbols_in(step);
    step.layer = static_cast<int>(plan_.layers.size());
    const std::string name = name_of(*step.node);
    plan_.layers.push_back(
        {step.copy_reason.empty() ? name : format("{} ({})", name, step.copy_reason), index, step.node});
  }
  plan_.steps.push_back(std::move(step));
}

bool PlanWriter::join_copy(const View& from, const View& to) {
  const std::vector<int>& steps = plan_.segments[segment_index()].steps;
  if (steps.size() < 2) return false;
  const Step& keeping = plan_.steps[steps.back()];
  Step& appending = plan_.steps[steps[steps.size() - 2]];
  const View& other = appending.outputs.front();
  if (keeping.cache_capacity < 0 || keeping.outputs.front().buffer != to.buffer ||
      appending.copy_reason.empty() || appending.cache_capacity >= 0 || appending.outputs.size() != 1 ||
      appending.phase != Phase::run || other.layout.shape != to.layout.shape ||
      from.layout.shape != to.layout.shape || ir::register_type(from.type) != ir::register_type(to.type) ||
      from.buffer == other.buffer || from.buffer == to.buffer) {
    return false;
  }
  ir::Program& program = std::get<ir::Pointwise>(appending.op).program;
  program.results.push_back(static_cast<int>(program.code.size()));
  program.code.push_back(
      {ir::ScalarOp::operand, ir::register_type(from.type), {static_cast<int>(appending.inputs.size())}});
  appending.inputs.push_back(from);
  appending.outputs.push_back(to);
  appending.symbols = symbols_in(appending);
  use(from.buffer);
  return true;
}

void PlanWriter::observe(const ir::Value* value, const View& view) {
  const bool is_source = buffer(view).phase == Phase::load || value->producer->as<ir::Input>();
  if (value->names.empty() || (is_source && !value->is_observed)) return;
  if (buffer(view).phase == Phase::load) plan_.kept_weights.push_back(view.buffer);
  use(view.buffer);
  const Life& life = lives_[view.buffer];
  const size_t position = life.written_in == segment_index() ? life.written_at : 0;
  plan_.segments[segment_index()].observations.push_back({position, value, view});
}

void PlanWriter::open_block(const ir::Graph& graph) {
  Scope scope{.id = block_count_++, .defined_outside = defined_};
  for (const ir::Requirement& requirement : graph.requirements) scope.pending.push_back(&requirement);
  scopes_.push_back(std::move(scope));
}

void PlanWriter::start_segment() {
  Scope& scope = scopes_.back();
  scope.block.segments.push_back(static_cast<int>(plan_.segments.size()));
  Segment& segment = plan_.segments.emplace_back();
  std::vector<const ir::Requirement*> later;
  for (const ir::Requirement* requirement : scope.pending) {
    (is_defined({requirement->condition}) ? segment.requirements : later).push_back(requirement);
  }
  scope.pending = std::move(later);
}

Block PlanWriter::close_block(std::vector<View> results) {
  for (const View& view : results) {
    use_on_host(view.buffer);
    Life& life = lives_[view.buffer];
    const Storage& held = buffer(view);
    const bool is_own = life.depth + 1 == scopes_.size() && held.phase != Phase::load && held.output_port < 0;
    if (is_own && !life.is_result) scopes_.back().block.kept_buffers.push_back(view.buffer);
    life.is_result |= is_own;
  }
  Block block = std::move(scopes_.back().block);
  block.results = std::move(results);
  defined_ = std::move(scopes_.back().defined_outside);
  scopes_.pop_back();
  return block;
}

bool PlanWriter::is_open(int block_id) const { return std::ranges::count(scopes_, block_id, &Scope::id) > 0; }

void PlanWriter::define(int symbol) { defined_[symbol] = true; }

ArrivingShape PlanWriter::define(const ir::Shape& shape) {
  ArrivingShape arriving{shape};
  for (const ir::Extent& extent : shape) {
    const std::optional<int> symbol = extent.symbol_id();
    const bool is_new = symbol && !defined_[*symbol];
    arriving.defined_symbols.push_back(is_new ? *symbol : -1);
    if (is_new) define(*symbol);
  }
  return arriving;
}

bool PlanWriter::is_defined(const ir::Shape& extents) const {
  return std::ranges::all_of(extents, [&](const ir::Extent& extent) {
    return std::ranges::all_of(extent.symbols(), [&](int symbol) { return defined_[symbol]; });
  });
}

int PlanWriter::add_host_layer(const ir::Node& node) {
  plan_.layers.push_back({.name = name_of(node), .node = &node});
  return static_cast<int>(plan_.layers.size()) - 1;
}

void PlanWriter::add_host_step(HostStep step) {
  for (const View& view : step.inputs) use_on_host(view.buffer);
  for (const Arrival& output : step.outputs) supply(output.buffer);
  plan_.segments[segment_index()].host_step = std::move(step);
  start_segment();
}

void PlanWriter::collect_symbols(Segment& segment) const {
  std::set<int> symbols;
  for (const ir::Requirement* requirement : segment.requirements)
    add_symbols({requirement->condition}, symbols);
  for (const int index : segment.steps) {
    const Step& step = plan_.steps[index];
    symbols.insert(step.symbols.begin(), step.symbols.end());
    for (const View& view : step.outputs) {
      if (buffer(view).is_in_arena()) add_symbols({buffer(view).bytes}, symbols);
    }
  }
  segment.symbols.assign(symbols.begin(), symbols.end());
  segment.is_data_dependent =
      std::ranges::any_of(symbols, [&](int id) { return plan_.is_data_dependent[id]; });
}

Plan PlanWriter::finish(Block main) {
  plan_.main = std::move(main);
  std::set<std::string> names;
  std::map<std::string, int> repeats;
  for (Layer& layer : plan_.layers) {
    const std::string name = layer.name;
    while (!names.insert(layer.name).second) layer.name = format("{} #{}", name, ++repeats[name] + 1);
  }
  for (int index = 0; index < std::ssize(lives_); ++index) {
    const Life& life = lives_[index];
    Storage& held = plan_.buffers[index];
    if (held.input_port >= 0) plan_.inputs[held.input_port].buffer = index;
    if (held.input_port >= 0 || life.first < 0) continue;
    held.is_pooled = life.crosses && held.output_port < 0;
    if (!held.is_in_arena() && !life.is_supplied) plan_.segments[life.first].acquired.push_back(index);
    if (held.is_pooled && !life.is_result) plan_.segments[life.last].released.push_back(index);
  }
  for (Segment& segment : plan_.segments) {
    collect_symbols(segment);
    std::ranges::stable_sort(segment.observations, {}, &Observation::position);
  }
  return std::move(plan_);
}

}  // namespace tenon::native
