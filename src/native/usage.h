#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "native/contract.h"
#include "native/plan.h"

namespace tenon::native {

/// How many views and concatenations a choice of layout looks through.
inline constexpr int kLookAhead = 16;

struct Use {
  const ir::Node* node = nullptr;
  size_t input = 0;
};

/// The extents in an operation's attributes.
ir::Shape extents_in(const ir::Op& op);

/// Who reads each value of a graph and its subgraphs, how often it changes, and what layout suits it.
class Usage {
 public:
  Usage(const ir::Graph& graph, const DeviceTraits& traits);

  std::span<const Use> uses(const ir::Value* value) const;
  Phase phase(const ir::Value* value) const { return phases_.at(value); }
  Need need(const Use& use) const;
  Need need(const ir::Node& node, size_t output) const { return output_need(node, output, traits_); }
  /// An earlier node of the weight program that computes the same, as both branches of an If often do.
  const ir::Node* twin(const ir::Node& node) const;

  /// The copies that the value's readers cost if it has this layout.
  int copy_count(const ir::Value* value, const Layout& layout, int depth = kLookAhead) const;
  /// The dense layout that meets `need` and costs the fewest copies. A tie goes to the `natural` order.
  Layout best_layout(const ir::Value* value, const Need& need, const ir::Axes& natural) const;

 private:
  void add(const ir::Graph& graph);
  void add_subgraph(const ir::Graph& subgraph, const ir::Node& node, size_t captured_count);
  void find_twin(const ir::Node& node);
  Phase phase_of(const ir::Node& node) const;
  std::vector<ir::Axes> wanted_orders(const ir::Value* value, int depth = kLookAhead) const;

  const DeviceTraits& traits_;
  std::unordered_map<const ir::Value*, std::vector<Use>> uses_;
  std::unordered_map<const ir::Value*, Phase> phases_;
  std::unordered_map<const ir::Node*, const ir::Node*> twins_;
  std::unordered_map<std::string, const ir::Node*> originals_;
};

/// Whether the caller sees it as the IR does: with no packed type or vectorized format.
bool is_plain(const ir::Port& port);

/// Finds the pairs and adds a capacity symbol to the graph for each.
std::vector<CachePair> find_caches(ir::Graph& graph, const Usage& usage);

}  // namespace tenon::native
