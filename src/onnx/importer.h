#pragma once

#include <map>
#include <set>
#include <tuple>

#include "onnx/import.h"
#include "onnx/scope.h"
#include "onnx/uses.h"

namespace tenon::onnx {

/// One pass over a model: resolves names, expands functions and hands each node to its operator.
class Importer {
 public:
  /// With `keeps_going`, a node of the main graph that fails is noted in failures() instead of thrown.
  Importer(const Model& model, const ImportOptions& options, std::set<std::string> refittable = {},
           bool keeps_going = false);

  ir::Graph run();

  /// The local function that the node calls, or null.
  const Function* function_for(const Node& node) const;
  /// What the graph states about a tensor, or null.
  const ValueInfo* declared(const Graph* graph, const std::string& tensor);
  const ImportOptions& options() const { return options_; }
  Uses& uses() { return uses_; }
  /// After run(): what a name of the main graph stands for.
  const Datum& datum(const std::string& name) const { return main_.names.at(name); }
  const std::vector<UnsupportedNode>& failures() const { return failures_; }

  struct Imported {
    NodeOutput output;
    int use = -1;
  };
  /// With `keeps_going`: the outputs of the nodes that were imported.
  const std::map<std::pair<const Node*, int>, Imported>& node_outputs() const { return node_outputs_; }

  void set_origin(Scope& scope, const Node& node) const;
  std::vector<Datum> import_subgraph(const Graph& graph, const Scope& parent, Region& region,
                                     std::vector<Datum> arguments);

 private:
  void define_initializers(Scope& scope);
  void import_nodes(Scope& scope, std::span<const Node> nodes);
  void import_node(Scope& scope, const Node& node);
  void skip_node(Scope& scope, const Node& node);
  std::vector<Datum> call_function(const Scope& caller, const Node& node, const Function& function,
                                   std::vector<Datum> arguments);
  void define(Scope& scope, const std::string& name, const Datum& datum);
  /// Runs a step that concerns a port of the model; false if it failed and was noted.
  bool attempt(const std::function<void()>& step);

  const Model& model_;
  const ImportOptions& options_;
  std::set<std::string> refittable_;
  bool keeps_going_;
  std::map<std::tuple<std::string, std::string, std::string>, const Function*> functions_;
  std::map<const Graph*, std::unordered_map<std::string_view, const ValueInfo*>> declared_;
  Region region_;
  Frame frame_;
  Scope main_;
  Uses uses_;
  int64_t node_count_ = 0;
  std::set<std::string> unseen_observed_;
  std::vector<UnsupportedNode> failures_;
  std::map<std::pair<const Node*, int>, Imported> node_outputs_;
};

}  // namespace tenon::onnx
