#pragma once

#include <map>
#include <span>
#include <vector>

#include "native/compiled_plan.h"
#include "native/memory_plan.h"

namespace tenon::native {

/// A segment at concrete extents: its launches, its memory plan and its sequences.
///
/// Small results that follow from symbols and weights alone are retained in memory of the binding's own. The
/// calls that make them come first, and are the prelude.
class Binding {
 public:
  /// Checks the segment's requirements. It shares the launches that it has in common with `previous`, if that
  /// is not null: from one token to the next, most of a decoder's.
  Binding(const CompiledPlan& compiled, const Segment& segment, ir::SymbolValues symbols,
          const Binding* previous);

  /// Whether it has run just once, and these symbols look like the next step of a decoder: some have grown,
  /// and a good part of the launches stay as they are. Such a binding is not worth keeping.
  bool is_outgrown_by(const Plan& plan, ir::SymbolValues symbols) const;
  /// Becomes the binding at these symbols, by binding again only the steps that change. False, and nothing
  /// has changed, if a tensor outgrows its place.
  bool grow(const CompiledPlan& compiled, const Segment& segment, ir::SymbolValues symbols);

  int64_t arena_bytes() const { return arena_.bytes; }
  /// The most bytes of tensors and scratch that are alive at one step.
  int64_t live_bytes() const { return arena_.live_bytes; }
  int64_t retained_bytes() const { return retained_bytes_; }

  size_t call_count() const { return calls_.size(); }
  std::span<const Call> calls() const { return calls_; }
  size_t prelude_count() const { return prelude_count_; }
  /// The calls from this one on read no input of the graph.
  size_t input_reader_count() const { return input_reader_count_; }

  /// A step in the order of running.
  struct Entry {
    size_t position = 0;  ///< In its segment.
    BoundStep step;
    size_t call = 0;  ///< Meaningless if the step has no launch.
  };
  std::span<const Entry> entries() const { return entries_; }

  /// Gives the calls their addresses, unless they have them. `addresses` must have the buffers that are not
  /// the binding's. It gets the others, if anything changed or `is_forced`.
  void point_at(std::span<void*> addresses, void* arena, const Faults& faults, bool is_forced);
  /// Runs the calls from `begin` to `end` as one sequence.
  void launch(size_t begin, size_t end, bool is_reused, Stream stream);

  Memory retained;
  Memory overflow;  ///< Its arena, if the caller's is too small and it was captured.
  /// Which weights the retained results were made from; 0 if they are not valid.
  uint64_t prelude_generation = 0;
  /// A caller's graph may use its memory and launches at any time.
  bool is_captured = false;
  bool is_growing = false;  ///< It has replaced a binding that was outgrown.
  int64_t run_count = 0;    ///< At these symbols.

 private:
  struct Run {
    std::unique_ptr<Sequence> sequence;
    uint64_t version = 0;
  };

  /// The room of a buffer whose size follows from symbols.
  struct Room {
    int buffer = 0;
    int64_t bytes = 0;
  };

  bool changes(const Step& step, ir::SymbolValues symbols) const;
  /// Per position in the segment, its step if that is the same at these symbols; else null.
  std::vector<const BoundStep*> steps_alike(const Plan& plan, ir::SymbolValues symbols) const;
  void plan_buffers(const Plan& plan, const std::vector<bool>& is_invariant, ir::SymbolValues symbols);

  Device& device_;
  std::vector<int64_t> symbols_;
  std::vector<Entry> entries_;
  std::vector<Call> calls_;
  size_t prelude_count_ = 0;
  size_t input_reader_count_ = 0;

  MemoryPlan arena_;  ///< Of each entry's scratch, and then of `arena_buffers_`.
  std::vector<int> arena_buffers_;
  std::vector<Room> rooms_;
  std::vector<Place> retained_buffers_;
  int64_t retained_bytes_ = 0;

  std::vector<std::pair<int, void*>> outer_buffers_;  ///< With the addresses that the calls have.
  void* arena_address_ = nullptr;
  bool has_addresses_ = false;
  uint64_t version_ = 0;
  std::map<std::pair<size_t, size_t>, Run> runs_;
};

}  // namespace tenon::native
