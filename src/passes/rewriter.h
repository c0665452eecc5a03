#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "passes/pipeline.h"

namespace tenon::passes {

using namespace ir;  // Passes speak of nothing else.

class Rewriter;

/// Looks back from a node, and builds and returns what replaces its first output, or returns null. Nodes that
/// it builds and does not use cost nothing. New nodes meet the rules too, so every rule must make progress.
using Rule = std::function<Value*(Rewriter&, Node&)>;

/// Visits each live node once, in order, until a rule replaces it, and drops whatever is left unused.
void sweep(Graph& graph, const Options& options, const std::vector<Rule>& rules);

/// A sweep that only looks.
void survey(Graph& graph, const Options& options, const std::function<void(Rewriter&, Node&)>& visit);
/// For changes that no replacement can make, such as of types. What `edit` builds goes before its node.
void edit_in_place(Graph& graph, const std::function<void(Builder&, Node&)>& edit);

/// The builder that rules use. It counts uses, and hands on to new nodes the origins, notes and pins of the
/// nodes that they make dead, and to a new value the names and the debug mark of the one that it replaces.
class Rewriter : public Builder {
 public:
  Rewriter(Graph& graph, const Options& options);
  void run(const std::vector<Rule>& rules);

  const Options& options() const { return options_; }
  /// By live nodes and output ports. Being observed counts as one.
  int uses(const Value* value) const;
  /// By the nodes that come before the one being visited.
  int earlier_uses(const Value* value) const;
  /// Whether it follows from constants alone, so that it costs nothing at run time.
  bool is_weight(const Value* value);
  /// For a rule that replaces more than the node's first output; `old` must have no earlier use.
  void also_replace(Value* old, Value* replacement);

 private:
  struct Record {
    int uses = 0;
    int earlier_uses = 0;
    Value* replacement = nullptr;
    std::optional<bool> is_weight;
  };

  Value* current(Value* value);
  bool is_needed(const Node& node) const;
  void count_uses();
  void visit(std::unique_ptr<Node> node, const std::vector<Rule>& rules);
  void replace(size_t first_new);
  std::vector<Node*> release(Node& root);

  const Options& options_;
  /// Allocating and freeing the entries one by one took most of a sweep's time.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const Value*, Record> records_{&memory_};
  /// The place in the new order of each node that has been visited and is still alive.
  std::pmr::unordered_map<const Node*, size_t> places_{&memory_};
  std::deque<std::unique_ptr<Node>> pending_;
  std::vector<std::unique_ptr<Node>> discarded_;
  std::vector<std::pair<Value*, Value*>> replacements_;
};

}  // namespace tenon::passes
