#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "cpu/thread_pool.h"
#include "cpu/view.h"
#include "native/kernel.h"

namespace tenon::cpu {

using native::Arguments;
using LaunchPointer = std::unique_ptr<native::Launch>;

/// The operands of one launch, and the threads that it may use.
struct Site {
  std::shared_ptr<ThreadPool> pool;
  std::vector<View> inputs;
  std::vector<View> outputs;

  /// In the order of Arguments::operands.
  std::vector<View> operands() const;
};

std::vector<DataType> types_of(const std::vector<View>& views);
Site site_of(const native::KernelSpec& spec, ir::SymbolValues symbols, std::shared_ptr<ThreadPool> pool);

/// As in "softmax avx2 float32, stored as float16".
std::string own_tactic(std::string_view kernel, DataType stored, DataType computed);

/// A launch that calls `run(arguments)`, and has the scratch memory that `run.scratch_bytes()` asks for, if
/// any.
template <class Run>
LaunchPointer make_launch(Run run, int64_t scratch_bytes = 0) {
  if constexpr (requires { run.scratch_bytes(); }) scratch_bytes = run.scratch_bytes();
  struct Launch final : native::Launch {
    Launch(Run function, int64_t bytes) : function(std::move(function)), bytes(bytes) {}
    int64_t scratch_bytes() const override { return bytes; }
    void run(const Arguments& arguments, native::Stream /*stream*/) override { function(arguments); }

    Run function;
    int64_t bytes;
  };
  return std::make_unique<Launch>(std::move(run), scratch_bytes);
}

// Each takes any types and strides that KernelSpec allows, and needs an output that is not empty.

/// A sole output may also be an input.
LaunchPointer bind(const ir::Pointwise& op, const Site& site);
LaunchPointer bind(const ir::Gather& op, const Site& site);
LaunchPointer bind(const ir::Scatter& op, const Site& site);
LaunchPointer bind(const ir::Reduce& op, const Site& site);
LaunchPointer bind(const ir::ArgReduce& op, const Site& site);
LaunchPointer bind(const ir::Scan& op, const Site& site);
LaunchPointer bind(const ir::Softmax& op, const Site& site);
LaunchPointer bind(const ir::Norm& op, const Site& site);
LaunchPointer bind(const ir::Pool& op, const Site& site, ir::SymbolValues symbols);
LaunchPointer bind(const ir::Attention& op, const Site& site, ir::SymbolValues symbols);

/// Reduces `term` of the inputs, which share a shape, without storing it.
LaunchPointer bind_reduction(const ir::Reduce& op, const ir::Program& term, const Site& site);

}  // namespace tenon::cpu
