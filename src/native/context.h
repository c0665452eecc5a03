#pragma once

#include <functional>
#include <optional>

#include "native/binding_cache.h"
#include "native/layer_costs.h"
#include "native/layer_timer.h"
#include "native/pool.h"
#include "native/shapes.h"

namespace tenon::native {

/// Runs a plan. context.cpp has the interface and the segments, run_by_layer.cpp the slow path that
/// profilers and listeners need, and run_host_steps.cpp what lies between segments.
class Context final : public backend::Context {
 public:
  /// `profile_bytes` has Engine::memory_bytes() of each profile.
  Context(const CompiledPlan& compiled, std::span<const std::optional<int64_t>> profile_bytes);

  const backend::Resolution& set_shapes(int profile, std::span<const backend::InputShape> inputs) override;
  void enqueue(const backend::Run& run) override;
  void check_faults() override;
  std::vector<LayerTime> layer_times() override { return timer_.times(plan_); }
  std::vector<LayerCost> layer_costs() const override { return native::layer_costs(plan_, symbols_); }
  void trim() override;
  bool share_cache(size_t past, size_t present, int axis, int64_t capacity) override;

 private:
  struct Changing {
    std::unique_ptr<Sequence> sequence;
    size_t call_count = 0;
  };

  /// A dense tensor on its way into or out of a host step.
  struct Held {
    void* address = nullptr;
    Memory lease;
    Dims dims;
  };

  void run_block(const Block& block);
  void run_segment(int index);
  void launch(Binding& binding);
  /// Runs a new length of a decoder through the segment's changing sequence, if the device has those.
  bool launch_growing(int segment, Binding& binding);
  void* output_address(const Storage& buffer);
  void check_capacity(int output, const Dims& dims) const;
  /// From the pool. Short of memory, it drops every binding but `in_use`.
  Memory lease(int64_t bytes, const Binding* in_use = nullptr);
  void release_all();

  bool runs_by_layer() const;
  void run_by_layer(const Segment& segment, Binding& binding);
  /// Inside the range, the timer and the wait that the run asks for.
  void run_layer(int layer, const std::function<void()>& work);
  void notify(const Segment& segment, size_t position);

  void run_host_step(const HostStep& step);
  void read_extents(const HostStep& step, const ir::ReadExtents& op);
  void call_host(const HostStep& step, const ir::HostCall& op);
  void run_branch(const HostStep& step);
  void run_loop(const HostStep& step);
  void append_row(Held& stack, int64_t& room, const Held& row, DataType type, int layer);
  Tensor read(const View& view);
  Held hold(const View& view) const;
  std::vector<Held> run_subgraph(const Block& block);
  void deliver(const Arrival& arrival, Held value, int layer);

  const CompiledPlan& compiled_;
  Device& device_;
  const Plan& plan_;
  std::span<const std::optional<int64_t>> profile_bytes_;
  Faults faults_;
  Pool pool_;
  BindingCache bindings_;
  std::vector<Changing> changing_;  ///< Per segment.
  LayerTimer timer_;

  Symbols symbols_;
  backend::Resolution resolution_;
  std::vector<bool> is_allocated_late_;  ///< Per output.
  std::vector<void*> addresses_;         ///< Per buffer.
  std::vector<Memory> leases_;           ///< Per buffer.
  const backend::Run* run_ = nullptr;
  bool has_signalled_inputs_ = false;
};

}  // namespace tenon::native
