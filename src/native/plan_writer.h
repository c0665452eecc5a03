#pragma once

#include <span>
#include <vector>

#include "native/plan.h"

namespace tenon::native {

/// Appends to a plan, and keeps its books: segments, lifetimes across host steps, symbols and requirements.
class PlanWriter {
 public:
  /// `symbols` have values from the start of a run, beside those that the inputs' shapes define.
  PlanWriter(const ir::Graph& graph, std::span<const int> symbols);

  Plan& plan() { return plan_; }
  const Storage& buffer(const View& view) const { return plan_.buffers[view.buffer]; }
  int add_buffer(Storage buffer);
  /// A view of all of a new buffer.
  View add_dense(Phase phase, DataType type, Layout layout);

  /// Its phase is that of its outputs.
  void add_step(Step step);
  /// Adds a copy to the step that has just appended to another cache, if there is one of the same shape.
  bool join_copy(const View& from, const View& to);
  /// Offers the value to listeners, as soon as it is complete.
  void observe(const ir::Value* value, const View& view);

  /// Blocks nest, and each ends with the dense views of its results.
  void open_block(const ir::Graph& graph);
  /// Starts the first segment, once the block's arrivals have defined their symbols.
  void start_segment();
  Block close_block(std::vector<View> results);
  /// Names the innermost block, and tells whether one so named is still open.
  int block_id() const { return scopes_.back().id; }
  bool is_open(int block_id) const;

  /// The bare symbols in `shape` that lack a value get theirs from the tensor.
  ArrivingShape define(const ir::Shape& shape);
  void define(int symbol);
  bool is_defined(const ir::Shape& extents) const;
  /// Says that the executor supplies the buffer, so that no segment acquires it.
  void supply(int buffer);
  /// Ends the current segment and starts the next.
  void add_host_step(HostStep step);
  /// Reserves the host step's place in the list of layers, ahead of those of its subgraphs.
  int add_host_layer(const ir::Node& node);

  Plan finish(Block main);

 private:
  struct Scope {
    int id = 0;
    Block block;
    std::vector<const ir::Requirement*> pending;
    std::vector<bool> defined_outside;
  };

  /// In segments of the block that made the buffer.
  struct Life {
    size_t depth = 0;
    int first = -1;
    int last = -1;
    bool crosses = false;
    bool is_supplied = false;
    bool is_result = false;
    int written_in = -1;
    size_t written_at = 0;
  };

  int segment_index() const { return scopes_.back().block.segments.back(); }
  void use(int buffer);
  void use_on_host(int buffer);
  void collect_symbols(Segment& segment) const;

  Plan plan_;
  std::vector<Scope> scopes_;
  std::vector<Life> lives_;
  std::vector<bool> defined_;
  int block_count_ = 0;
};

/// Names the node by the ONNX nodes that it stands for.
std::string name_of(const ir::Node& node);

}  // namespace tenon::native
