#include "cpu/harness.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cpu/device.h"

namespace tenon::cpu::testing {
namespace {

constexpr int64_t kMargin = 32;

ir::Number number_of(double value, DataType type) {
  if (is_floating(type)) return ir::convert({value}, DataType::float64, type);
  return ir::convert({0, static_cast<int64_t>(value)}, DataType::int64, type);
}

double value_of(ir::Number number, DataType type) {
  return is_floating(type) ? number.real : static_cast<double>(number.integer);
}

double precision_of(DataType type) {
  switch (type) {
    case DataType::float64: return 1e-13;
    case DataType::float32: return 2e-6;
    case DataType::float16: return 1e-3;
    case DataType::bfloat16: return 8e-3;
    default: return 0;
  }
}

native::Operand operand_of(const Array& array) {
  return {array.type(), ir::shape_of(array.shape), ir::shape_of(array.strides), array.offset,
          array.is_weight};
}

void* address_of(Array array) {
  return static_cast<char*>(array.storage.data()) + byte_size(array.type(), array.offset);
}

/// Full of NaN, so that reading it before writing shows.
native::Memory dirty_memory(native::Device& device, int64_t bytes) {
  native::Memory memory = device.allocate(bytes);
  if (bytes > 0) std::memset(memory.get(), 0xFF, bytes);
  return memory;
}

void expect_gaps_unchanged(const Array& output, Tensor before) {
  const int64_t size = byte_size(output.type());
  for_each_index(output.shape, [&](const Dims& index) {
    const int64_t at = output.position(index) * size;
    std::memcpy(static_cast<char*>(before.data()) + at, output.storage.bytes().data() + at, size);
  });
  EXPECT_EQ(std::memcmp(before.data(), output.storage.data(), before.byte_size()), 0) << "wrote outside";
}

}  // namespace

int64_t Array::position(const Dims& index) const {
  return std::inner_product(index.data(), index.data() + index.size(), strides.data(), offset);
}

double Array::at(const Dims& index) const { return value_of(ir::load(storage, position(index)), type()); }

void Array::set(const Dims& index, double value) {
  ir::store(storage, position(index), number_of(value, type()));
}

void Array::swap_axes(size_t a, size_t b) {
  std::swap(shape[a], shape[b]);
  std::swap(strides[a], strides[b]);
}

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit) {
  Dims index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

DataType KernelTest::any_floating_type() {
  return flip() ? DataType::float32 : one_of({DataType::float16, DataType::bfloat16, DataType::float64});
}

DataType KernelTest::any_type() {
  using enum DataType;
  return pick(0, 2) > 0 ? any_floating_type() : one_of({int8, uint8, int16, uint16, int32, uint32, int64});
}

Dims KernelTest::any_shape(int64_t least_rank, int64_t longest) {
  Dims shape(pick(least_rank, 4));
  for (int64_t& extent : shape) extent = pick(1, shape.size() > 2 ? 4 : 20);
  if (!shape.empty()) shape[pick(0, std::ssize(shape) - 1)] = pick(1, flip() ? longest : 40);
  return shape;
}

Array KernelTest::make(DataType type, const Dims& shape, Layout layout) {
  if (layout >= Layout::rows && pick(0, 3) == 0) layout = Layout::dense;
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (layout == Layout::channels_last) std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  const size_t fixed = layout == Layout::rows ? 1 : 0;
  if (layout >= Layout::rows) std::shuffle(order.data() + fixed, order.data() + order.size(), random_);

  Array array{{}, shape, Dims(shape.size()), kMargin};
  int64_t span = 1;
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t twist =
        layout >= Layout::rows && i >= fixed ? pick(0, layout == Layout::readable ? 7 : 5) : 0;
    if (twist == 5) span += pick(1, 3);
    const int64_t extent = std::max<int64_t>(shape[order[i]], 1);
    array.strides[order[i]] = twist == 6 ? -span : (twist == 7 ? 0 : span);
    if (twist == 6) array.offset += (extent - 1) * span;
    span *= extent;
  }
  array.storage = Tensor(type, {span + 2 * kMargin});
  if (!is_floating(type)) fill(array, is_signed(type) ? -9 : 0, 9);
  for (int64_t i = 0; is_floating(type) && i < array.storage.size(); ++i) {
    ir::store(array.storage, i, number_of(static_cast<double>(random_() >> 11) * 0x1p-51 - 2, type));
  }
  return array;
}

