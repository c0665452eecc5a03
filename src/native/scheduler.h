#pragma once

#include <map>
#include <unordered_map>

#include "native/plan_writer.h"
#include "native/usage.h"

namespace tenon::native {

/// The state of schedule(). schedule.cpp walks nodes, placement.cpp decides where results go, and
/// schedule_host_steps.cpp handles what needs the host.
class Scheduler {
 public:
  Scheduler(ir::Graph& graph, const DeviceTraits& traits);
  Plan run();

 private:
  /// A place that a value could be written to at once, and the views that follow from that: its own is last.
  using Route = std::vector<std::pair<const ir::Value*, View>>;

  struct Copy {
    View source;
    View result;
    int block_id = 0;
  };

  /// `ports` gives the output of the main graph that each result is to be written to, or -1.
  std::vector<View> add_nodes(const ir::Graph& graph, const std::vector<int>& ports);
  void add_node(const ir::Node& node);
  void add_view(const ir::Node& node);
  void add_concat(const ir::Node& node);
  void add_kernel(const ir::Node& node);
  void add_copy(const ir::Node& node, const View& from, const View& to, std::string reason,
                int capacity = -1);
  /// The view itself if it meets the need and has the type, else a copy that does.
  View meeting(const View& view, const Need& need, DataType type, const ir::Node& reader);
  View as_dense(const View& view, DataType type, const ir::Node& reader);

  /// Decides the view of a result, once.
  View place(const ir::Value* value, const Need& need, const ir::Axes& natural);
  /// `natural` is the order that the value's producer likes.
  std::optional<Route> route(const ir::Value* value, const ir::Axes& natural);
  std::optional<Route> route_through(const Use& use, const ir::Axes& natural);
  View part_of_concat(const ir::Node& concat, size_t part, const ir::Axes& natural);
  ir::Axes natural_order(const ir::Node& node) const;
  /// A new buffer in the memory of one of the main graph's inputs or outputs.
  View port_view(const ir::Value* value, int input_port, int output_port);

  void add_host_step(const ir::Node& node);
  void add_branches(const ir::Node& node, const ir::If& choice, HostStep& step);
  void add_body(const ir::Node& node, const ir::Loop& loop, HostStep& step);
  void capture(const ir::Graph& subgraph, const ir::Node& node, size_t count);
  Arrival add_arrival(const ir::Value* value);
  int port_of(const ir::Value* value) const;

  const ir::Graph& graph_;
  Usage usage_;
  std::vector<CachePair> caches_;
  PlanWriter writer_;
  std::unordered_map<const ir::Value*, View> views_;
  std::unordered_map<const ir::Value*, int> ports_;
  /// Of each concatenation whose extents all have values: where each part starts.
  std::unordered_map<const ir::Node*, ir::Shape> part_starts_;
  int route_length_ = 0;
  std::multimap<int, Copy> copies_;  ///< By source buffer.
};

}  // namespace tenon::native
