#pragma once

#include <map>
#include <span>
#include <string>

#include "backend/backend.h"
#include "native/weight_program.h"

namespace tenon::native {

/// The results of the weight program, at addresses that never change.
class Weights {
 public:
  /// Runs the program. `refittable` has the initializers that refit() may replace.
  Weights(Device& device, const Plan& plan, const Kernels& kernels,
          const std::map<std::string, Tensor>& refittable);

  /// Per buffer of the program; null for those that inference does not read.
  const std::vector<void*>& addresses() const { return addresses_; }
  /// Points the step's operands at their packed copies.
  void substitute_packed(BoundStep& step) const;
  /// Changes with each refit.
  uint64_t generation() const { return generation_; }

  Tensor read(const std::string& name) const;
  /// All or nothing, unless the old values cannot be put back either. No work may be in flight.
  void refit(std::span<const backend::NamedWeight> weights);
  /// Throws in that case, until a refit succeeds.
  void expect_whole() const;

 private:
  /// The values of a refittable weight. Host memory is never written to, since read() shares it.
  struct Source {
    DataType type = DataType::float32;
    Dims shape;
    const void* data = nullptr;
    std::shared_ptr<const void> owner;
    bool is_on_device = false;

    int64_t bytes() const { return byte_size(type, element_count(shape)); }
  };
  using Sources = std::map<std::string, Source>;

  static Source source_of(const Tensor& tensor);
  const Source& source_named(const std::string& name) const;
  /// Where a constant's elements are, and whether kernels can read them there.
  std::pair<const void*, bool> origin_of(int buffer, const Sources& sources) const;
  Sources with_room_for(std::span<const backend::NamedWeight> weights) const;
  /// Allocates before it writes anything, waits once, and throws faults.
  void run(std::span<const size_t> tasks, const Sources& sources);

  Device& device_;
  const Plan& plan_;
  const Kernels& kernels_;
  WeightProgram program_;
  Sources sources_;
  std::shared_ptr<void> stream_;
  Faults faults_;
  Memory memory_;
  std::vector<void*> addresses_;
  uint64_t generation_ = 1;
  bool is_torn_ = false;  ///< The last run stopped after it had begun to write.
};

}  // namespace tenon::native
