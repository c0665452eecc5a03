#include "onnx/importer.h"

#include <algorithm>

#include "onnx/limits.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/ports.h"
#include "onnx/walk.h"

namespace tenon::onnx {
namespace {

/// Thrown past the nodes of a report that read what an unsupported node gives.
struct UnknownInput {};

const Datum& look_up(const Scope& innermost, const std::string& name) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      if (found->second.is_unknown) throw UnknownInput();
      return found->second;
    }
    if (scope->graph == nullptr) continue;
    for (const ValueInfo& info : scope->graph->unreadable_initializers) {
      if (info.name == name)
        fail(Status::not_supported, "'{}' is {}, which is not supported", name, info.other_type);
    }
  }
  fail(Status::invalid_argument, "tensor '{}' is read, but no input, initializer or earlier node gives it",
       name);
}

Datum unknown() {
  Datum datum;
  datum.is_unknown = true;
  return datum;
}

int deeper(const Scope& scope) {
  if (scope.depth >= kMaxNesting) {
    fail(Status::not_supported, "subgraphs and function calls nest deeper than the limit of {}", kMaxNesting);
  }
  return scope.depth + 1;
}

}  // namespace

Importer::Importer(const Model& model, const ImportOptions& options, std::set<std::string> refittable,
                   bool keeps_going)
    : model_(model),
      options_(options),
      refittable_(std::move(refittable)),
      keeps_going_(keeps_going),
      frame_{&model.opsets},
      main_{region_, frame_, nullptr, &model.graph},
      unseen_observed_(options.observed_tensors) {
  for (const Function& function : model.functions) {
    functions_[{function.domain, function.name, function.overload}] = &function;
  }
}

ir::Graph Importer::run() {
  InputPorts ports(region_.builder(), model_.graph.inputs, options_.inputs);
  for (const ValueInfo& input : model_.graph.inputs) {
    if (!attempt([&] { define(main_, input.name, ports.add(input)); })) main_.names[input.name] = unknown();
  }
  define_initializers(main_);
  import_nodes(main_, model_.graph.nodes);
  region_.set_origin({}, false);
  for (const ValueInfo& output : model_.graph.outputs) {
    attempt([&] {
      const Datum& datum = look_up(main_, output.name);
      add_output_port(output, datum);
      uses_.mark_execution(datum.use);
    });
  }
  if (!keeps_going_ && !unseen_observed_.empty()) {
    fail(Status::not_found, "the model computes no tensor named '{}' to mark for debugging",
         join(unseen_observed_, "' or '"));
  }
  uses_.propagate();
  return std::move(region_.builder().graph());
}

bool Importer::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (!keeps_going_) throw;
    failures_.push_back({.reason = error.what()});
  } catch (const UnknownInput&) {  // NOLINT(bugprone-empty-catch): its cause is already noted.
  }
  return false;
}

const Function* Importer::function_for(const Node& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

const ValueInfo* Importer::declared(const Graph* graph, const std::string& tensor) {
  if (graph == nullptr) return nullptr;
  const auto [entry, is_new] = declared_.try_emplace(graph);
  if (is_new) {
    for (const auto* infos : {&graph->outputs, &graph->value_info}) {
      for (const ValueInfo& info : *infos) entry->second.emplace(info.name, &info);
    }
  }
  const auto found = entry->second.find(tensor);
  return found == entry->second.end() ? nullptr : found->second;
}

void Importer::set_origin(Scope& scope, const Node& node) const {
  const std::string name = scope.frame.prefix + node.name;
  scope.region.set_origin(name, scope.frame.is_pinned_fp32 || options_.pinned_nodes.contains(name));
}

void Importer::define(Scope& scope, const std::string& name, const Datum& datum) {
  const auto [entry, is_new] = scope.names.emplace(name, datum);
  check(is_new, "tensor '{}' is defined twice", name);
  if (datum.use < 0) entry->second.use = uses_.add();
  if (!datum.tensor) return;
  if (datum.tensor.rank() > kMaxRank) {
    fail(Status::not_supported, "tensor '{}' has rank {}, above the limit of {}", name, datum.tensor.rank(),
         kMaxRank);
  }
  if (const std::optional<Dims> dims = ir::constant_dims(datum.tensor.shape())) {
    byte_size(datum.tensor.type(), element_count(*dims));  // Throws on overflow.
  }
  ir::Value& value = *datum.tensor.value();
  value.names.push_back(scope.frame.prefix + name);
  if (options_.observed_tensors.contains(value.names.back())) {
    value.is_observed = true;
    unseen_observed_.erase(value.names.back());
  }
}

void Importer::define_initializers(Scope& scope) {
  for (const Initializer& initializer : scope.graph->initializers) {
    const bool is_refittable = &scope == &main_ && refittable_.contains(initializer.name);
    // An input of the same name that remains in the graph is fed by the caller.
    if (scope.names.contains(initializer.name)) continue;
    define(scope, initializer.name,
           load_constant(scope.region.builder(), initializer.value, initializer.name, is_refittable));
  }
}

void Importer::import_nodes(Scope& scope, std::span<const Node> nodes) {
  for (const Node* node : in_running_order(nodes)) {
    if (++node_count_ > kMaxNodes) {
      fail(Status::not_supported, "the model expands to over {} nodes, the limit", kMaxNodes);
    }
    const bool is_reported = keeps_going_ && &scope == &main_;
    try {
      import_node(scope, *node);
    } catch (const Error& error) {
      if (!is_reported) fail(error.status(), "node '{}' ({}): {}", node->name, node->op_type, error.what());
      failures_.push_back({node->name, node->op_type, node->domain, error.what()});
      skip_node(scope, *node);
    } catch (const UnknownInput&) {
      if (!is_reported) throw;
      skip_node(scope, *node);
    }
  }
}

void Importer::import_node(Scope& scope, const Node& node) {
  std::vector<Datum> inputs;
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Datum() : look_up(scope, name));
  set_origin(scope, node);

  std::vector<Datum> results;
  if (const Function* function = function_for(node)) {
    results = call_function(scope, node, *function, std::move(inputs));
  } else {
    const Operator* definition = find_operator(node.domain, node.op_type);
    if (definition == nullptr) throw UnknownInput();
    Call call(*this, scope, node, std::move(inputs));
    results = definition->import(call);
    const int computed = uses_.add(call.sources());
    for (Datum& result : results) result.use = uses_.add({computed});
  }

  for (int index = 0; index < std::ssize(node.outputs); ++index) {
    if (node.outputs[index].empty()) continue;
    if (index >= std::ssize(results)) {
      fail(Status::not_supported, "output {} ('{}') is not supported", index, node.outputs[index]);
    }
    const Datum& result = results[index];
    define(scope, node.outputs[index], result);
    if (!keeps_going_) continue;
    Imported& imported = node_outputs_[{&node, index}] = {.use = result.use};
    if (result.tensor) imported.output = {.type = result.tensor.onnx_type(), .shape = result.tensor.shape()};
  }
}

