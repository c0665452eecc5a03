#include "cpu/tile_program.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "base/format.h"
#include "cpu/loops.h"
#include "cpu/view.h"

namespace tenon::cpu {

using ir::ScalarOp;

namespace {

/// `has_bound` says that the second operand is a literal other than NaN.
std::optional<Link::Op> link_for(ScalarOp op, DataType type, bool has_bound) {
  if (type == DataType::int32 && op == ScalarOp::add) return Link::Op::add_integers;
  if (type == DataType::int32 && op == ScalarOp::sub) return Link::Op::subtract_integers;
  if (type != DataType::float32) return std::nullopt;
  switch (op) {
    case ScalarOp::add: return Link::Op::add;
    case ScalarOp::sub: return Link::Op::subtract;
    case ScalarOp::mul: return Link::Op::multiply;
    case ScalarOp::div: return Link::Op::divide;
    case ScalarOp::round: return Link::Op::round;
    case ScalarOp::relu: return Link::Op::at_least;
    case ScalarOp::max: return has_bound ? std::optional(Link::Op::at_least) : std::nullopt;
    case ScalarOp::min: return has_bound ? std::optional(Link::Op::at_most) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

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
    drop_unused();
    join_streaks();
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
    int uses = 0;
    std::optional<uint32_t> literal;  ///< The bits of a 32-bit literal other than NaN.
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

  int add_link(Link link, DataType type, int start) {
    const int result = add_step(nullptr, type, {start, start, start});
    target_.steps_.back().links = {link};
    return result;
  }

  /// Visits each value that a step reads, once for each time that it does.
  template <class Visit>
  static void for_each_read(Step& step, Visit visit) {
    for (int i = 0; i < (step.loop != nullptr ? 3 : 1); ++i) visit(step.arguments[i]);
    for (Link& link : step.links) {
      if (link.slot >= 0) visit(link.slot);
    }
  }

  int add_load(int operand, DataType type, uint64_t literal) {
    target_.loads_.push_back({operand, new_value(type), byte_size(type), literal});
    return target_.loads_.back().slot;
  }

  int convert(int value, DataType to) {
    const DataType from = values_[value].type;
    if (from == to) return value;
    if (from == DataType::int32 && to == DataType::float32) return add_link({Link::Op::to_float}, to, value);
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
    if (op == ScalarOp::literal) {
      const int value = add_load(-1, type, literal_bits(instruction));
      if (byte_size(type) == 4 && !std::isnan(real)) values_[value].literal = literal_bits(instruction);
      return value;
    }
    if (op == ScalarOp::cast) return convert(convert(earlier[arguments[0]], type), ir::register_type(type));
    std::array<int, 3> read{};
    for (int i = 0; i < 3; ++i) read[i] = earlier[arguments[std::min(i, ir::arity(op) - 1)]];
    if (op >= ScalarOp::sqrt || op == ScalarOp::pow || op == ScalarOp::div) target_.cost_ += 12;
    const bool commutes =
        op == ScalarOp::add || op == ScalarOp::mul || op == ScalarOp::min || op == ScalarOp::max;
    const bool is_turned =
        values_[read[0]].literal && (commutes || (op == ScalarOp::sub && is_floating(type)));
    const int other = read[is_turned ? 0 : 1];
    const std::optional<uint32_t> literal = ir::arity(op) == 1 ? 0 : values_[other].literal;
    const std::optional<Link::Op> link = link_for(op, type, literal.has_value());
    if (!link) return add_step(find_loop(op, values_[read[2]].type), type, read);
    return add_link(
        {is_turned && !commutes ? Link::Op::subtract_from : *link, literal ? -1 : other, literal.value_or(0)},
        type, read[is_turned ? 1 : 0]);
  }

  void drop_unused() {
    std::vector<Step>& steps = target_.steps_;
    for (const Transfer& store : target_.stores_) ++values_[store.slot].uses;
    for (size_t i = steps.size(); i-- > 0;) {
      if (values_[steps[i].result].uses > 0)
        for_each_read(steps[i], [&](int value) { ++values_[value].uses; });
    }
    std::erase_if(steps, [&](const Step& step) { return values_[step.result].uses == 0; });
    std::erase_if(target_.loads_, [&](const Transfer& load) { return values_[load.slot].uses == 0; });
  }

  /// Puts each streak in front of the link that alone reads its result.
  void join_streaks() {
    std::vector<Step*> streak_of(values_.size());
    for (Step& step : target_.steps_) {
      if (step.loop != nullptr) continue;
      Link& link = step.links[0];
      const bool commutes = link.op == Link::Op::add || link.op == Link::Op::multiply;
      if (commutes && link.slot >= 0 && streak_of[step.arguments[0]] == nullptr)
        std::swap(step.arguments[0], link.slot);
      if (Step* const before = streak_of[step.arguments[0]]) {
        before->links.push_back(link);
        step.links = std::exchange(before->links, {});
        step.arguments = before->arguments;
      }
      if (values_[step.result].uses == 1) streak_of[step.result] = &step;
    }
    std::erase_if(target_.steps_,
                  [](const Step& step) { return step.loop == nullptr && step.links.empty(); });
  }

  /// Loads and stored values keep a slot to themselves. The others pass theirs on after their last use.
  void assign_slots() {
    std::vector<int> stores(values_.size());
    for (const Transfer& store : target_.stores_) ++stores[store.slot];
    std::vector<int> slot_of(values_.size());
    for (Transfer& load : target_.loads_) load.slot = slot_of[load.slot] = target_.slot_count_++;
    const int first_computed = target_.slot_count_;
    std::vector<int> free_slots;
    for (Step& step : target_.steps_) {
      if (free_slots.empty() || stores[step.result] > 0) free_slots.push_back(target_.slot_count_++);
      step.result = slot_of[step.result] = free_slots.back();
      free_slots.pop_back();
      for_each_read(step, [&](int& argument) {
        if (--values_[argument].uses == 0 && slot_of[argument] >= first_computed)
          free_slots.push_back(slot_of[argument]);
        argument = slot_of[argument];
      });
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
