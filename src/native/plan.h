#pragma once

#include <optional>
#include <string>
#include <vector>

#include "native/layout.h"

namespace tenon::native {

struct DeviceTraits;

/// How often something must be computed.
enum class Phase : uint8_t {
  load,  ///< It follows from constants: once, and again after a refit.
  bind,  ///< It follows from constants and symbols: once per set of extents.
  run,
};

struct Storage {
  Phase phase = Phase::run;
  ir::Extent bytes;
  const ir::Constant* constant = nullptr;
  int input_port = -1;
  int output_port = -1;
  ir::Shape output_shape;  ///< As the caller sees it.
  /// It outlives a host step, so it comes from the context's pool and not from a segment's arena.
  bool is_pooled = false;

  bool is_in_arena() const { return phase != Phase::load && input_port < 0 && output_port < 0 && !is_pooled; }
};

struct View {
  int buffer = -1;
  DataType type = DataType::float32;
  Layout layout;

  bool operator==(const View&) const = default;
};

/// One kernel.
struct Step {
  const ir::Node* node = nullptr;  ///< What it computes, or what it copies for.
  ir::Op op;
  std::vector<View> inputs;
  std::vector<View> outputs;
  Phase phase = Phase::run;
  std::string copy_reason;  ///< Empty unless the schedule added it.
  /// For the copy of a cache's past into its present: the capacity symbol, which makes it needless if not 0.
  int cache_capacity = -1;
  int layer = -1;            ///< None for the weight program.
  std::vector<int> symbols;  ///< Those that its launch and its operands' places depend on.
  /// The last input is then no operand, but Arguments::row_ends.
  bool has_packed_rows = false;

  size_t operand_input_count() const { return inputs.size() - (has_packed_rows ? 1 : 0); }
};

/// A shape whose extents are only known as numbers when its tensor arrives.
struct ArrivingShape {
  ir::Shape shape;
  std::vector<int> defined_symbols;  ///< Per axis, or -1 where the extent must be what `shape` says.
};

/// A dense buffer whose address and extents the executor supplies.
struct Arrival {
  int buffer = -1;
  DataType type = DataType::float32;
  ArrivingShape shape;
};

/// A tensor that a debug listener can be shown.
struct Observation {
  size_t position = 0;  ///< How many steps of its segment run before.
  const ir::Value* value = nullptr;
  View view;
};

/// A graph or subgraph.
struct Block {
  std::vector<int> segments;
  std::vector<View> results;
  std::vector<int> kept_buffers;  ///< Pooled buffers that hold results, to release once those are taken.
};

struct HostStep {
  const ir::Node* node = nullptr;
  std::vector<View> inputs;  ///< Dense. Values that a subgraph captures are not among them.
  std::vector<Arrival> outputs;
  std::vector<Block> blocks;  ///< The two branches, or the body.
  /// Of a loop's body: the iteration number, the condition and the carried values.
  std::vector<Arrival> carried;
  bool has_fixed_condition = false;  ///< The body cannot end the loop, so nothing need be read back.
  int layer = -1;
};

/// Kernels that run without a wait, and the host step after them.
struct Segment {
  std::vector<const ir::Requirement*> requirements;
  std::vector<int> steps;
  std::optional<HostStep> host_step;
  std::vector<Observation> observations;  ///< By position.
  std::vector<int> symbols;               ///< All that its requirements and steps mention.
  bool is_data_dependent = false;         ///< Some of those get their values from a host step.
  std::vector<int> acquired;              ///< Pooled and output buffers that it is the first to write.
  std::vector<int> released;              ///< Pooled buffers that are dead after its host step.
};

/// An output that is an input with more appended along one axis, so that both can share a buffer.
struct CachePair {
  int past = 0;
  int present = 0;
  int axis = 0;
  /// The room along `axis` in both buffers. Where it is 0 they are dense and apart.
  int capacity_symbol = 0;
};

/// What `inspect` and the profiler list: a step outside the weight program, or a host step.
struct Layer {
  std::string name;
  int step = -1;  ///< None for a host step.
  const ir::Node* node = nullptr;
};

/// Everything that is decided before extents are numbers. It points into its graph.
struct Plan {
  const ir::Graph* graph = nullptr;
  std::vector<Storage> buffers;
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<Layer> layers;
  Block main;
  std::vector<Arrival> inputs;  ///< With the ports' types and shapes.
  std::vector<CachePair> caches;
  std::vector<int> kept_weights;        ///< Buffers of the weight program that host steps or listeners read.
  std::vector<bool> is_data_dependent;  ///< Per symbol: a host step gives it its value.

  bool has_host_steps() const { return segments.size() > 1; }
};

/// Gives every value a buffer and strides, and adds the copies that KernelSpec's contract calls for. The
/// graph gains the capacity symbols.
Plan schedule(ir::Graph& graph, const DeviceTraits& traits);

}  // namespace tenon::native