// Where the model states an output's type and shape, the nodes after it can still be checked.
void Importer::skip_node(Scope& scope, const Node& node) {
  std::vector<int> sources;
  for (const std::string& name : node.inputs) {
    const auto found = scope.names.find(name);
    if (found != scope.names.end() && found->second.use >= 0) sources.push_back(found->second.use);
  }
  for (int index = 0; index < std::ssize(node.outputs); ++index) {
    const ValueInfo* info = declared(scope.graph, node.outputs[index]);
    Datum datum = unknown();
    if (info != nullptr && info->type && info->shape && !is_narrow(*info->type)) {
      ir::Builder& builder = scope.region.builder();
      const ir::Node* source =
          builder.append(ir::HostCall{}, {}, {{*info->type, declared_shape(builder, *info->shape)}});
      datum = Expr(builder, source->output());
    }
    datum.use = uses_.add(sources);
    node_outputs_[{&node, index}] = {.use = datum.use};
    scope.names[node.outputs[index]] = datum;
  }
}

std::vector<Datum> Importer::call_function(const Scope& caller, const Node& node, const Function& function,
                                           std::vector<Datum> arguments) {
  const std::string name = caller.frame.prefix + node.name;
  Opsets opsets = function.opsets;
  opsets.insert(model_.opsets.begin(), model_.opsets.end());
  Frame frame{&opsets, function.defaults, name + "/",
              caller.frame.is_pinned_fp32 || options_.pinned_nodes.contains(name)};
  for (const auto& [key, given] : node.attributes) {
    if (const Attribute* value = resolve_attribute(given, caller.frame)) frame.attributes[key] = *value;
  }
  check(arguments.size() <= function.inputs.size(), "the function takes {} inputs, but {} are given",
        function.inputs.size(), arguments.size());
  arguments.resize(function.inputs.size());
  Scope scope{caller.region, frame, nullptr, nullptr, deeper(caller)};
  for (size_t i = 0; i < arguments.size(); ++i) define(scope, function.inputs[i], arguments[i]);
  import_nodes(scope, function.nodes);
  std::vector<Datum> results;
  for (const std::string& output : function.outputs) results.push_back(look_up(scope, output));
  return results;
}

std::vector<Datum> Importer::import_subgraph(const Graph& graph, const Scope& parent, Region& region,
                                             std::vector<Datum> arguments) {
  check(arguments.size() == graph.inputs.size(), "subgraph '{}' takes {} inputs, but {} are given",
        graph.name, graph.inputs.size(), arguments.size());
  ++node_count_;
  Scope scope{region, parent.frame, &parent, &graph, deeper(parent)};
  for (size_t i = 0; i < arguments.size(); ++i) define(scope, graph.inputs[i].name, arguments[i]);
  define_initializers(scope);
  import_nodes(scope, graph.nodes);
  std::vector<Datum> results;
  for (const ValueInfo& output : graph.outputs) results.push_back(look_up(scope, output.name));
  return results;
}

}  // namespace tenon::onnx
