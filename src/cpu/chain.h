#pragma once

#include <functional>
#include <vector>

#include "cpu/launch.h"

namespace tenon::cpu {

/// Builds one launch out of several, with temporaries in its scratch memory. Rare types and layouts are
/// composed this way from the few kernels that are tuned.
class Chain {
 public:
  struct Buffer {
    View view;
    int operand = -1;    ///< The site's operand, or -1 for scratch memory.
    int64_t offset = 0;  ///< In bytes.

    Buffer viewed_as(View other, int64_t first_element = 0) const;
  };
  using Buffers = std::vector<Buffer>;

  explicit Chain(Site site) : site_(std::move(site)) {}

  Buffer input(size_t index) const { return {site_.inputs[index], static_cast<int>(index)}; }
  /// The inputs from `first` on, after those in `before`.
  Buffers inputs_from(size_t first, Buffers before) const;
  Buffer output() const { return {site_.outputs[0], static_cast<int>(site_.inputs.size())}; }
  /// `view` must be dense.
  Buffer temporary(View view);

  /// The buffer itself if it has that type, else a converted copy with its axes in the same order.
  Buffer converted(const Buffer& buffer, DataType type);
  /// Where to compute the output in `type`: the output itself if it has that type. finish() converts it.
  Buffer result(DataType type);

  /// A step with an empty output is left out.
  void add(const Buffers& inputs, const Buffer& output,
           const std::function<LaunchPointer(const Site&)>& bind);
  void add(const Buffers& inputs, const Buffer& output, const ir::Program& program);
  void add_copy(const Buffer& from, const Buffer& to);
  /// Makes the output with this program, in place of a plain conversion of the result.
  void add_output(const Buffers& inputs, const ir::Program& program);

  LaunchPointer finish();

 private:
  struct Step {
    LaunchPointer launch;
    Buffers buffers;
    Arguments arguments;
  };

  /// Whether the step's operands are just the site's, so that it needs no chain around it.
  bool is_whole(const Step& step) const;

  Site site_;
  std::vector<Step> steps_;
  int64_t temporary_bytes_ = 0;
  Buffer result_ = output();
};

}  // namespace tenon::cpu