void KernelTest::fill(Array& array, int64_t least, int64_t most) {
  for (int64_t i = 0; i < array.storage.size(); ++i) {
    ir::store(array.storage, i, number_of(static_cast<double>(pick(least, most)), array.type()));
  }
}

bool KernelTest::run(const ir::Op& op, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
                     int64_t typical_rows) {
  const auto device = open_device(1 + GetParam() % 3);
  native::KernelSpec spec{"test", op};
  int32_t fault = 0;
  native::Arguments arguments{.fault = &fault, .fault_code = 7};
  std::vector<Tensor> before;
  for (const Array& input : inputs) {
    spec.inputs.push_back(operand_of(input));
    arguments.operands.push_back(address_of(input));
  }
  for (const Array& output : outputs) {
    spec.outputs.push_back(operand_of(output));
    arguments.operands.push_back(address_of(output));
    before.push_back(output.storage.clone());
  }

  Dims symbols;
  if (typical_rows > 0) {
    spec.inputs[0].shape[0] = spec.outputs[0].shape[0] = ir::Extent::symbol(0, "rows", {0, 1 << 20});
    symbols = {inputs[0].shape[0]};
  }

  native::KernelCache cache;
  const auto kernel = device->compile({&spec, 1}, {.tuning_points = {{typical_rows}}}, cache)[0];
  tactic_ = kernel->tactic();
  std::vector<native::Memory> packed;
  for (const auto [input, bytes] : kernel->packings()) {
    packed.push_back(dirty_memory(*device, bytes));
    kernel->pack(input, arguments.operands[input], packed.back().get(), nullptr);
    arguments.operands[input] = packed.back().get();
  }
  const auto launch = kernel->bind(symbols);
  const native::Memory scratch = dirty_memory(*device, launch->scratch_bytes());
  arguments.scratch = scratch.get();
  launch->run(arguments, nullptr);
  // A product may differ in its second run, but not in its result.
  if (epilogue_of(op) != nullptr) {
    const Tensor first = outputs[0].storage.clone();
    Tensor storage = outputs[0].storage;
    std::memcpy(storage.data(), before[0].data(), storage.byte_size());
    launch->run(arguments, nullptr);
    EXPECT_EQ(std::memcmp(first.data(), storage.data(), storage.byte_size()), 0) << "a second run differs";
  }

  for (size_t i = 0; i < outputs.size(); ++i) expect_gaps_unchanged(outputs[i], before[i]);
  return fault == arguments.fault_code;
}

void KernelTest::expect_values(const Array& array, const std::function<double(const Dims&)>& reference,
                               double scale, DataType coarsest) {
  const DataType type = array.type();
  const double precision = is_floating(type) ? std::max(precision_of(type), precision_of(coarsest)) : 0;
  int failures = 0;
  for_each_index(array.shape, [&](const Dims& index) {
    const double expected = value_of(number_of(reference(index), type), type);
    const double found = array.at(index);
    const bool agrees = std::isfinite(expected)
                            ? std::abs(found - expected) <= precision * std::max(scale, std::abs(expected))
                            : found == expected || (std::isnan(found) && std::isnan(expected));
    if (agrees || ++failures > 2) return;
    ADD_FAILURE() << to_string(type) << to_string(array.shape) << " at " << to_string(index) << ": expected "
                  << expected << ", found " << found;
  });
}

}  // namespace tenon::cpu::testing
