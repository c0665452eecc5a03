#include "cpu/tile_program.h"

#include <algorithm>
#include <cstring>

#include "base/format.h"
#include "cpu/loops.h"
#include "cpu/view.h"

namespace tenon::cpu {

using ir::ScalarOp;

/// Emits steps over numbered values, and then gives each value a slot.
class TileProgram::Compiler {
 public:
  explicit Compiler(TileProgram& target) : target_(target) {}

  void compile(const ir::Program& program, const std::vector<DataType>& inputs,
               const std::vector<DataType>& outputs) {
    std::vector<int> values;
    for (const ir::Instruction& instruction : program.code)
      values.push_back(emit(instruction, values, inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int value = store_as(values[program.results[i]], outputs[i]);
      target_.stores_.push_back({static_cast<int>(inputs.size() + i), value, byte_size(outputs[i])});
    }
    assign_slots();

    const size_t needed = std::max<size_t>(target_.slot_count_, inputs.size() + outputs.size());
    if (needed > TileRunner::kMaxSlots) {
      fail(Status::not_supported, "a fused program keeps {} values at once, and the limit is {}", needed,
           TileRunner::kMaxSlots);
    }
    int64_t widest = 1;
    for (const Value& value : values_) widest = std::max(widest, byte_size(value.type));
    // Slots that fit the first cache together, unless that would make tiles too short to pay for a step.
    const int64_t fitting = TileRunner::kBytes / (std::max(target_.slot_count_, 1) * widest);
    target_.tile_size_ = std::min<int64_t>(fitting >= 512 ? fitting / 2 : fitting, 1024) / 16 * 16;
    target_.slot_bytes_ = target_.tile_size_ * widest;
    target_.cost_ += 2 * static_cast<int64_t>(inputs.size() + outputs.size());
  }

 private:
  struct Value {
    DataType type;
    int source = -1;  ///< The value that this one exactly widens.
  };

  int new_value(DataType type) {
    values_.push_back({type});
    return static_cast<int>(values_.size()) - 1;
  }

  int add_step(Loop loop, DataType type, const std::array<int, 3>& arguments) {
    target_.steps_.push_back({loop, new_value(type), arguments});
    ++target_.cost_;
    return target_.steps_.back().result;
  }

  int add_load(int operand, DataType type, uint64_t literal) {
    target_.loads_.push_back({operand, new_value(type), byte_size(type), literal});
    return target_.loads_.back().slot;
  }

  int convert(int value, DataType to) {
    const DataType from = values_[value].type;
    if (from == to) return value;
    const bool is_widening = from != ir::register_type(from);
    if ((is_widening || to != ir::register_type(to)) && from != DataType::float32 &&
        to != DataType::float32) {
      return convert(convert(value, DataType::float32), to);
    }
    const int result = add_step(find_cast(from, to), to, {value, value, value});
    if (is_widening) values_[result].source = value;
    return result;
  }

  /// Undoes a widening without arithmetic, so that copying 16-bit floats is a plain copy.
  int store_as(int value, DataType type) {
    const int source = values_[value].source;
    return source >= 0 && values_[source].type == type ? source : convert(value, type);
  }

  static uint64_t literal_bits(const ir::Instruction& instruction) {
    uint64_t bits = instruction.type == DataType::boolean ? instruction.integer != 0 : instruction.integer;
    const auto single = static_cast<float>(instruction.real);
    if (instruction.type == DataType::float64) std::memcpy(&bits, &instruction.real, sizeof(double));
    if (instruction.type == DataType::float32) std::memcpy(&bits, &single, sizeof(float));
    return bits;
  }

  int emit(const ir::Instruction& instruction, const std::vector<int>& earlier,
           const std::vector<DataType>& inputs) {
    const auto& [op, type, arguments, real, integer] = instruction;
    if (op == ScalarOp::operand) return convert(add_load(arguments[0], inputs[arguments[0]], 0), type);
    if (op == ScalarOp::literal) return add_load(-1, type, literal_bits(instruction));
    if (op == ScalarOp::cast) return convert(convert(earlier[arguments[0]], type), ir::register_type(type));
    std::array<int, 3> read{};
    for (int i = 0; i < 3; ++i) read[i] = earlier[arguments[std::min(i, ir::arity(op) - 1)]];
    if (op >= ScalarOp::sqrt || op == ScalarOp::pow || op == ScalarOp::div) target_.cost_ += 12;
    return add_step(find_loop(op, values_[read[2]].type), type, read);
  }

  /// Loads and stored values keep a slot to themselves. The others pass theirs on after their last use.
  void assign_slots() {
    std::vector<Step>& steps = target_.steps_;
    std::vector<int> uses(values_.size());
    for (const Transfer& store : target_.stores_) ++uses[store.slot];
    const std::vector<int> stores = uses;
    for (size_t i = steps.size(); i-- > 0;) {
      if (uses[steps[i].result] == 0) {
        steps.erase(steps.begin() + static_cast<ptrdiff_t>(i));
        continue;
      }
      for (const int argument : steps[i].arguments) ++uses[argument];
    }

    std::vector<int> slot_of(values_.size());
    for (Transfer& load : target_.loads_) load.slot = slot_of[load.slot] = target_.slot_count_++;
    const int first_computed = target_.slot_count_;
    std::vector<int> free_slots;
    for (Step& step : steps) {
      if (free_slots.empty() || stores[step.result] > 0) free_slots.push_back(target_.slot_count_++);
      step.result = slot_of[step.result] = free_slots.back();
      free_slots.pop_back();
      for (int& argument : step.arguments) {
        if (--uses[argument] == 0 && slot_of[argument] >= first_computed)
          free_slots.push_back(slot_of[argument]);
        argument = slot_of[argument];
      }
    }
    for (Transfer& store : target_.stores_) {
      store.is_computed_in_place = stores[store.slot] == 1 && slot_of[store.slot] >= first_computed;
      store.slot = slot_of[store.slot];
    }
  }

  TileProgram& target_;
  std::vector<Value> values_;
};

TileProgram::TileProgram(const ir::Program& program, const std::vector<DataType>& inputs,
                         const std::vector<DataType>& outputs) {
  Compiler(*this).compile(program, inputs, outputs);
}

}  // namespace tenon::cpu
